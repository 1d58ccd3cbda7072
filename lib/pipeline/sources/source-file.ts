import type { Setting, Settings } from '../definition/setting.js';
import type { Place } from '../mistake.js';
import { type DeclaredType, readDeclaredType } from '../values/declared-types.js';
import type { Spelling } from '../values/file-text.js';

const FORMATS = ['csv', 'tsv', 'json', 'ndjson', 'parquet'] as const;
type Format = (typeof FORMATS)[number];

const CSV_SETTINGS = ['delimiter', 'encoding', 'totals_row'] as const;
export const SOURCE_SETTINGS = [
  ...(['path', 'format', 'decimal_separator', 'thousands_separator', 'date_format', 'null_text', 'types'] as const),
  ...CSV_SETTINGS,
];

interface SourceOptions extends Spelling {
  readonly format: Format;
  readonly delimiter?: string;
  readonly encoding?: string;
  readonly totalsRow?: 'skip' | 'keep';
  readonly nullText: readonly string[];
  readonly types: readonly DeclaredType[];
}

export interface SourceFile extends SourceOptions {
  /** The path as the user wrote it. */
  readonly name: string;
  readonly path: string;
  readonly place: Place;
}

export function readOptions(
  settings: Settings<(typeof SOURCE_SETTINGS)[number]>,
  name: string,
  place: Place,
): SourceOptions {
  const format = settings.optional('format')?.choice(FORMATS) ?? formatOf(name, place);
  if (format !== 'csv' && format !== 'tsv') {
    const misplaced = CSV_SETTINGS.map((key) => settings.optional(key)).find(Boolean);
    if (misplaced) throw misplaced.mistake(`${misplaced.name} is for csv and tsv files, not for ${format}`);
  }
  const thousands = settings.optional('thousands_separator');
  const thousandsSeparator = thousands?.choice([',', '.', ' ', "'"]);
  const decimalSeparator = settings.optional('decimal_separator')?.choice(['.', ',']);
  if (thousands && thousandsSeparator === (decimalSeparator ?? '.')) {
    throw thousands.mistake('thousands_separator must differ from decimal_separator');
  }
  const delimiter = settings.optional('delimiter');
  return {
    format,
    delimiter: delimiter && readDelimiter(delimiter),
    encoding: settings.optional('encoding')?.choice(['utf-8', 'utf-16', 'latin-1']),
    totalsRow: settings.optional('totals_row')?.choice(['skip', 'keep']),
    decimalSeparator,
    thousandsSeparator,
    dateFormat: settings.optional('date_format'),
    nullText: (settings.optional('null_text')?.items() ?? []).map((item) => item.text()),
    types: (settings.optional('types')?.entries() ?? []).map(readDeclaredType),
  };
}

/** The format that a file's extension stands for. */
export function formatOf(name: string, place: Place): Format {
  const extension = /\.(\w+)(\.gz)?$/.exec(name.toLowerCase())?.[1];
  const format = extension === 'jsonl' ? 'ndjson' : FORMATS.find((known) => known === extension);
  if (format) return format;
  throw place.mistake(
    `cannot tell the format of ${name} from its name. Set "format" on a file.source: ${FORMATS.join(', ')}`,
  );
}

function readDelimiter(setting: Setting): string {
  const delimiter = setting.text().replace(/^(\\t|tab)$/, '\t');
  if (!/^[^"\r\n]$/.test(delimiter))
    throw setting.mistake('delimiter must be one character, and not a quote or a line end');
  return delimiter;
}
