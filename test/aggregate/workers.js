// Several workers in this process, which stand for DuckDB's pool, and the calls that DuckDB would make to them.
import {
  Field,
  Float64,
  Int64,
  RecordBatch,
  Schema,
  Table,
  tableFromIPC,
  tableToIPC,
  vectorFromArray,
} from 'apache-arrow';
import { createWorker } from '#lib/worker';
import { Call } from '#protocol/call';
import { temporaryDirectory } from '../support/files.js';

export const bigints = (values) => vectorFromArray(values.map(BigInt), new Int64());

export function batch(columns) {
  const data = Object.fromEntries(Object.entries(columns).map(([name, vector]) => [name, vector.data[0]]));
  return Buffer.from(tableToIPC(new Table(new RecordBatch(data)), 'stream'));
}

/**
 * Binds an aggregate whose arguments are all DOUBLE, and gives the `root` of its state directory and `count` workers.
 * In a worker's `update`, each row has the same `values`.
 */
export async function bindInWorkers(t, definition, count, root = temporaryDirectory()) {
  const code = { version: 1, modules: [{ path: 'functions.ts', exports: { f: definition } }] };
  const services = Array.from({ length: count }, () => createWorker({ code: async () => code, store: root }));
  t.teardown(() => Promise.all(services.map((service) => service.shutdown())));

  const fields = Object.keys(definition.spec.args).map((name) => new Field(name, new Float64(), true));
  const input_schema = Buffer.from(tableToIPC(new Table(new Schema(fields)), 'stream'));
  const site = { function_name: 'f', arguments: Buffer.alloc(0), input_schema };
  const { execution_id } = await services[0].handlers.aggregate_bind(site, new Call());
  return { root, workers: services.map((service) => callsTo(service, execution_id)) };
}

function callsTo(service, execution_id) {
  const logs = [];
  async function send(method, request, { isReplyLost = false } = {}) {
    const call = new Call();
    try {
      return await service.handlers[method]({ execution_id, ...request }, call);
    } catch (error) {
      throw new Error(service.describeError(error));
    } finally {
      logs.push(...call.takeLogs().map(({ message }) => message));
      if (!isReplyLost) call.markReplied();
    }
  }
  return {
    logs,
    update(groups, values, { idsLast = false, ...options } = {}) {
      const column = (value) => vectorFromArray(Array(groups.length).fill(value), new Float64());
      const columns = Object.fromEntries([values].flat().map((value, index) => [`col_${index}`, column(value)]));
      const groupIds = { __vgi_group_id: bigints(groups) };
      const input_batch = batch(idsLast ? { ...columns, ...groupIds } : { ...groupIds, ...columns });
      return send('aggregate_update', { input_batch }, options);
    },
    combine: (sources, targets) =>
      send('aggregate_combine', {
        merge_batch: batch({ source_group_id: bigints(sources), target_group_id: bigints(targets) }),
      }),
    async finalize(groups) {
      const { result_batch } = await send('aggregate_finalize', {
        group_ids_batch: batch({ group_id: bigints(groups) }),
      });
      return [...tableFromIPC(result_batch).getChildAt(0)];
    },
    destruct: () => send('aggregate_destructor', {}),
    /** As when DuckDB gives the process a scan. */
    release: () => service.beforeCall('init'),
    exit: () => service.shutdown(),
  };
}
