import type { Call } from '../../../protocol/call.js';
import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import { Schema } from '../../../protocol/ipc/arrow.js';
import type { Stream } from '../../../protocol/service.js';
import { attribute, attributed, attributeToRow } from '../../errors.js';
import { hasRefusedConstants } from '../../functions/constants-as-columns.js';
import type { ScalarSpec } from '../../functions/scalar.js';
import { newExecutionId } from '../../state/new-execution-id.js';
import { toField } from '../../types/arrow.js';
import { ValueError } from '../../types/columns/value-error.js';
import { type ColumnBuilder, columnBuilder } from '../../types/columns/write.js';
import type { SqlType } from '../../types/sql-type.js';
import { argumentReader, batchArguments, keptRows, rowSource, type Vectors } from '../batches/arguments.js';
import { compile } from '../batches/codegen.js';
import { requireOnePerRow } from '../batches/vectors.js';
import type { Bound } from '../binding/bind.js';
import { type Channel, createContext } from '../binding/context.js';
import { BatchChannel } from './batch-channel.js';
import { computeConcurrently } from './concurrency.js';

const DEFAULT_CONCURRENCY = 16;

/** Appends one result for each row. It gives a promise only if the author's callback did. */
type Evaluate = (
  vectors: Vectors,
  rowCount: number,
  results: ColumnBuilder,
  channel: BatchChannel,
) => Promise<void> | undefined;

export function resultSchema(returns: SqlType): Schema {
  return new Schema([toField('result', returns)]);
}

export function scalarStream(bound: Bound<ScalarSpec>, returns: SqlType, call: Call): Stream {
  const where = `${bound.name} (${bound.spec.compute ? 'compute' : 'computeBatch'})`;
  const evaluate = bound.spec.compute ? rowForm(bound, returns) : batchForm(bound, returns);
  let read: ReturnType<typeof argumentReader> | undefined;
  const fail = (error: unknown): never => {
    const mark = hasRefusedConstants(bound.args) ? attribute : attributeToRow;
    throw mark(error, error instanceof ValueError ? `${where}, result` : where);
  };

  return {
    header: { execution_id: newExecutionId(), max_workers: 1 },
    schema: resultSchema(returns),
    mode: 'exchange',
    answer({ schema, columns, rowCount }) {
      try {
        read ??= argumentReader(bound, schema.fields, 'implicit');
      } catch (error) {
        throw attribute(error, where);
      }
      const results = columnBuilder(returns, rowCount);
      const finish = (): WireBatch => ({ rowCount, columns: [results.finish()] });
      const channel = new BatchChannel(call);
      try {
        const pending = evaluate(read(columns), rowCount, results, channel);
        return pending ? attributed(where, () => pending.then(finish).catch(fail)) : finish();
      } catch (error) {
        return fail(error);
      }
    },
  };
}

type RowLoop = (
  spec: ScalarSpec,
  vectors: Vectors,
  rowCount: number,
  constants: object,
  ctx: object,
  results: ColumnBuilder,
) => PromiseLike<unknown> | undefined;
type ComputeRow = (spec: ScalarSpec, vectors: Vectors, row: number, constants: object, ctx: object) => unknown;

function rowForm(bound: Bound<ScalarSpec>, returns: SqlType): Evaluate {
  const { spec, args: constants } = bound;
  const { setUp, read, isSkipped, args } = rowSource(bound);
  const untilPromise = compile<RowLoop>(
    'spec, vectors, rowCount, constants, ctx, results',
    `${setUp}
    for (let row = 0; row < rowCount; row++) {
      ${read}
      if (${isSkipped}) { results.append(null); continue; }
      const result = spec.compute(${args}, ctx);
      if (typeof result === 'object' && result !== null && typeof result.then === 'function') return result;
      results.append(result);
    }`,
  );
  let computeRow: ComputeRow | undefined;

  return (vectors, rowCount, results, channel) => {
    const ctx = createContext(bound, channel, { returns });
    const pending = untilPromise(spec, vectors, rowCount, constants, ctx, results);
    if (!pending) return undefined;

    computeRow ??= compile<ComputeRow>(
      'spec, vectors, row, constants, ctx',
      `${setUp} ${read} return ${isSkipped} ? null : spec.compute(${args}, ctx);`,
    );
    const first = results.length;
    return computeConcurrently(rowCount - first, spec.concurrency ?? DEFAULT_CONCURRENCY, {
      compute: (index) => (index === 0 ? pending : computeRow?.(spec, vectors, first + index, constants, ctx)),
      onFailure: () => channel.abort(),
    }).then((values) => results.appendAll(values));
  };
}

function batchForm(bound: Bound<ScalarSpec>, returns: SqlType): Evaluate {
  const call = (vectors: Vectors, rows: number[] | undefined, rowCount: number, channel: Channel): unknown =>
    rowCount === 0
      ? []
      : bound.spec.computeBatch?.(
          batchArguments(bound, vectors, rows),
          createContext(bound, channel, { returns, rowCount }),
        );

  return (vectors, rowCount, results, channel) => {
    const rows = keptRows(bound, vectors, rowCount);
    const expected = rows?.length ?? rowCount;
    const append = (values: unknown): undefined => {
      try {
        requireOnePerRow(values, expected);
      } catch (error) {
        // No row is to blame for this.
        throw attribute(error, `${bound.name} (computeBatch), result`);
      }
      results.appendAll(rows ? spread(values, rows, rowCount) : values);
    };
    const values = call(vectors, rows, expected, channel);
    return values instanceof Promise ? values.then(append) : append(values);
  };
}

/** Puts each result back at its row, with NULL for the rows that were left out. */
function spread(values: ArrayLike<unknown>, rows: readonly number[], rowCount: number): unknown[] {
  const all: unknown[] = new Array(rowCount).fill(null);
  for (const [index, row] of rows.entries()) all[row] = values[index];
  return all;
}
