import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { normalizeEncoding } from '@exodus/bytes/encoding.js';
import { globSync, isDynamicPattern } from 'tinyglobby';
import type { Setting, Settings } from '../definition/setting.js';
import { nearestName, type Place } from '../mistake.js';
import { type DeclaredType, readDeclaredType } from '../values/declared-types.js';
import type { Spelling } from '../values/text-column.js';

const FORMATS = ['csv', 'tsv', 'xlsx', 'json', 'ndjson', 'parquet'] as const;
type Format = (typeof FORMATS)[number];

const EXTENSIONS: Partial<Record<string, Format>> = { txt: 'csv', tab: 'tsv', jsonl: 'ndjson', xlsm: 'xlsx' };
const TABLES = ['csv', 'tsv', 'xlsx'] as const;

/** Each setting, and the formats that take it. */
const SETTINGS = {
  path: FORMATS,
  format: FORMATS,
  decimal_separator: FORMATS,
  thousands_separator: FORMATS,
  date_format: FORMATS,
  null_text: FORMATS,
  types: FORMATS,
  encoding: ['csv', 'tsv', 'json', 'ndjson'],
  delimiter: ['csv', 'tsv'],
  quotes: ['csv', 'tsv'],
  short_rows: ['csv', 'tsv'],
  header_row: TABLES,
  stop_at: TABLES,
  totals_row: TABLES,
  sheet: ['xlsx'],
  rows_key: ['json'],
} satisfies Record<string, readonly Format[]>;

export const SOURCE_SETTINGS = Object.keys(SETTINGS) as (keyof typeof SETTINGS)[];

/** How a quote is written inside a quoted value, or that no value is quoted. */
export type Quotes = 'doubled' | 'backslash' | 'none';

interface SourceOptions extends Spelling {
  readonly format?: Format;
  readonly nullText: readonly string[];
  readonly types: readonly DeclaredType[];
  readonly encoding?: string;
  readonly delimiter?: string;
  readonly quotes?: Quotes;
  readonly shortRows?: 'skip' | 'keep';
  readonly headerRow?: number;
  readonly stopAt?: string;
  readonly totalsRow?: 'skip' | 'keep';
  readonly sheet?: Setting;
  readonly rowsKey?: Setting;
}

/** A `file.source`. */
export interface Source extends SourceOptions {
  /** The path or the glob, as the user wrote it. */
  readonly name: string;
  /** What `name` is relative to. */
  readonly directory: string;
  readonly place: Place;
}

/** One file of a source. */
export interface SourceFile extends Source {
  readonly path: string;
  readonly format: Format;
  readonly size: number;
}

export function readOptions(settings: Settings<keyof typeof SETTINGS>): SourceOptions {
  const format = settings.optional('format')?.choice(FORMATS);
  const expected = format ?? formatOf(settings.required('path').text());
  for (const key of SOURCE_SETTINGS) {
    const formats: readonly Format[] = SETTINGS[key];
    const setting = settings.optional(key);
    if (setting && expected && !formats.includes(expected)) {
      throw setting.mistake(`${key} is for ${new Intl.ListFormat('en').format(formats)} files, not for ${expected}`);
    }
  }
  const thousands = settings.optional('thousands_separator');
  const thousandsSeparator = thousands?.choice([',', '.', ' ', "'"]);
  const decimalSeparator = settings.optional('decimal_separator')?.choice(['.', ',']);
  if (thousands && thousandsSeparator === decimalSeparator) {
    throw thousands.mistake('thousands_separator must differ from decimal_separator');
  }
  const [delimiter, encoding] = [settings.optional('delimiter'), settings.optional('encoding')];
  return {
    format,
    decimalSeparator,
    thousandsSeparator,
    dateFormat: settings.optional('date_format'),
    nullText: (settings.optional('null_text')?.items() ?? []).map((item) => item.text()),
    types: (settings.optional('types')?.entries() ?? []).map(readDeclaredType),
    encoding: encoding && readEncoding(encoding),
    delimiter: delimiter && readDelimiter(delimiter),
    quotes: settings.optional('quotes')?.choice(['doubled', 'backslash', 'none']),
    shortRows: settings.optional('short_rows')?.choice(['skip', 'keep']),
    headerRow: settings.optional('header_row')?.wholeNumber(),
    stopAt: settings.optional('stop_at')?.text(),
    totalsRow: settings.optional('totals_row')?.choice(['skip', 'keep']),
    sheet: settings.optional('sheet'),
    rowsKey: settings.optional('rows_key'),
  };
}

function readDelimiter(setting: Setting): string {
  const delimiter = setting.text().replace(/^(\\t|tab)$/, '\t');
  if (!/^[^"\r\n]$/.test(delimiter))
    throw setting.mistake('delimiter must be one character, and not a quote or a line end');
  return delimiter;
}

function readEncoding(setting: Setting): string {
  // The standard spells it latin1.
  const encoding = normalizeEncoding(setting.text().replace(/^latin[-_]/i, 'latin'));
  if (encoding && encoding !== 'replacement') return encoding;
  throw setting.mistake(
    `unknown encoding "${setting.text()}". Give a standard label, such as windows-1252 or shift_jis`,
  );
}

export function writesDecimalComma({ decimalSeparator, thousandsSeparator }: SourceFile): boolean {
  return decimalSeparator === ',' || thousandsSeparator === '.';
}

/** The format that a file's extension stands for. */
export function formatOf(name: string): Format | undefined {
  const extension = /\.([a-z]+)(\.gz)?$/.exec(name.toLowerCase())?.[1] ?? '';
  return (
    FORMATS.find((known) => known === extension) ??
    (Object.hasOwn(EXTENSIONS, extension) ? EXTENSIONS[extension] : undefined)
  );
}

/** The source's files as they now stand, in order of name. A file's own name wins over its meaning as a glob. */
export function findFiles(source: Source): SourceFile[] {
  const { directory, place } = source;
  const isGlob = isDynamicPattern(source.name) && !statSync(resolve(directory, source.name), { throwIfNoEntry: false });
  // Excel keeps a lock file beside a workbook that is open.
  const matched = isGlob ? globSync(source.name, { cwd: directory, ignore: '**/~$*', expandDirectories: false }) : [];
  if (matched.length === 0 && isGlob && /[*?]/.test(source.name)) {
    throw place.mistake(`no file matches ${source.name} in ${resolve(directory)}`);
  }
  if (matched.length > 1) matched.sort(new Intl.Collator('en', { numeric: true }).compare);

  return (matched.length > 0 ? matched : [source.name]).map((name) => {
    const path = resolve(directory, name);
    const format = source.format ?? formatOf(name);
    if (!format) {
      const fix = /\.xls$/i.test(name) ? 'Save it as .xlsx' : `Set "format" on a file.source: ${FORMATS.join(', ')}`;
      throw place.mistake(`cannot tell the format of ${name} from its name. ${fix}`);
    }
    return { ...source, name, path, format, size: sizeOf(name, path, place) };
  });
}

function sizeOf(name: string, path: string, place: Place): number {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) return stats.size;
  if (stats) throw place.mistake(`${name} is not a regular file`);
  const folder = dirname(path);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw place.mistake(`cannot find ${name}: there is no folder ${folder}`);
  }
  const neighbours = readdirSync(folder).filter((file) => !/^\.|\.ya?ml$/i.test(file));
  const nearest = nearestName(basename(path), neighbours);
  throw place.mistake(`cannot find ${name} in ${folder}${nearest ? `. Did you mean ${JSON.stringify(nearest)}?` : ''}`);
}
