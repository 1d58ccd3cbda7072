import type { Call } from '../../../protocol/call.js';
import { Schema } from '../../../protocol/ipc/arrow.js';
import { decodeSchemaBlob, encodeSchema } from '../../../protocol/ipc/schema.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import type { AGGREGATE_METHODS } from '../../../protocol/messages/aggregates.js';
import type { Handlers, RequestOf } from '../../../protocol/service.js';
import type { Registry } from '../../catalog/registry.js';
import { attribute, attributed } from '../../errors.js';
import { fromField } from '../../types/arrow.js';
import { bindCall, bindConstants, resultType } from '../binding/bind.js';
import type { CallSite } from '../binding/call-site.js';
import { storeNameOf } from '../execution/execution-id.js';
import type { Runtime } from '../runtime.js';
import { resultSchema } from '../scalar/scalar.js';
import { loadBind, saveBind } from './bind-record.js';
import { agreeOnConstants } from './constants.js';
import { AggregateExecution, emptyResults, type KeyCounts, type Plan } from './execution.js';
import { streamingRefusal } from './key-order.js';
import { Siblings } from './siblings.js';
import type { BoundAggregate } from './states.js';

/** Executions that are not in use are closed past this number. Any can be opened again from the store. */
const MAX_EXECUTIONS = 32;

/** All that another process needs to plan the call again. */
interface BindRecord {
  readonly site: CallSite;
  readonly keys: KeyCounts | undefined;
  readonly codeVersion: number;
  readonly returns: string;
}

interface ExecutionRequest {
  readonly execution_id: Uint8Array;
  readonly input_batch?: Uint8Array;
  readonly partition_batch?: Uint8Array;
  readonly partition_id?: number;
  readonly group_ids_batch?: Uint8Array;
}

/** Serves the calls of aggregates, each of which may be this process's first for its execution. */
export class AggregateExecutor {
  private readonly executions = new Map<string, AggregateExecution>();
  /** Set while the last call served was a streaming session's opening. */
  private opening: Siblings | undefined;

  constructor(private readonly runtime: Runtime) {}

  readonly handlers: Handlers<keyof typeof AGGREGATE_METHODS> = {
    aggregate_bind: async (site, call) => {
      this.opening = undefined;
      const { plan, executionId } = await this.start(site, undefined, call);
      return { output_schema: encodeSchema(resultSchema(plan.returns)), execution_id: executionId };
    },
    aggregate_update: this.command((execution, { input_batch }, call) => execution.update(input_batch, call)),
    aggregate_combine: this.command((execution, { merge_batch }, call) => execution.combine(merge_batch, call)),
    aggregate_finalize: this.query((execution, { group_ids_batch }, call) => execution.finalize(group_ids_batch, call)),
    aggregate_destructor: this.command((execution, _, call) => execution.writer.destruct(call)),

    aggregate_window_init: this.command((execution, request) => execution.windows.add(request)),
    aggregate_window: this.query((execution, request, call) => execution.frame(request, call)),
    aggregate_window_destructor: this.command((execution, { partition_id }) => execution.windows.remove(partition_id)),

    aggregate_streaming_open: async (request, call) => ({
      execution_id: await attributed(request.function_name, () => this.openStream(request, call)),
    }),
    aggregate_streaming_chunk: this.query((execution, { input_batch }, call) => execution.chunk(input_batch, call)),
    aggregate_streaming_close: this.command((execution, _, call) => execution.session.close(call)),
  };

  /** Stores what is in memory, so that other work can neither keep a reader waiting nor die with it. */
  async stepAside(): Promise<void> {
    await Promise.all(Array.from(this.executions.values(), ({ writer }) => writer.isBusy && writer.stepAside()));
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.executions.values(), ({ writer }) => writer.close()));
  }

  private command<Request extends ExecutionRequest>(
    serve: (execution: AggregateExecution, request: Request, call: Call) => Promise<void>,
  ): (request: Request, call: Call) => Promise<Record<never, never>> {
    return (request, call) => this.inExecution(request, call, serve, async () => {}).then(() => ({}));
  }

  private query<Request extends ExecutionRequest>(
    serve: (execution: AggregateExecution, request: Request, call: Call) => Promise<Uint8Array>,
  ): (request: Request, call: Call) => Promise<{ result_batch: Uint8Array }> {
    return (request, call) =>
      this.inExecution(request, call, serve, (plan) => emptyResults(plan, request.group_ids_batch as Uint8Array)).then(
        (result_batch) => ({ result_batch }),
      );
  }

  private async inExecution<Request extends ExecutionRequest, Result>(
    request: Request,
    call: Call,
    serve: (execution: AggregateExecution, request: Request, call: Call) => Promise<Result>,
    withoutRows: (plan: Plan) => Promise<Result>,
  ): Promise<Result> {
    this.opening = undefined;
    const execution = this.executions.get(keyOf(request.execution_id)) ?? (await this.resume(request, call));
    if (!(execution instanceof AggregateExecution)) return withoutRows(execution);
    try {
      return await serve(execution, request, call);
    } catch (error) {
      throw attribute(error, execution.plan.bound.name);
    }
  }

  private async start(
    site: CallSite,
    keys: KeyCounts | undefined,
    call: Call,
  ): Promise<{ plan: Plan; executionId: Uint8Array }> {
    const registry = await this.runtime.registry();
    const plan = await planCall(registry, site, keys, call);
    const record: BindRecord = { site, keys, codeVersion: registry.version, returns: String(plan.returns) };
    return {
      plan,
      executionId: await saveBind(await this.runtime.store(), record, { isSecret: Boolean(site.secrets?.length) }),
    };
  }

  private async openStream(request: RequestOf<'aggregate_streaming_open'>, call: Call): Promise<Uint8Array> {
    const { function_name, schema_path, attach_opaque_data, partition_key_count, order_key_count } = request;
    if (order_key_count === 0) {
      throw streamingRefusal('it has no ORDER BY, and the extension does not say what the frame is');
    }
    const keys = { partition: partition_key_count, order: order_key_count };
    const siblings = this.opening ?? new Siblings();
    const { fields } = decodeSchemaBlob(request.input_schema);
    const input_schema = encodeSchema(new Schema(fields.slice(partition_key_count + order_key_count)));
    const unsent = { arguments: Buffer.alloc(0), argument_names: null, settings: null, secrets: null };
    const site = { function_name, schema_path, attach_opaque_data, input_schema, ...unsent };
    const { plan, executionId } = await this.start(site, keys, call);

    // DuckDB reads our bytes as the type that it planned with.
    const spell = (schema: Schema): string => String(schema.fields.map(fromField));
    if (spell(decodeSchemaBlob(request.output_schema)) !== spell(resultSchema(plan.returns))) {
      throw streamingRefusal('its result type is not the one that was planned');
    }
    ((await this.resume({ execution_id: executionId }, call)) as AggregateExecution).siblings = siblings;
    this.opening = siblings;
    return executionId;
  }

  /** Gives just the plan while the constants are still to come with the first row, since every group is then empty. */
  private async resume(request: ExecutionRequest, call: Call): Promise<AggregateExecution | Plan> {
    const { execution_id: executionId } = request;
    const key = keyOf(executionId);
    const store = await this.runtime.store();
    const name = storeNameOf(executionId);
    const roster = await store.openRoster(name);
    let kept: AggregateExecution | undefined;
    try {
      const { site, keys, codeVersion, returns } = loadBind(roster, executionId) as BindRecord;
      const registry = await this.runtime.registry();
      let plan = registry.version === codeVersion ? await planCall(registry, site, keys, call) : undefined;
      // States made by two versions of a function must never meet.
      if (String(plan?.returns) !== returns || !plan) {
        throw new Error(`${site.function_name} has changed since the query was planned: plan it again`);
      }
      const { bound } = plan;
      if (bound.sentInputs) {
        const batch = request.input_batch ?? request.partition_batch;
        // A window with DISTINCT sends updates of no rows.
        const rows = batch && decodeStream(batch).rowCount > 0 ? batch : undefined;
        // Whoever takes a group's rows signs the roster before it answers.
        const hasBegun = (await roster.others()).length > 0;
        if (!rows && request.partition_id === undefined && !hasBegun) return plan;
        const complete = await attributed(bound.name, async () =>
          bindConstants(bound, await agreeOnConstants(store, executionId, bound, { batch: rows, hasBegun }), call),
        );
        plan = { ...plan, bound: complete as BoundAggregate };
      }
      await this.makeRoom();
      // On a shared socket, another call may have got here first.
      const existing = this.executions.get(key);
      if (existing) return existing;
      kept = new AggregateExecution(store, name, roster, plan, call);
      this.executions.set(key, kept);
      return kept;
    } finally {
      if (!kept) await roster.close();
    }
  }

  private async makeRoom(): Promise<void> {
    for (const [key, { writer }] of this.executions) {
      if (this.executions.size < MAX_EXECUTIONS) return;
      if (writer.isBusy) continue;
      this.executions.delete(key);
      await writer.close();
    }
  }
}

function keyOf(executionId: Uint8Array): string {
  return Buffer.from(executionId).toString('latin1');
}

async function planCall(registry: Registry, site: CallSite, keys: KeyCounts | undefined, call: Call): Promise<Plan> {
  const bound = (await bindCall(registry, site, 'AGGREGATE', call)) as BoundAggregate;
  // In a window, DuckDB would send such a call no rows at all.
  if (bound.inputs.length === 0 && !bound.definition.traits.supports_window) {
    throw new Error(`${bound.name} requires at least 1 value`);
  }
  return { bound, returns: await resultType(bound, call), keys };
}
