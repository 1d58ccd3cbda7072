import type { WireBatch } from '../../protocol/ipc/array-data.js';
import type { Stream } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import { decodeState } from '../state/codec.js';
import { OutputTable } from './batches/output-table.js';
import { executionOf } from './execution/execution.js';
import { Producer } from './relation/producer.js';
import { BATCH_INDEX, producerStream, type RelationInit, relationContext } from './relation/relation.js';
import { listWork, type Work } from './relation/work.js';

export async function tableStream({ bound, columns, request, call, store }: RelationInit<'table'>): Promise<Stream> {
  const { name, spec, args } = bound;
  const tokens = request.split_tokens;
  // An empty token stands for the whole scan.
  const planned = tokens?.[0]?.length ? await import('./relation/split-plan.js') : undefined;
  const isQueued = Boolean(spec.splits) && !planned;
  const execution = executionOf(store, request.execution_id, isQueued);
  const output = new OutputTable(bound, columns, request.projection_ids);
  const parts = { bound, call, output, execution };

  // Only the primary has work of its own, so a stray secondary cannot repeat the rows.
  let ownWork: Work[] = [];
  async function plan(): Promise<number> {
    const work = planned ? planned.redeem(bound, tokens ?? []) : await listWork(parts);
    if (!isQueued) {
      ownWork = work;
      return 1;
    }
    await attributed(`${name} (splits)`, () => execution.internal.enqueue(work));
    return Math.max(1, Math.min(work.length, spec.maxStreams ?? Infinity));
  }

  async function claim(): Promise<Producer | undefined> {
    const work = isQueued ? ((await execution.internal.dequeue()) as Work | undefined) : ownWork.shift();
    if (!work) return undefined;
    const ctx = relationContext(parts, { split: work.split && decodeState(work.split), ...planned?.WITHOUT_STORAGE });
    return new Producer(output, {
      callback: spec.rows ? 'rows' : 'batches',
      yieldsColumns: !spec.rows,
      metadata: bound.definition.traits.supports_batch_index ? new Map([[BATCH_INDEX, String(work.index)]]) : undefined,
      start: () => (spec.rows ? spec.rows(args, ctx) : spec.batches?.(args, ctx)),
    });
  }

  const streamCount = execution.isPrimary ? await execution.setUp(plan) : 1;
  let current: Producer | undefined;
  const producer = {
    async next(): Promise<WireBatch | null> {
      let batch = await current?.next();
      while (!batch) {
        call.throwIfAborted();
        current = await claim();
        if (!current) return null;
        batch = await current.next();
      }
      return batch;
    },
    close: async (): Promise<void> => current?.close(),
  };
  return producerStream(producer, {
    ...parts,
    streamCount,
    end: () => execution.end(),
  });
}
