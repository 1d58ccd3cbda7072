import type { Setting } from '../definition/setting.js';
import { matches } from '../sql-text.js';
import { firstFitting, ISO_DATES, localDateReading, unreadableDates } from './dates.js';
import type { FileText, Reading } from './file-text.js';
import { doubleReading, isNumber, numberReading, plainNumber } from './numbers.js';

/** One entry of a source's `types`. */
export interface DeclaredType {
  /** Named after the column. */
  readonly setting: Setting;
  /** `undefined` for text. */
  read(column: FileText): Promise<Reading | undefined>;
}

type Reader = (column: FileText, setting: Setting) => Promise<Reading | undefined>;

const text: Reader = async () => undefined;
const integer: Reader = (column, setting) => fixedPoint(column, setting, 'BIGINT', 0);

const READERS = {
  text,
  varchar: text,
  string: text,
  number: numberReading,
  integer,
  bigint: integer,
  double: (column, setting) => checked(column, setting, doubleReading(column)),
  date: (column, setting) => temporal(column, setting, 'DATE'),
  timestamp: (column, setting) => temporal(column, setting, 'TIMESTAMP'),
  boolean: (column, setting) =>
    checked(column, setting, {
      type: 'BOOLEAN',
      fits: (value) => `try_cast(${value} AS BOOLEAN) IS NOT NULL`,
      convert: (value) => `${value}::BOOLEAN`,
    }),
} satisfies Record<string, Reader>;

export function readDeclaredType(setting: Setting): DeclaredType {
  const decimal = /^decimal\( *(\d+) *, *(\d+) *\)$/i.exec(setting.text());
  if (decimal) {
    const [precision, scale] = [Number(decimal[1]), Number(decimal[2])];
    if (precision < 1 || precision > 38 || scale > precision)
      throw setting.mistake('decimal(p, s) needs s <= p, and p from 1 to 38');
    return { setting, read: (column) => fixedPoint(column, setting, `DECIMAL(${precision}, ${scale})`, scale) };
  }
  const reader: Reader = READERS[setting.choice(Object.keys(READERS) as (keyof typeof READERS)[], 'type')];
  return { setting, read: (column) => reader(column, setting) };
}

async function checked(column: FileText, setting: Setting, reading: Reading): Promise<Reading> {
  const misfit = await column.misfit(reading.fits);
  if (misfit === undefined) return reading;
  throw column.mistake(
    setting,
    misfit,
    `which does not fit the type ${setting.text()}. Change the type, or list the value in null_text`,
  );
}

/** Refuses what a cast would round. */
async function fixedPoint(column: FileText, setting: Setting, type: string, scale: number): Promise<Reading> {
  await numberReading(column, setting);
  const plain = plainNumber(column);
  return checked(column, setting, {
    type,
    fits: (value) =>
      `${isNumber(column)(value)} AND ${matches(plain(value), `[-+]?\\d*(\\.\\d{0,${scale}}0*)?`)} AND try_cast(${plain(value)} AS ${type}) IS NOT NULL`,
    convert: (value) => `${plain(value)}::${type}`,
  });
}

async function temporal(column: FileText, setting: Setting, type: 'DATE' | 'TIMESTAMP'): Promise<Reading> {
  const reading = (await localDateReading(column)) ?? (await firstFitting(column, ISO_DATES));
  if (!reading) throw await unreadableDates(column, setting);
  // In UTC, so that the result does not depend on the machine's time zone.
  const inUtc = (value: string): string => (reading.type === 'TIMESTAMPTZ' ? `timezone('UTC', ${value})` : value);
  return { ...reading, type, convert: (value) => `${inUtc(reading.convert(value))}::${type}` };
}
