import { availableParallelism } from 'node:os';
import type { Stream } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import type { SpecOf } from '../functions/definition.js';
import { newExecutionId } from '../state/execution-id.js';
import { LISTS_AGE_MS } from '../state/store.js';
import { InputTable } from './batches/input-batch.js';
import { OutputBuffer } from './batches/output-buffer.js';
import { OutputTable } from './batches/output-table.js';
import { drain } from './batches/yields.js';
import { type Execution, executionOf } from './execution/execution.js';
import { Producer } from './relation/producer.js';
import { producerStream, type RelationInit, relationContext } from './relation/relation.js';
import { rowTransformStream } from './row-transform.js';

/** What one substream keeps from its input phase for its finalize phase. */
interface Substream {
  readonly execution: Execution;
  readonly input: InputTable;
  /** The finalize `init` does not repeat the projection, though DuckDB still expects it. */
  readonly output: OutputTable;
  readonly ctx: { state: unknown };
  end(): Promise<void>;
}

/** Runs the two phases of table-in-out functions. Both phases of a substream come to the same process. */
export class TableInOutExecutor {
  private readonly awaitingFinalize = new Map<string, { substream: Substream; expiry: NodeJS.Timeout }>();

  async open(init: RelationInit<'tableInOut'>): Promise<Stream> {
    const { bound, request } = init;
    // Some clients finalize every function.
    if (request.phase === 'FINALIZE' && !bound.spec.finalize) return emptyStream(init);
    if (!bound.table) return rowTransformStream(init);

    const keyOf = (executionId: Buffer | null): string =>
      `${executionId?.toString('hex')} ${request.substream_id?.toString('hex')}`;
    if (request.phase === 'FINALIZE') {
      const substream = this.take(keyOf(request.execution_id));
      if (!substream) throw new Error(`${bound.name} cannot finalize: the process that read its input is gone`);
      return finalizeStream(init, substream);
    }

    const substream = await startSubstream(init);
    const stream = inputStream(init, substream);
    const key = keyOf(substream.execution.id);
    // A secondary that cannot be told from its primary must not take the primary's place.
    if (!bound.spec.finalize || this.awaitingFinalize.has(key)) return stream;

    // Kept from the start, because over HTTP only the finalize `init` itself marks the end of the input.
    const discard = async (): Promise<void> => this.take(key)?.end();
    const expiry = setTimeout(() => discard().catch(() => {}), LISTS_AGE_MS).unref();
    this.awaitingFinalize.set(key, { substream, expiry });
    return {
      ...stream,
      answer(input) {
        expiry.refresh();
        return stream.answer(input);
      },
      close: (ending) => (ending === 'abandoned' ? discard() : undefined),
    };
  }

  private take(key: string): Substream | undefined {
    const waiting = this.awaitingFinalize.get(key);
    this.awaitingFinalize.delete(key);
    clearTimeout(waiting?.expiry);
    return waiting?.substream;
  }
}

async function startSubstream({
  bound,
  columns,
  request,
  call,
  store,
}: RelationInit<'tableInOut'>): Promise<Substream> {
  const { name, spec } = bound;
  const execution = executionOf(store, request.execution_id, spec.parallel === true);
  const input = new InputTable(name, bound.table ?? []);
  const output = new OutputTable(bound, columns, request.projection_ids);
  const ctx = relationContext({ bound, call, output, execution, input }, { state: undefined as unknown });

  await execution.setUp(async () => {
    if (execution.isPrimary) await attributed(`${name} (onInit)`, () => spec.onInit?.(ctx));
    ctx.state = await attributed(`${name} (initialState)`, () => spec.initialState?.(ctx));
  });
  // The storage is the primary's to end, since it may still have to finalize over it.
  const end = (): Promise<void> => (execution.isPrimary ? execution.end() : execution.close());
  return { execution, input, output, ctx, end };
}

/** Only a primary is finalized, so what a secondary kept in its `ctx.state` would be lost. DuckDB opens none. */
function takesSecondaries({ parallel, initialState, finalize }: SpecOf['tableInOut']): boolean {
  return parallel === true && !(initialState && finalize);
}

function inputStream({ bound }: RelationInit<'tableInOut'>, { execution, input, output, ctx, end }: Substream): Stream {
  return {
    header: { execution_id: execution.id, max_workers: takesSecondaries(bound.spec) ? availableParallelism() : 1 },
    schema: output.schema,
    mode: 'exchange',
    answer: (wire) =>
      attributed(`${bound.name} (process)`, async () => {
        const buffer = new OutputBuffer(output);
        Object.assign(ctx, { rowCount: wire.rowCount });
        await drain(bound.spec.process?.(input.batch(wire) as never, ctx as never), (item) => buffer.add(item));
        await execution.flush();
        return buffer.take();
      }),
    close: end,
  };
}

function emptyStream({ bound, columns, request }: RelationInit<'tableInOut'>): Stream {
  return {
    header: { execution_id: request.execution_id ?? newExecutionId(), max_workers: 1 },
    schema: new OutputTable(bound, columns, request.projection_ids).schema,
    mode: 'producer',
    answer: () => null,
  };
}

function finalizeStream(
  { bound, call }: RelationInit<'tableInOut'>,
  { execution, input, output, ctx, end }: Substream,
): Stream {
  const finalCtx = relationContext({ bound, call, output, execution, input }, { state: ctx.state });
  const start = (): unknown => (execution.isPrimary ? bound.spec.finalize?.(finalCtx) : []);
  return producerStream(new Producer(output, { callback: 'finalize', start }), { output, execution, end });
}
