// The extension takes an aggregate's constants out of the plan. DuckDB then sees two subqueries that differ only in a
// constant as the same, and computes one for both. No macro can stand in front of an aggregate, so its constants are
// published as columns.
import type { AggregateSpec } from '../functions/aggregate.js';
import type { Overload } from './overloads.js';

export function withConstantsInRows(overload: Overload): Overload {
  const { definition, parameters } = overload;
  if (definition.shape !== 'aggregate' || !parameters.some(({ isConstant }) => isConstant)) return overload;
  const { rawConstants, returns } = definition.spec as AggregateSpec;
  return rawConstants || readsArgs(returns) ? overload : { ...overload, hasConstantsInRows: true };
}

/** Whether the result type needs the constants, which must then come at bind. It is tried on a bind with nothing in it. */
function readsArgs(returns: AggregateSpec['returns']): boolean {
  if (typeof returns !== 'function') return false;
  let isRead = false;
  const bind = {
    types: {},
    settings: {},
    get args(): object {
      isRead = true;
      return {};
    },
  };
  (async () => returns(bind as never))().catch(() => {});
  return isRead;
}
