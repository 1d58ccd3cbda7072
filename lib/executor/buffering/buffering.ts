import type { Call } from '../../../protocol/call.js';
import { type DecodedBatch, decodeStream } from '../../../protocol/ipc/stream.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Handlers, RequestOf, Stream } from '../../../protocol/service.js';
import { attributed } from '../../errors.js';
import type { Batch } from '../../functions/batch.js';
import type { NamedType } from '../../types/sql-type.js';
import { describeValue } from '../../types/values/describe.js';
import { InputTable } from '../batches/input-batch.js';
import { OutputTable } from '../batches/output-table.js';
import { type Bound, bindFunction } from '../binding/bind.js';
import { type Execution, joinExecution, startExecution } from '../execution/execution.js';
import { newSealingId, seal, unseal } from '../execution/sealing.js';
import { Producer } from '../relation/producer.js';
import { producerStream, type RelationInit, relationContext, resultColumns } from '../relation/relation.js';
import type { Runtime } from '../runtime.js';
import { asBuffering } from './as-buffering.js';
import { SinkLock } from './sink-lock.js';
import { Spool } from './spool.js';

/** Nothing tells a sink's process that its execution is over, so it lets go of one that it has not heard of lately. */
const SINK_IDLE_MS = 1000;
const CALL = 'call';
const STATE_IDS = 'state ids';

/** What `process` and `combine` need, which their calls do not repeat. */
interface StoredCall {
  readonly bindCall: Uint8Array;
  readonly projection: number[] | null;
}

interface SinkReply {
  readonly state_id: Uint8Array;
}

interface Sink {
  readonly bound: Bound<'buffering'>;
  readonly execution: Execution;
  readonly input: InputTable;
  readonly output: OutputTable;
  readonly spool: Spool;
  /** The reply to each batch, unless `process` gives ids. */
  readonly usualReply: SinkReply;
  /** The state id that was stored last. */
  stateId?: string;
}

/** What the context of `combine` has beyond its public type. `COPY … TO` has no later phase in which to read its input. */
export interface SpooledInput {
  readonly input: AsyncIterable<Batch>;
  readonly inputColumns: readonly NamedType[];
}

interface SinkInUse {
  readonly loading: Promise<Sink>;
  users: number;
  idleTimer?: NodeJS.Timeout;
}

/** Runs sink, combine and source. They meet only in the store, so any process can serve any of them. */
export class BufferingExecutor {
  private readonly sinks = new Map<string, SinkInUse>();

  constructor(private readonly runtime: Runtime) {}

  readonly handlers: Handlers<'table_buffering_process' | 'table_buffering_combine' | 'table_buffering_destructor'> = {
    table_buffering_process: (request, call) => this.process(request, call),
    table_buffering_combine: async (request, call) => ({ finalize_state_ids: await this.combine(request, call) }),
    table_buffering_destructor: async ({ execution_id }) => {
      await joinExecution(this.runtime.store, execution_id).remove();
      return {};
    },
  };

  open(init: RelationInit<'buffering'>): Promise<Stream> | Stream {
    return init.request.phase === 'TABLE_BUFFERING_FINALIZE' ? sourceStream(init) : sinkStream(init);
  }

  openTableInOut(init: RelationInit<'tableInOut'>): Promise<Stream> | Stream {
    return this.open({ ...init, bound: asBuffering(init.bound) });
  }

  private process(request: RequestOf<'table_buffering_process'>, call: Call): Promise<SinkReply> {
    return this.withSink(request, call, 'process', async (sink) => {
      const { spec, trimTable } = sink.bound;
      const batchIndex = request.batch_index ?? undefined;
      if (!spec.process) await sink.spool.append(request.input_batch, batchIndex);
      call.forgetsRequest = !spec.process;
      const batch = (spec.process || spec.combine) && trimTable(decodeStream(request.input_batch));
      if (!batch) return sink.usualReply;
      const stateId = requireId(
        (spec.process && (await runProcess(sink, batch, batchIndex, call))) ?? sink.execution.key,
      );
      // The extension passes on only the last id of each sink.
      if (spec.combine && stateId !== sink.stateId) {
        sink.stateId = stateId;
        await sink.execution.internal.append(STATE_IDS, stateId);
      }
      return { state_id: Buffer.from(stateId) };
    });
  }

  private combine(request: RequestOf<'table_buffering_combine'>, call: Call): Promise<Uint8Array[]> {
    return this.withSink(request, call, 'combine', async (sink) => {
      const spooled: SpooledInput = { input: spooledInput(sink), inputColumns: sink.input.columns };
      const ctx = relationContext({ ...sink, call }, { isPrimary: true, ...spooled });
      const ids = (await sink.bound.spec.combine?.(await stateIdsOf(sink), ctx)) ?? [sink.execution.key];
      if (!Array.isArray(ids)) throw new TypeError(`expected an array of finalize ids but got ${describeValue(ids)}`);
      return ids.map((id) => Buffer.from(requireId(id)));
    });
  }

  private async withSink<T>(
    { function_name, execution_id }: RequestOf<'table_buffering_destructor'>,
    call: Call,
    callback: string,
    action: (sink: Sink) => Promise<T>,
  ): Promise<T> {
    const key = execution_id.toString('hex');
    const entry = this.sinks.get(key) ?? { loading: this.loadSink(execution_id, call), users: 0 };
    this.sinks.set(key, entry);
    entry.users++;
    clearTimeout(entry.idleTimer);
    try {
      return await attributed(`${function_name} (${callback})`, async () => {
        const sink = await entry.loading;
        const result = await action(sink);
        await sink.execution.flush();
        return result;
      });
    } finally {
      const release = (): void => {
        this.sinks.delete(key);
        entry.loading.then(({ execution }) => execution.close()).catch(() => {});
      };
      if (--entry.users === 0) entry.idleTimer = setTimeout(release, SINK_IDLE_MS).unref();
    }
  }

  private loadSink(executionId: Buffer, call: Call): Promise<Sink> {
    const execution = joinExecution(this.runtime.store, Buffer.from(executionId));
    return execution.setUp(async () => {
      const sealed = (await execution.internal.get(CALL)) as Uint8Array;
      const { bindCall, projection } = unseal(executionId, sealed) as StoredCall;
      const request = BindRequest.decode(bindCall);
      const called = await bindFunction(await this.runtime.registry(request), request, call, 'run');
      const bound = called.shape === 'tableInOut' ? asBuffering(called) : called;
      if (bound.shape !== 'buffering') throw new Error('it is no longer a buffering function: plan the query again');
      const input = new InputTable(bound.name, bound.table ?? []);
      const output = new OutputTable(bound, await resultColumns(bound, call), projection);
      const usualReply = Object.freeze({ state_id: Buffer.from(execution.key) });
      return { bound, execution, input, output, spool: new Spool(execution), usualReply };
    });
  }
}

async function runProcess(
  sink: Sink,
  wire: DecodedBatch,
  batchIndex: number | undefined,
  call: Call,
): Promise<unknown> {
  const { spec } = sink.bound;
  const batch = sink.input.batch(wire);
  const ctx = relationContext({ ...sink, call }, { batchIndex, rowCount: batch.rowCount });
  const lock = new SinkLock(sink.execution, call);
  if (!spec.sinkOrderDependent) Object.assign(ctx, { storage: lock.guard(ctx.storage) });
  try {
    return await spec.process?.(batch as never, ctx);
  } finally {
    await lock.release();
  }
}

/** Every id that `process` gave, once each. */
async function stateIdsOf({ execution }: Sink): Promise<string[]> {
  const stored: unknown[] = [];
  for await (const id of execution.internal.scan(STATE_IDS)) stored.push(id);
  return [...new Set(stored.map(String))];
}

function requireId(id: unknown): string {
  if (typeof id !== 'string' || !id.isWellFormed())
    throw new TypeError(`an id must be a string, not ${describeValue(id)}`);
  return id;
}

/** The stream itself stays empty: a sink's batches come as unary calls. */
async function sinkStream({ bound, columns, request, call, store }: RelationInit<'buffering'>): Promise<Stream> {
  const execution = request.execution_id
    ? joinExecution(store, request.execution_id)
    : startExecution(store, { id: newSealingId(), isShared: true });
  const output = new OutputTable(bound, columns, request.projection_ids);
  const setUp = async (): Promise<void> => {
    const stored: StoredCall = { bindCall: request.bind_call, projection: request.projection_ids };
    await execution.internal.put(CALL, seal(execution.id, stored));
    const ctx = relationContext({ bound, call, output, execution });
    await attributed(`${bound.name} (onInit)`, () => bound.spec.onInit?.(ctx));
    await execution.flush();
    await execution.close();
  };
  if (execution.isPrimary) await execution.setUp(setUp);
  return {
    header: { execution_id: execution.id, max_workers: 1 },
    schema: output.schema,
    mode: 'exchange',
    answer: answerNothing,
  };
}

/** A closure would hold the request, and a server keeps a stream for minutes if DuckDB does not cancel it. */
function answerNothing(): null {
  return null;
}

function spooledInput({ bound, execution, input }: Pick<Sink, 'bound' | 'execution' | 'input'>): AsyncIterable<Batch> {
  return {
    async *[Symbol.asyncIterator]() {
      if (bound.spec.process) throw new Error('ctx.input is kept only for a function without process');
      for await (const bytes of new Spool(execution).read()) {
        const wire = bound.trimTable(decodeStream(bytes));
        if (wire) yield input.batch(wire);
      }
    },
  };
}

function sourceStream({ bound, columns, request, call, store }: RelationInit<'buffering'>): Stream {
  const { name, spec } = bound;
  if (!request.execution_id) throw new Error(`${name} cannot finalize without an execution id`);
  const execution = joinExecution(store, request.execution_id);
  const input = new InputTable(name, bound.table ?? []);
  const output = new OutputTable(bound, columns, request.projection_ids);

  const ctx = relationContext(
    { bound, call, output, execution, input },
    { finalizeId: String(request.finalize_state_id ?? ''), input: spooledInput({ bound, execution, input }) },
  );
  const producer = new Producer(output, { callback: 'finalize', start: () => spec.finalize(ctx as never) });
  return producerStream(producer, { output, execution, end: () => execution.close() });
}
