import { Schema } from '../../protocol/ipc/arrow.js';
import { decodeStream, encodeStream } from '../../protocol/ipc/stream.js';
import type { ColumnStatistics, Statistics } from '../functions/table.js';
import { toField } from '../types/arrow.js';
import { readColumns } from '../types/columns/read.js';
import { buildColumn } from '../types/columns/write.js';
import { BIGINT, BLOB, BOOLEAN, type Columns, type SqlType, UBIGINT, unionOf, VARCHAR } from '../types/sql-type.js';
import { isText } from './leaves.js';
import { type SafeStatistics, safeStatistics } from './safe.js';

const MAX_AGE = 'cache_max_age_seconds';
/** A union's type codes are signed bytes. */
const MAX_BOUND_TYPES = 127;

interface EncodedColumn extends SafeStatistics {
  readonly name: string;
  readonly boundType: SqlType;
}

/** Statistics as they came off the wire. What was not known is left out. */
export interface DecodedStatistics {
  readonly statistics: Readonly<Record<string, ColumnStatistics>>;
  /** `Infinity` when there is no limit. */
  readonly cacheMaxAgeSeconds: number;
}

function entriesOf(columns: Columns, statistics: Statistics): EncodedColumn[] {
  return Object.entries(columns).flatMap(([name, type]) => {
    const given = Object.hasOwn(statistics, name) ? statistics[name] : undefined;
    const boundType = isText(type) ? VARCHAR : type.id === 'GEOMETRY' ? BLOB : type;
    try {
      return given ? [{ name, boundType, ...safeStatistics(type, given) }] : [];
    } catch (error) {
      throw new TypeError(`the statistics of ${name}: ${(error as Error).message}`);
    }
  });
}

/** The bytes that DuckDB is sent for these statistics, after the safe defaults. Throws for a value of the wrong type. */
export function encodeStatistics<C extends Columns>(
  columns: C,
  statistics: NoInfer<Statistics<C>>,
  cacheMaxAgeSeconds = Infinity,
): Uint8Array {
  const entries = entriesOf(columns, statistics as Statistics);
  const bounded = entries.filter(({ min }) => min !== null).map(({ boundType }) => boundType);
  const members = [...new Map(bounded.map((type) => [`${type}`, type])).values()].slice(0, MAX_BOUND_TYPES);
  const union = unionOf((members.length > 0 ? members : [BOOLEAN]).map((type, code) => [`${code}`, type]));
  const bound = (value: unknown, { boundType }: EncodedColumn): unknown => {
    const code = members.findIndex((member) => `${member}` === `${boundType}`);
    return value === null || code < 0 ? null : { tag: `${code}`, value };
  };
  const fields: readonly (readonly [name: string, type: SqlType, cell: (entry: EncodedColumn) => unknown])[] = [
    ['column_name', VARCHAR, ({ name }) => name],
    ['min', union, (entry) => bound(entry.min, entry)],
    ['max', union, (entry) => bound(entry.max, entry)],
    ['has_null', BOOLEAN, ({ hasNull }) => hasNull],
    ['has_not_null', BOOLEAN, ({ hasNotNull }) => hasNotNull],
    ['distinct_count', BIGINT, ({ distinctCount }) => distinctCount],
    ['contains_unicode', BOOLEAN, ({ containsUnicode }) => containsUnicode ?? null],
    ['max_string_length', UBIGINT, ({ maxStringLength }) => maxStringLength ?? null],
  ];
  return encodeStream(new Schema(fields.map(([name, type]) => toField(name, type))), {
    rowCount: entries.length,
    columns: fields.map(([, type, cell]) => buildColumn(type, entries.map(cell))),
    metadata: cacheMaxAgeSeconds === Infinity ? undefined : new Map([[MAX_AGE, String(cacheMaxAgeSeconds)]]),
  });
}

/** Reads the statistics that any vgi worker sends. A bound whose cell is valid around a null value is unknown. */
export function decodeStatistics(bytes: Uint8Array): DecodedStatistics {
  const { schema, columns, metadata } = decodeStream(new Uint8Array(bytes));
  const vectors = new Map(readColumns(schema.fields, columns));
  const names = vectors.get('column_name');
  if (!names) throw new TypeError('These bytes are not column statistics: they have no column_name');
  const entries = Array.from(names, (name, row) => {
    const cell = (field: string): unknown => vectors.get(field)?.[row] ?? undefined;
    const bound = (field: string): unknown => (cell(field) as { value: unknown } | undefined)?.value;
    const number = (field: string): number | undefined => (cell(field) === undefined ? undefined : Number(cell(field)));
    const all = {
      min: bound('min'),
      max: bound('max'),
      hasNull: cell('has_null'),
      hasNotNull: cell('has_not_null'),
      distinctCount: number('distinct_count') || undefined,
      containsUnicode: cell('contains_unicode'),
      maxStringLength: number('max_string_length'),
    };
    return [name, Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined))];
  });
  return { statistics: Object.fromEntries(entries), cacheMaxAgeSeconds: Number(metadata.get(MAX_AGE) ?? Infinity) };
}
