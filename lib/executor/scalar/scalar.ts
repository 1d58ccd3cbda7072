import type { Awaitable, Call } from '../../../protocol/call.js';
import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import { type Field, Schema } from '../../../protocol/ipc/arrow.js';
import { decodeSchemaBlob, encodeSchema } from '../../../protocol/ipc/schema.js';
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import type { Stream } from '../../../protocol/service.js';
import { attributed, attributeToRow } from '../../errors.js';
import { isRemote } from '../../functions/remote.js';
import { newExecutionId } from '../../state/execution-id.js';
import { fromField, toField } from '../../types/arrow.js';
import { ValueError } from '../../types/columns/value-error.js';
import { type ColumnBuilder, resultBuilder } from '../../types/columns/write.js';
import type { SqlType } from '../../types/sql-type.js';
import {
  argumentReader,
  batchArguments,
  describeRow,
  keptRows,
  rowCaller,
  rowConstantsReader,
  rowSource,
  type Vectors,
} from '../batches/arguments.js';
import { compileFor } from '../batches/codegen.js';
import { type Bound, bindConstants, resultType } from '../binding/bind.js';
import { type Channel, createContext } from '../binding/context.js';
import { requireAsPlanned, type StreamExecutor } from '../runtime.js';
import { BatchChannel, computeConcurrently, DEFAULT_CONCURRENCY } from './async-rows.js';
import { callbackOf, requireResultPerRow, rowError } from './callback-errors.js';
import { allRows, type Compute, deduplicating, distinctRows } from './distinct-rows.js';

export type Answer = (batch: DecodedBatch) => Awaitable<WireBatch>;

/** Appends one result for each row. It gives a promise only if the author's callback did. */
type Evaluate = (
  vectors: Vectors,
  rowCount: number,
  results: ColumnBuilder,
  channel: BatchChannel,
) => Promise<void> | undefined;

/** A schema is encoded once, so each type keeps its own. */
const resultSchemas = new WeakMap<SqlType, Schema>();

export function resultSchema(returns: SqlType): Schema {
  const schema = resultSchemas.get(returns) ?? new Schema([toField('result', returns)]);
  resultSchemas.set(returns, schema);
  return schema;
}

export const scalarExecutor: StreamExecutor<'scalar'> = {
  plan: async (bound, _, call) => ({ output_schema: encodeSchema(resultSchema(await resultType(bound, call))) }),

  async open(bound, request, call) {
    const returns = await resultType(bound, call);
    const spell = ({ fields }: Schema): string => String(fields.map(fromField));
    requireAsPlanned(bound.name, spell(decodeSchemaBlob(request.output_schema)), spell(resultSchema(returns)));
    const computer = isRemote(bound.spec) ? (await import('../remote/scalar.js')).remoteScalar : localScalar;
    return scalarStream(bound, returns, call, (complete, fields) =>
      answerBatches(complete, returns, fields, call, computer),
    );
  },
};

/** Starts to answer batches with these fields, for a call whose constants are known. */
type Start = (bound: Bound<'scalar'>, fields: readonly Field[]) => Answer;

function scalarStream(bound: Bound<'scalar'>, returns: SqlType, call: Call, start: Start): Stream {
  let answer: Answer | undefined;
  return {
    header: { execution_id: newExecutionId(), max_workers: 1 },
    schema: resultSchema(returns),
    mode: 'exchange',
    // `compute` is given copies of its values, where `computeBatch` is given views.
    forgetsInput: bound.spec.compute !== undefined,
    forgetsOutput: true,
    answer(batch) {
      const { fields } = batch.schema;
      answer ??=
        bound.rowConstants.length > 0 ? answerWithRowConstants(bound, fields, call, start) : start(bound, fields);
      return answer(batch);
    },
  };
}

/** Finishes the bind at the first row, which brings the constants. */
function answerWithRowConstants(bound: Bound<'scalar'>, fields: readonly Field[], call: Call, start: Start): Answer {
  const readConstants = rowConstantsReader(bound, fields);
  let known: { constants: ReturnType<typeof readConstants>; answer: Answer } | undefined;
  return async (batch) => {
    const constants = readConstants(batch.columns, known?.constants);
    known ??= { constants, answer: start(await bindConstants(bound, constants, call), fields) };
    return known.answer(batch);
  };
}

/** Computes batches with these fields, for a call whose constants are known. */
export function answerBatches(
  bound: Bound<'scalar'>,
  returns: SqlType,
  fields: readonly Field[],
  call: Call,
  computer = localScalar,
): Answer {
  const read = argumentReader(bound, fields, 'implicit');
  const compute = computer(bound, returns, call);
  return ({ columns, rowCount }) => {
    try {
      const column = compute(readRows(read, columns), rowCount);
      return column instanceof Promise
        ? column.then((one) => ({ rowCount, columns: [one] }))
        : { rowCount, columns: [column] };
    } catch (error) {
      throw rowError(bound, error);
    }
  };
}

/** An argument that its declared type refuses is the row's own fault. */
function readRows(read: ReturnType<typeof argumentReader>, columns: WireBatch['columns']): Vectors {
  try {
    return read(columns);
  } catch (error) {
    const { cause, message } = error as Error;
    throw cause instanceof ValueError ? attributeToRow(cause, message) : error;
  }
}

function localScalar(bound: Bound<'scalar'>, returns: SqlType, call: Call): Compute {
  const where = callbackOf(bound);
  const evaluate = bound.spec.compute ? rowForm(bound, returns) : batchForm(bound, returns);
  const fail = (error: unknown): never => {
    throw rowError(bound, error);
  };
  let channel = new BatchChannel(call);
  const computeAll: Compute = (vectors, rowCount) => {
    if (!channel.isReusable) channel = new BatchChannel(call);
    const results = resultBuilder(returns, rowCount, bound.spec);
    const pending = evaluate(vectors, rowCount, results, channel);
    return pending ? attributed(where, () => pending.then(() => results.finish()).catch(fail)) : results.finish();
  };
  return bound.spec.volatility === 'volatile' ? computeAll : deduplicating(computeAll, bound, returns);
}

type RowLoop = (
  vectors: Vectors,
  rowCount: number,
  constants: object,
  ctx: object,
  results: ColumnBuilder,
) => PromiseLike<unknown> | undefined;

function rowForm(bound: Bound<'scalar'>, returns: SqlType): Evaluate {
  const { spec, args: constants } = bound;
  const { setUp, read, isSkipped, args } = rowSource(bound);
  const untilPromise = compileFor<RowLoop>(
    spec,
    'vectors, rowCount, constants, ctx, results',
    `${setUp}
    for (let row = 0; row < rowCount; row++) {
      ${read}
      if (${isSkipped}) { results.append(null); continue; }
      const result = spec.compute(${args}, ctx);
      if (typeof result === 'object' && result !== null && typeof result.then === 'function') return result;
      results.append(result);
    }`,
  );
  let computeRow: ReturnType<typeof rowCaller> | undefined;
  let latest: { readonly channel: BatchChannel; readonly ctx: object } | undefined;

  return (vectors, rowCount, results, channel) => {
    if (latest?.channel !== channel) latest = { channel, ctx: createContext(bound, channel, { returns }) };
    const { ctx } = latest;
    const errorAt = (row: number, error: unknown): Error => rowError(bound, error, describeRow(bound, vectors, row));
    /** The row that fails is the one whose result would have been next. */
    const appending = <T>(action: () => T): T => {
      try {
        return action();
      } catch (error) {
        throw errorAt(results.length, error);
      }
    };
    const pending = appending(() => untilPromise(vectors, rowCount, constants, ctx, results));
    if (!pending) return undefined;

    computeRow ??= rowCaller(bound, 'compute');
    // The function has only now shown that it is async, so these rows may still have duplicates.
    const first = results.length;
    const { rows, indexes } =
      spec.volatility === 'volatile' ? allRows(first, rowCount) : distinctRows(vectors, first, rowCount);
    return computeConcurrently(rows.length, spec.concurrency ?? DEFAULT_CONCURRENCY, {
      compute: (index) => (index === 0 ? pending : computeRow?.(vectors, rows[index] as number, ctx)),
      onFailure(index, error) {
        channel.abort();
        return errorAt(rows[index] as number, error);
      },
    }).then((values) =>
      appending(() => {
        for (const index of indexes) results.append(values[index]);
      }),
    );
  };
}

function batchForm(bound: Bound<'scalar'>, returns: SqlType): Evaluate {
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
    const append = (returned: unknown): undefined => {
      const values = requireResultPerRow(bound, returned, expected);
      const failed = Array.isArray(values) ? values.findIndex((value) => value instanceof Error) : -1;
      if (failed >= 0) throw rowError(bound, values[failed], describeRow(bound, vectors, rows?.[failed] ?? failed));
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
