import type { WireBatch } from '../../protocol/ipc/array-data.js';
import type { Stream } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import { decodeState, encodeState } from '../state/codec.js';
import { OutputTable } from './batches/output-table.js';
import { drain } from './batches/yields.js';
import { executionOf } from './execution/execution.js';
import { Producer } from './relation/producer.js';
import { producerStream, type RelationInit, relationContext } from './relation/relation.js';

/** One piece of a scan. A function without `splits` has just one. */
interface Work {
  readonly index: number;
  /** Encoded as soon as it is yielded, in case the author reuses the object. */
  readonly split?: Uint8Array;
}

export async function tableStream({ bound, columns, request, call, store }: RelationInit<'table'>): Promise<Stream> {
  const { name, spec, args } = bound;
  const execution = executionOf(store, request.execution_id, Boolean(spec.splits));
  const output = new OutputTable(bound, columns, request.projection_ids);
  const parts = { bound, call, output, execution };

  async function plan(): Promise<number> {
    await attributed(`${name} (onInit)`, () => spec.onInit?.(relationContext(parts)));
    if (!spec.splits) return 1;
    const work: Work[] = [];
    await attributed(`${name} (splits)`, async () => {
      await drain(spec.splits?.(args, relationContext(parts)), (split) =>
        work.push({ index: work.length, split: encodeState(split) }),
      );
      await execution.internal.enqueue(work);
    });
    return Math.max(1, Math.min(work.length, spec.maxStreams ?? Infinity));
  }

  // Without splits only the primary has work, so a stray secondary cannot repeat the rows.
  const unshared: Work[] = execution.isPrimary ? [{ index: 0 }] : [];
  async function claim(): Promise<Producer | undefined> {
    const work = spec.splits ? ((await execution.internal.dequeue()) as Work | undefined) : unshared.pop();
    if (!work) return undefined;
    const ctx = relationContext(parts, { split: work.split && decodeState(work.split) });
    return new Producer(output, {
      callback: spec.rows ? 'rows' : 'batches',
      yieldsColumns: !spec.rows,
      metadata: spec.batchIndex ? new Map([['vgi_batch_index', String(work.index)]]) : undefined,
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
