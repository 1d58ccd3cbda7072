import type { Call } from '../../../protocol/call.js';
import { Schema } from '../../../protocol/ipc/arrow.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { decodeSchemaBlob, encodeSchema } from '../../../protocol/ipc/schema.js';
import type { AGGREGATE_METHODS } from '../../../protocol/messages/aggregates.js';
import type { Handlers, RequestOf } from '../../../protocol/service.js';
import { attributed } from '../../errors.js';
import type { LocalStore } from '../../state/store.js';
import { fromField } from '../../types/arrow.js';
import type { Runtime } from '../runtime.js';
import { Aggregation } from './aggregation.js';
import { requireIssued } from './bind-record.js';
import { AggregateExecution, type ExecutionOptions } from './execution.js';
import { GroupCalls } from './group-calls.js';
import { Groups } from './groups.js';
import type { Holdings } from './owner.js';
import { SESSION_IDS, StreamingSession } from './streaming.js';
import { SameWindowCheck, streamingRefusal } from './window-keys.js';
import type { Windows } from './windows.js';

const DONE = {};

const twoPhase = (): Promise<typeof import('./two-phase.js')> => import('./two-phase.js');

/** Serves the calls of aggregates, each of which may be this process's first for its execution. */
export class AggregateExecutor {
  /** The executions in which this process has a part, by id. */
  private readonly grouped = new Map<string, GroupCalls>();
  private readonly streamed = new Map<string, AggregateExecution<StreamingSession>>();
  private loadingWindows: Promise<Windows> | undefined;
  /** Set from a streaming session's opening until a call of another kind. */
  private sameWindow: SameWindowCheck | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly store: LocalStore,
  ) {}

  readonly handlers: Handlers<keyof typeof AGGREGATE_METHODS> = {
    aggregate_bind: async (site, call) => {
      this.sameWindow = undefined;
      const registry = await this.runtime.registry(site);
      const { resultSchema, executionId } = await Aggregation.start(this.store, registry, { site }, call);
      return { output_schema: encodeSchema(resultSchema), execution_id: executionId };
    },
    aggregate_update: ({ execution_id, input_batch }, call) =>
      this.groupCalls(execution_id).update(input_batch, call).then(done),
    aggregate_combine: ({ execution_id, merge_batch }, call) =>
      this.groupCalls(execution_id).combine(merge_batch, call).then(done),
    aggregate_finalize: async ({ execution_id, group_ids_batch }, call) => ({
      result_batch: await this.groupCalls(execution_id).finalize(group_ids_batch, call),
    }),
    aggregate_destructor: ({ execution_id }, call) => this.groupCalls(execution_id).execution.destruct(call).then(done),

    aggregate_states_take: async ({ execution_id, group_ids_batch }, call) => ({
      result_batch: await (await twoPhase()).takeStates(this.groupCalls(execution_id).execution, group_ids_batch, call),
    }),
    aggregate_states_merge: async ({ execution_id, input_batch }, call) =>
      (await twoPhase()).mergeStates(this.groupCalls(execution_id).execution, input_batch, call).then(done),

    aggregate_window_init: async (request, call) => (await this.windows()).add(request, call).then(done),
    aggregate_window: async (request, call) => ({ result_batch: await (await this.windows()).frame(request, call) }),
    aggregate_window_destructor: async (request) => (await this.windows()).remove(request).then(done),

    aggregate_streaming_open: async (request, call) => ({
      execution_id: await attributed(request.function_name, () => this.openSession(request, call)),
    }),
    aggregate_streaming_chunk: async ({ execution_id, input_batch }, call) => {
      this.sameWindow = undefined;
      const request = { task: { kind: 'chunk' }, ...SESSION_IDS, body: input_batch } as const;
      const { body = NO_BYTES } = await this.session(execution_id).request(request, call);
      return { result_batch: body };
    },
    aggregate_streaming_close: async ({ execution_id }, call) => {
      this.sameWindow = undefined;
      await this.session(execution_id).request({ task: { kind: 'close' }, ...SESSION_IDS }, call);
      return this.session(execution_id).destruct(call).then(done);
    },
  };

  /** Stops being the owner of anything, so that other work can neither keep peers waiting nor take the states with it. */
  async release(): Promise<void> {
    await Promise.all(this.executions.map((execution) => execution.release()));
  }

  async close(): Promise<void> {
    await Promise.all(this.executions.map((execution) => execution.close()));
  }

  private get executions(): AggregateExecution<Groups | StreamingSession>[] {
    return [...Array.from(this.grouped.values(), ({ execution }) => execution), ...this.streamed.values()];
  }

  private groupCalls(executionId: Buffer): GroupCalls {
    const key = keyOf(executionId);
    let calls = this.grouped.get(key);
    if (!calls) {
      const newGroups: ExecutionOptions<Groups>['newHoldings'] = (aggregation, host) => new Groups(aggregation, host);
      calls = new GroupCalls(this.newExecution(executionId, newGroups, () => this.grouped.delete(key)));
      this.grouped.set(key, calls);
    }
    return calls;
  }

  private session(executionId: Buffer, sameWindow?: SameWindowCheck): AggregateExecution<StreamingSession> {
    const key = keyOf(executionId);
    const execution =
      this.streamed.get(key) ??
      this.newExecution(
        executionId,
        (aggregation, host) => new StreamingSession(aggregation, host, sameWindow),
        () => this.streamed.delete(key),
      );
    this.streamed.set(key, execution);
    return execution;
  }

  private newExecution<Held extends Holdings>(
    givenId: Buffer,
    newHoldings: ExecutionOptions<Held>['newHoldings'],
    onUnused: () => void,
  ): AggregateExecution<Held> {
    requireIssued(givenId);
    // The id is a view of the request, which may be large.
    const executionId = Buffer.from(givenId);
    const bind = (call: Call): Promise<Aggregation> => this.bindAgain(executionId, call);
    return new AggregateExecution({ store: this.store, executionId, bind, newHoldings, onUnused });
  }

  private bindAgain(executionId: Buffer, call: Call): Promise<Aggregation> {
    return Aggregation.resume(this.store, this.runtime, executionId, call);
  }

  private windows(): Promise<Windows> {
    this.loadingWindows ??= import('./windows.js').then(
      (loaded) => new loaded.Windows(this.store, (executionId, call) => this.bindAgain(executionId, call)),
    );
    return this.loadingWindows;
  }

  private async openSession(request: RequestOf<'aggregate_streaming_open'>, call: Call): Promise<Uint8Array> {
    const { function_name, schema_path, attach_opaque_data, partition_key_count, order_key_count } = request;
    if (order_key_count === 0) {
      throw streamingRefusal('it has no ORDER BY, and the extension does not say what the frame is');
    }
    const keys = { partition: partition_key_count, order: order_key_count };
    const { fields } = decodeSchemaBlob(request.input_schema);
    const input_schema = encodeSchema(new Schema(fields.slice(partition_key_count + order_key_count)));
    const unsent = { arguments: Buffer.alloc(0), argument_names: null, settings: null, secrets: null };
    const site = { function_name, schema_path, attach_opaque_data, input_schema, ...unsent };
    const registry = await this.runtime.registry(site);
    const { executionId, resultSchema } = await Aggregation.start(this.store, registry, { site, keys }, call);

    // DuckDB reads our bytes as the type that it planned with.
    const spell = (schema: Schema): string => String(schema.fields.map(fromField));
    if (spell(decodeSchemaBlob(request.output_schema)) !== spell(resultSchema)) {
      throw streamingRefusal('its result type is not the one that was planned');
    }
    // As their owner, this process will see the first chunk of each session that the SELECT opens.
    this.sameWindow ??= new SameWindowCheck();
    const nothing = async (): Promise<void> => {};
    await this.session(executionId, this.sameWindow).serve(call, SESSION_IDS, nothing, nothing);
    return executionId;
  }
}

function done(): typeof DONE {
  return DONE;
}

/** An id holds a whole bind, and repeated requests share one object for it. */
const keys = new WeakMap<Buffer, string>();

function keyOf(executionId: Buffer): string {
  let key = keys.get(executionId);
  if (key === undefined) {
    key = executionId.toString('latin1');
    keys.set(executionId, key);
  }
  return key;
}
