import type { Setting } from '../definition/setting.js';
import { matches } from '../sql.js';
import { chronologicalParser, localDateParser, unreadableDates } from './dates.js';
import { doubleParser, findStyle, isNumber, type NumberStyle, numberParser, plainNumber } from './numbers.js';
import { correctOrOmit, required, type TextColumn, type TextParser } from './text-column.js';

/** One entry of a source's `types`. */
export interface DeclaredType {
  /** Named after the column. */
  readonly setting: Setting;
  /** `undefined` for text. */
  parser(column: TextColumn): Promise<TextParser | undefined>;
}

type Chooser = (column: TextColumn, setting: Setting) => Promise<TextParser | undefined>;

const text: Chooser = async () => undefined;
const integer: Chooser = (column, setting) => fixedPoint(column, setting, 'BIGINT', 0);

const TYPES = {
  text,
  varchar: text,
  string: text,
  number: async (column, setting) => required(await numberParser(column), setting),
  integer,
  bigint: integer,
  double: async (column, setting) => doubleParser(await styleOf(column, setting)),
  date: (column, setting) => temporal(column, setting, 'DATE'),
  timestamp: (column, setting) => temporal(column, setting, 'TIMESTAMP'),
  boolean: (column, setting) =>
    checked(column, setting, {
      type: 'BOOLEAN',
      fits: (value) => `try_cast(${value} AS BOOLEAN) IS NOT NULL`,
      convert: (value) => `${value}::BOOLEAN`,
    }),
} satisfies Record<string, Chooser>;

/** A spreadsheet's count of days, as a cell shows it when it has lost its date format. */
const SERIAL_DATE: TextParser = {
  type: 'TIMESTAMP',
  fits: (value) => matches(value, '\\d{5}(\\.\\d+)?'),
  convert: (value) => `(TIMESTAMP '1899-12-30' + system.to_seconds(system.round(${value}::DOUBLE * 86400)))`,
};

export function readDeclaredType(setting: Setting): DeclaredType {
  const decimal = /^decimal\( *(\d+) *, *(\d+) *\)$/i.exec(setting.text());
  if (decimal) {
    const [precision, scale] = [Number(decimal[1]), Number(decimal[2])];
    if (precision < 1 || precision > 38 || scale > precision)
      throw setting.mistake('decimal(p, s) needs s <= p, and p from 1 to 38');
    return { setting, parser: (column) => fixedPoint(column, setting, `DECIMAL(${precision}, ${scale})`, scale) };
  }
  const choose: Chooser = TYPES[setting.choice(Object.keys(TYPES) as (keyof typeof TYPES)[], 'type')];
  return { setting, parser: (column) => choose(column, setting) };
}

async function styleOf(column: TextColumn, setting: Setting): Promise<NumberStyle> {
  return required(await findStyle(column), setting);
}

async function checked(column: TextColumn, setting: Setting, parser: TextParser): Promise<TextParser> {
  const misfit = await column.misfit(parser.fits);
  if (misfit === undefined) return parser;
  const fix = correctOrOmit(misfit, 'Correct it, or change the type');
  throw column.refusal(misfit, `which does not fit the type ${setting.text()}. ${fix}`)(setting);
}

/** Refuses what a cast would round. */
async function fixedPoint(column: TextColumn, setting: Setting, type: string, scale: number): Promise<TextParser> {
  const style = await styleOf(column, setting);
  const plain = plainNumber(style);
  const isPercentage = style.unit === '%';
  const decimals = isPercentage ? scale - 2 : scale;
  const shape = decimals < 0 ? '' : `[-+]?\\d*(\\.\\d{0,${decimals}}0*)?${isPercentage ? 'e-2' : ''}`;
  const convert = (value: string): string => `try_cast(${plain(value)} AS ${type})`;
  return checked(column, setting, {
    type,
    convert,
    fits: (value) => `${isNumber(style)(value)} AND ${matches(plain(value), shape)} AND ${convert(value)} IS NOT NULL`,
  });
}

async function temporal(column: TextColumn, setting: Setting, type: 'DATE' | 'TIMESTAMP'): Promise<TextParser> {
  const parser =
    (await localDateParser(column)) ??
    (await column.firstFitting([SERIAL_DATE])) ??
    (await chronologicalParser(column));
  if (!parser || !/^(DATE|TIMESTAMP)/.test(parser.type)) throw (await unreadableDates(column))(setting);
  // In UTC, so that the result does not depend on the machine's time zone.
  const inUtc = (value: string): string => (parser.type === 'TIMESTAMPTZ' ? `system.timezone('UTC', ${value})` : value);
  return { ...parser, type, convert: (value) => `${inUtc(parser.convert(value))}::${type}` };
}
