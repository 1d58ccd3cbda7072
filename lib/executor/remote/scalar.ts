import type { Call } from '../../../protocol/call.js';
import { attributed } from '../../errors.js';
import { toField, withoutChecks } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { buildColumn, resultBuilder } from '../../types/columns/write.js';
import { ANY, type SqlType } from '../../types/sql-type.js';
import { batchArguments, describeRow, rowCaller } from '../batches/arguments.js';
import type { Bound } from '../binding/bind.js';
import { createContext } from '../binding/context.js';
import { callbackOf, requireResultPerRow, rowError } from '../scalar/callback-errors.js';
import type { Compute } from '../scalar/distinct-rows.js';
import { RemoteCalls } from './remote-calls.js';

export function remoteScalar(bound: Bound<'scalar'>, returns: SqlType, call: Call): Compute {
  const { spec } = bound;
  const computeRow = rowCaller(bound, 'compute');
  const rowContext = createContext(bound, call, { returns });
  const readBack = columnReader(toField('result', returns), ANY);
  const calls = new RemoteCalls(
    {
      bound,
      resultType: String(returns),
      rowsPerCall: spec.compute ? 1 : (spec.batchSize ?? Infinity),
      async call(vectors, rowCount) {
        if (spec.compute) return [await computeRow(vectors, 0, rowContext)];
        const ctx = createContext(bound, call, { returns, rowCount });
        return requireResultPerRow(bound, await spec.computeBatch?.(batchArguments(bound, vectors), ctx), rowCount);
      },
      check(result) {
        if (result instanceof Error) throw result;
        const builder = resultBuilder(returns, 1, spec);
        builder.append(result);
        return readBack(builder.finish())[0];
      },
      errorAt: (error, vectors, row) =>
        rowError(bound, error, row === undefined ? row : describeRow(bound, vectors, row)),
    },
    call,
  );
  const checked = withoutChecks(returns);
  return (vectors, rowCount) =>
    attributed(callbackOf(bound), async () => buildColumn(checked, await calls.compute(vectors, rowCount)));
}
