// On the window path a partition comes once, and then each of its rows is a call to any process. The calls only read,
// so they need no owner, and one that is sent twice does no harm.
import { LRUCache } from 'lru-cache';
import type { Call } from '../../../protocol/call.js';
import { bitAt } from '../../../protocol/ipc/bytes.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import type { RequestOf } from '../../../protocol/service.js';
import { attributed } from '../../errors.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { storeNameOf } from '../../state/execution-id.js';
import { type LocalStore, stateGone } from '../../state/store.js';
import type { Aggregation } from './aggregation.js';
import { type EvaluateFrame, frameEvaluator } from './frames.js';

/** Only one process hears that a partition is finished, so the others forget it by these limits. */
const KEPT = { max: 16, ttl: 5000, ttlAutopurge: true, updateAgeOnGet: true };
/** A window is worth a hint from this many rows in a partition, or this many partitions. */
const HINT_AT = { rows: 1000, partitions: 100 };

type PartitionRequest = RequestOf<'aggregate_window_destructor'>;

interface Partition {
  readonly aggregation: Aggregation;
  readonly evaluate: EvaluateFrame;
}

/** The partitions of every window that DuckDB computes row by row. */
export class Windows {
  private readonly loaded = new LRUCache<string, Partition>(KEPT);

  constructor(
    private readonly store: LocalStore,
    private readonly bind: (executionId: Buffer, call: Call) => Promise<Aggregation>,
  ) {}

  async add(request: RequestOf<'aggregate_window_init'>, call: Call): Promise<void> {
    const { execution_id, partition_id, row_count, partition_batch, filter_mask } = request;
    const aggregation = await this.bind(execution_id, call);
    if (row_count >= HINT_AT.rows || partition_id >= HINT_AT.partitions) aggregation.hint(advice(aggregation), call);
    await attributed(aggregation.name, async () => {
      const lists = await this.store.create(nameOf(request));
      try {
        await lists.put('rows', partition_batch);
        await lists.put('filter', encodeState([row_count, filter_mask]));
      } finally {
        await lists.close();
      }
    });
  }

  async frame(request: RequestOf<'aggregate_window'>, call: Call): Promise<Uint8Array> {
    const { aggregation, evaluate } = this.loaded.get(nameOf(request)) ?? (await this.load(request, call));
    const frame = request.frame_starts.map((start, index) => [start, request.frame_ends[index] ?? -1] as const);
    aggregation.currentCall = call;
    return aggregation.results(1, (emit) => emit(evaluate(frame)));
  }

  async remove(request: PartitionRequest): Promise<void> {
    this.loaded.delete(nameOf(request));
    await this.store.remove(nameOf(request));
  }

  private async load(request: PartitionRequest, call: Call): Promise<Partition> {
    const aggregation = await this.bind(request.execution_id, call);
    const evaluate = await attributed(aggregation.name, async () => {
      const lists = await this.store.open(nameOf(request));
      const [[rows] = [], [filter] = []] = await lists.read(['rows', 'filter']).finally(() => lists.close());
      if (!rows || !filter) throw stateGone();

      const [rowCount, mask] = decodeState(filter.value) as [number, Uint8Array];
      const { schema, columns } = decodeStream(rows.value);
      const { vectors, constants } = aggregation.read(schema.fields, columns);
      const isIncluded = (row: number): boolean => mask.length === 0 || bitAt(mask, row) === 1;
      return frameEvaluator(await aggregation.foldWith(constants, call), { vectors, rowCount, isIncluded });
    });
    const partition = { aggregation, evaluate };
    this.loaded.set(nameOf(request), partition);
    return partition;
  }
}

function nameOf({ execution_id, partition_id }: PartitionRequest): string {
  return `${storeNameOf(execution_id)}-window-${partition_id}`;
}

function advice({ name, bound: { spec } }: Aggregation): string {
  const running = spec.streaming ? 'keep to a window that can stream' : 'give the aggregate streaming: true';
  return (
    `DuckDB is making a call for each row of ${name}(…) OVER (…). For a running window, ${running}. ` +
    'For a short frame, call a scalar function on list(…) OVER (…) instead'
  );
}
