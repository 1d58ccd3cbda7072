// On the window path a partition comes once, and then each of its rows is a call to any process. The calls only read,
// so one that is sent twice does no harm.
import { bitAt } from '../../../protocol/ipc/bytes.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import type { RequestOf } from '../../../protocol/service.js';
import { type Store, stateGone } from '../../state/store.js';
import { inputReader } from './constants.js';
import { type AddRows, updater } from './fold.js';
import { type EvaluateFrame, frameEvaluator } from './frames.js';
import type { States } from './states.js';

/** Only one process hears that a partition is finished, so the others forget it by these limits. */
const MAX_PARTITIONS = 16;
const UNUSED_MS = 5_000;

/** The window partitions of one execution. */
export class Windows {
  private readonly loaded = new Map<number, EvaluateFrame>();
  private readonly expiry = setTimeout(() => this.loaded.clear(), UNUSED_MS).unref();
  private readonly addRows: AddRows;

  constructor(
    private readonly store: Store,
    private readonly executionId: string,
    private readonly states: States,
  ) {
    this.addRows = updater(states);
  }

  async add({
    partition_id,
    row_count,
    partition_batch,
    filter_mask,
  }: RequestOf<'aggregate_window_init'>): Promise<void> {
    const lists = await this.store.create(this.nameOf(partition_id), row_count);
    try {
      await lists.put('rows', partition_batch);
      await lists.put('mask', filter_mask);
    } finally {
      await lists.close();
    }
  }

  async evaluator(partitionId: number): Promise<EvaluateFrame> {
    const evaluate = this.loaded.get(partitionId) ?? (await this.load(partitionId));
    this.expiry.refresh();
    return evaluate;
  }

  async remove(partitionId: number): Promise<void> {
    this.loaded.delete(partitionId);
    await this.store.remove(this.nameOf(partitionId));
  }

  private nameOf(partitionId: number): string {
    return `${this.executionId}-${partitionId}`;
  }

  private async load(partitionId: number): Promise<EvaluateFrame> {
    const lists = await this.store.open(this.nameOf(partitionId));
    const [[rows] = [], [mask] = []] = await lists.read(['rows', 'mask']).finally(() => lists.close());
    if (!rows || !mask) throw stateGone();

    const { schema, columns } = decodeStream(rows.value);
    const evaluate = frameEvaluator(this.states, this.addRows, {
      vectors: inputReader(this.states.bound, schema.fields)(columns),
      rowCount: lists.origin,
      isIncluded: (row) => mask.value.length === 0 || bitAt(mask.value, row) === 1,
    });
    for (const oldest of [...this.loaded.keys()].slice(0, 1 - MAX_PARTITIONS)) this.loaded.delete(oldest);
    this.loaded.set(partitionId, evaluate);
    return evaluate;
  }
}
