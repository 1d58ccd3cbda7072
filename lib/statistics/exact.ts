import type { ColumnStatistics } from '../functions/table.js';
import type { SqlType } from '../types/sql-type.js';
import { valueText } from '../types/values/value-text.js';
import { Extent, fromLeaves, isText, leafTypes } from './leaves.js';

/** The statistics of a whole column. */
export function exactStatistics(type: SqlType, column: ArrayLike<unknown>): ColumnStatistics {
  const values = Array.from(column);
  const present = values.filter((value) => value !== null);
  const { lows, highs, hasNull } = new Extent(type, values);
  const counted = leafTypes(type).length > 0 ? present : [];
  const statistics = {
    min: fromLeaves(type, lows),
    max: fromLeaves(type, highs),
    hasNull,
    hasNotNull: present.length > 0,
    distinctCount: new Set(typeof counted[0] === 'object' ? counted.map(valueText) : counted).size,
  };
  if (!isText(type)) return statistics;
  const texts = present as string[];
  const lengths = texts.map((text) => Buffer.byteLength(text));
  return {
    ...statistics,
    containsUnicode: texts.some((text, index) => text.length !== lengths[index]),
    maxStringLength: lengths.reduce((longest, length) => Math.max(longest, length), 0),
  };
}
