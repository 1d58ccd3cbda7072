import { attribute } from '../errors.js';
import type { ColumnStatistics } from '../functions/table.js';
import type { NamedType, SqlType } from '../types/sql-type.js';
import { type Compare, comparator } from '../types/values/compare.js';
import { valueText } from '../types/values/value-text.js';
import { decodeStatistics } from './encoding.js';
import { Extent, isText, leafTypes, leafWalker } from './leaves.js';
import { ANY_LENGTH } from './safe.js';

const MAX_SHOWN = 80;

export interface ColumnCheck {
  readonly name: string;
  /** Throws at the first value that breaks a promise. */
  check(values: ArrayLike<unknown>): void;
}

/** Checks for what DuckDB believes of `columns` once it is sent `encoded`. Without bounds it believes nothing. */
export function columnChecks(subject: string, columns: readonly NamedType[], encoded: Uint8Array): ColumnCheck[] {
  const statistics = new Map(Object.entries(decodeStatistics(encoded).statistics));
  return columns.flatMap(([name, type]) => {
    const promised = statistics.get(name);
    if (promised?.min === undefined) return [];
    const breachOf = breachFinder(type, promised);
    const check = (values: ArrayLike<unknown>): void => {
      for (let row = 0; row < values.length; row++) {
        const breach = breachOf(values[row]);
        if (!breach) continue;
        const problem = `${shown(values[row])} is outside the declared statistics (${breach})`;
        const error = new RangeError(`${problem}. DuckDB would silently change or drop it, so widen or refresh them`);
        throw attribute(error, `${subject}, column ${name}`);
      }
    };
    return [{ name, check }];
  });
}

function shown(value: unknown): string {
  const text = valueText(value);
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN).toWellFormed()}…` : text;
}

/** Returns a function that names the promise that a value breaks, if there is one. */
function breachFinder(type: SqlType, promised: ColumnStatistics): (value: unknown) => string | undefined {
  const { hasNull, containsUnicode, maxStringLength = ANY_LENGTH } = promised;
  const { lows, highs } = new Extent(type, [promised.min, promised.max]);
  const comparers = leafTypes(type).map(comparator);
  const checksBytes = isText(type) && (!containsUnicode || maxStringLength < ANY_LENGTH);
  let breach: string | undefined;
  const walk = leafWalker(type, (leaf, value) => {
    const compare = comparers[leaf] as Compare;
    if (value === null) {
      if (!hasNull) breach = 'hasNull: false';
    } else if (compare(value, lows[leaf]) < 0) breach = `min: ${shown(lows[leaf])}`;
    else if (compare(value, highs[leaf]) > 0) breach = `max: ${shown(highs[leaf])}`;
    else if (checksBytes) {
      const bytes = Buffer.byteLength(value as string);
      if (bytes > maxStringLength) breach = `maxStringLength: ${maxStringLength}`;
      if (!containsUnicode && bytes !== (value as string).length) breach = 'containsUnicode: false';
    }
  });
  return (value) => {
    breach = undefined;
    walk(value);
    return breach;
  };
}
