import { checkKeys } from '../functions/options.js';
import type { ColumnStatistics } from '../functions/table.js';
import { normalize } from '../types/columns/write.js';
import { type SqlType, VARCHAR } from '../types/sql-type.js';
import { comparator } from '../types/values/compare.js';
import { valueText } from '../types/values/value-text.js';
import { Extent, fromLeaves, isText, leafTypes } from './leaves.js';

/** The longest text that DuckDB can be told of. A greater length overflows, and cuts values. */
export const ANY_LENGTH = 2 ** 31 - 1;

export interface SafeStatistics extends ColumnStatistics {
  readonly min: unknown;
  readonly max: unknown;
  readonly distinctCount: number;
}

/** Fills in whatever DuckDB would otherwise guess, always with the value that promises least. */
export function safeStatistics(type: SqlType, given: ColumnStatistics): SafeStatistics {
  checkKeys('it', given, {
    min: 'any',
    max: 'any',
    hasNull: 'boolean',
    hasNotNull: 'boolean',
    distinctCount: 'any',
    containsUnicode: 'boolean',
    maxStringLength: 'any',
  });
  const { hasNull = true, hasNotNull = true, containsUnicode = true } = given;
  return {
    ...bounds(type, given, hasNull),
    hasNull,
    hasNotNull,
    // DuckDB reads 0 as unknown, but a missing count as 1.
    distinctCount: count('distinctCount', given.distinctCount ?? 0),
    ...(isText(type) && {
      containsUnicode,
      maxStringLength: Math.min(ANY_LENGTH, count('maxStringLength', given.maxStringLength ?? ANY_LENGTH)),
    }),
  };
}

function count(name: string, value: number | bigint): number {
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  if (isNumber && value >= 0) return Math.min(Number.MAX_SAFE_INTEGER, Math.ceil(Number(value)));
  throw new TypeError(`${name} must be a number, 0 or above`);
}

/** Both or neither, because DuckDB takes a lone bound for the column's only value. */
function bounds(type: SqlType, given: ColumnStatistics, hasNull: boolean): { min: unknown; max: unknown } {
  const [low, high] = [given.min, given.max].map((bound) => normalize(isText(type) ? VARCHAR : type, bound ?? null));
  const { lows } = new Extent(type, [low]);
  const { highs } = new Extent(type, [high]);
  const [min, max] = [lows, highs].map((leaves) => fromLeaves(type, leaves, hasNull));
  if (min === null || max === null) return { min: null, max: null };
  if (leafTypes(type).some((leaf, index) => comparator(leaf)(lows[index], highs[index]) > 0)) {
    const advice = type.id === 'STRUCT' ? ' in one field: give each field its own lowest and highest value' : '';
    throw new RangeError(`its min, ${valueText(low)}, is above its max, ${valueText(high)}${advice}`);
  }
  return { min, max };
}
