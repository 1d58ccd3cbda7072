import { attribute, attributeToRow } from '../../errors.js';
import { ValueError } from '../../types/columns/value-error.js';
import { requireOnePerRow } from '../batches/vectors.js';
import type { Bound } from '../binding/bind.js';

export function callbackOf({ name, spec }: Bound<'scalar'>): string {
  return `${name} (${spec.compute ? 'compute' : 'computeBatch'})`;
}

/** An error that `TRY` may turn into NULL. `row` shows the arguments. */
export function rowError(bound: Bound<'scalar'>, error: unknown, row?: string): Error {
  return attributeToRow(error, `${callbackOf(bound)}${error instanceof ValueError ? ', result' : ''}`, row);
}

/** The wrong number of results from `computeBatch` is no row's own error, so `TRY` must not hide it. */
export function requireResultPerRow(bound: Bound<'scalar'>, results: unknown, rowCount: number): ArrayLike<unknown> {
  try {
    requireOnePerRow(results, rowCount);
    return results;
  } catch (error) {
    throw attribute(error, `${callbackOf(bound)}, result`);
  }
}
