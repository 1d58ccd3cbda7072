import { isDeepStrictEqual } from 'node:util';
import { Decimal } from '../types/values/decimal.js';
import { ExactValue } from '../types/values/exact-value.js';

const DEFAULT_TOLERANCE = 1e-9;
/** Where large terms cancel, the rounding that is left follows the size of the terms and not of the result. */
const ROUNDING = 256 * Number.EPSILON;

/**
 * Whether two results for these rows agree. Without a `tolerance`, only the rounding of floating point is forgiven, so
 * whole numbers and decimals must be equal.
 */
export function agree(left: unknown, right: unknown, rows: readonly unknown[], tolerance?: number): boolean {
  if (isDeepStrictEqual(left, right)) return true;
  const areClose = (a: unknown, b: unknown): boolean => {
    if (isDeepStrictEqual(a, b) || a === b) return true;
    if (isQuantity(a) && isQuantity(b)) {
      const isRounded = typeof a === 'number' && !(Number.isSafeInteger(a) && Number.isSafeInteger(b));
      if (!isRounded && tolerance === undefined) return false;
      const [x, y] = [Number(a), Number(b)];
      const allowed = (tolerance ?? DEFAULT_TOLERANCE) * Math.max(Math.abs(x), Math.abs(y));
      return Number.isFinite(allowed) && Math.abs(x - y) <= allowed + (isRounded ? ROUNDING * largestIn(rows) : 0);
    }
    if (a instanceof Map && b instanceof Map) {
      const keyInB = (key: unknown): unknown => (b.has(key) ? key : [...b.keys()].find((k) => areClose(key, k)));
      return a.size === b.size && [...a].every(([key, value]) => areClose(value, b.get(keyInB(key))));
    }
    if (!isNested(a) || !isNested(b)) return false;
    const [these, those] = [Object.values(a), Object.values(b)];
    return these.length === those.length && these.every((value, index) => areClose(value, those[index]));
  };
  return areClose(left, right);
}

function isQuantity(value: unknown): boolean {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal;
}

function isNested(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !(value instanceof ExactValue || value instanceof Uint8Array);
}

function largestIn(value: unknown): number {
  if (typeof value === 'number') return Number.isFinite(value) ? Math.abs(value) : 0;
  return isNested(value) ? Object.values(value).reduce<number>((most, one) => Math.max(most, largestIn(one)), 0) : 0;
}
