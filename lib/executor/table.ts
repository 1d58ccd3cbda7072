import type { Stream } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import type { TableSpec } from '../functions/table.js';
import { createContext } from './context.js';
import { Execution } from './execution.js';
import { OutputTable } from './output-table.js';
import { Producer } from './producer.js';
import type { Opening } from './relation.js';
import { drain } from './yields.js';

/** One piece of a scan. A function without `splits` has just one. */
interface Work {
  readonly index: number;
  readonly split?: unknown;
}

export async function tableStream({ bound, columns, request, call, store }: Opening<TableSpec>): Promise<Stream> {
  const { name, spec, args } = bound;
  const execution = new Execution(store, request.execution_id, Boolean(spec.splits));
  const output = new OutputTable(name, columns, request.projection_ids);
  const context = <Extra>(extra: Extra): never =>
    createContext(bound, call, { ...output.context, ...execution.context, ...extra }) as never;
  const end = (): Promise<void> => execution.end(spec.splits ? 'possible' : 'none');

  async function plan(): Promise<number> {
    await attributed(`${name} (onInit)`, () => spec.onInit?.(context({})));
    if (!spec.splits) return 1;
    const work: Work[] = [];
    await attributed(`${name} (splits)`, async () => {
      await drain(spec.splits?.(args as never, context({})), (split) => work.push({ index: work.length, split }));
      await execution.share();
      await execution.internal.enqueue(work);
    });
    return Math.max(1, Math.min(work.length, spec.maxStreams ?? Infinity));
  }

  // Without splits only the primary has work, so a stray secondary cannot repeat the rows.
  const unshared: Work[] = execution.isPrimary ? [{ index: 0 }] : [];
  async function claim(): Promise<Producer | undefined> {
    const work = spec.splits ? ((await execution.internal.dequeue()) as Work | undefined) : unshared.pop();
    if (!work) return undefined;
    const ctx = context({ split: work.split });
    return new Producer(output, {
      callback: spec.rows ? 'rows' : 'batches',
      yieldsColumns: !spec.rows,
      metadata: spec.batchIndex ? new Map([['vgi_batch_index', String(work.index)]]) : undefined,
      start: () => (spec.rows ? spec.rows(args as never, ctx) : spec.batches?.(args as never, ctx)),
    });
  }

  const streamCount = execution.isPrimary ? await execution.endOnFailure(plan()) : 1;
  let producer: Producer | undefined;
  return {
    header: { execution_id: execution.id, max_workers: streamCount },
    schema: output.schema,
    mode: 'producer',
    async answer() {
      let batch = (await producer?.next()) ?? null;
      while (!batch && !call.isAborted) {
        producer = await claim();
        if (!producer) break;
        batch = await producer.next();
      }
      await execution.saveCounts();
      return batch;
    },
    close: () => (producer?.close() ?? Promise.resolve()).finally(end),
  };
}
