import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import type { Aggregation } from './aggregation.js';
import type { AggregateExecution } from './execution.js';
import { type GroupedRows, type GroupIds, readGroupedRows, readGroupIds, readGroupPairs } from './group-ids.js';
import { GroupTable } from './group-table.js';
import type { Groups, Taken } from './groups.js';
import { MemoryGauge, Pacer, Portion } from './pacing.js';
import { Segment, writeSegment } from './segment.js';

/** The first partials are slow to write, because that code is not yet compiled. */
const WARM_UP_MS = 30;

/** A hint is due once a process has had this many finalizes of one group in a row, and the execution this many ids. */
const HINT_AT = { calls: 50, ids: 500 };

/** It is counted for the whole process, because a change of owner ends a process's part in an execution. */
let singleGroupCalls = 0;

/** DuckDB's updates, combines and finalizes for one execution, in the process that receives them. */
export class GroupCalls {
  /** The owner's time that folding here has saved, less what the partials cost. This process folds while it is ahead. */
  private savedMs = WARM_UP_MS;
  private foldPacer: Pacer | undefined;
  private finishPacer: Pacer | undefined;
  private hasHinted = false;
  private readonly portion = new Portion();

  constructor(readonly execution: AggregateExecution<Groups>) {}

  async update(batch: Uint8Array, call: Call): Promise<void> {
    const rows = readGroupedRows(batch);
    const { ids, lowest, highest } = rows;
    // A window with DISTINCT sends updates of no rows.
    if (ids.length === 0) return;
    const forward = async (): Promise<void> => {
      for (let row = 0; row < ids.length; ) {
        const task = { kind: 'update', firstRow: row, mayReturn: this.savedMs > 0 } as const;
        row = (await this.execution.ask({ task, lowest, highest, body: batch }, call)).count;
        if (row < ids.length) row = await this.foldHere(rows, row, call);
      }
    };
    await this.execution.serve<unknown>(call, rows, (groups) => groups.update(rows, call), forward);
  }

  async combine(batch: Uint8Array, call: Call): Promise<void> {
    const pairs = readGroupPairs(batch);
    const { lowest, highest } = pairs;
    const forward = (): Promise<unknown> =>
      this.execution.ask({ task: { kind: 'combine' }, lowest, highest, body: batch }, call);
    await this.execution.serve(call, pairs, (groups) => groups.combine(pairs, call), forward);
  }

  finalize(batch: Uint8Array, call: Call): Promise<Uint8Array> {
    const named = readGroupIds(batch);
    singleGroupCalls = named.ids.length === 1 ? singleGroupCalls + 1 : 0;
    return this.execution.serve(
      call,
      named,
      (groups) => this.finish(groups.aggregation, named, call, (from) => groups.take(named.ids.subarray(from), call)),
      async () => {
        const aggregation = await this.execution.aggregation(call);
        return this.finish(aggregation, named, call, (from) => this.takeFromOwner(aggregation, named, from, call));
      },
    );
  }

  /** Folds as many of the returned rows as fit in memory, and sends the owner their partials. Returns the next row. */
  private async foldHere(rows: GroupedRows, firstRow: number, call: Call): Promise<number> {
    const { ids, lowest, highest } = rows;
    const aggregation = await this.execution.aggregation(call);
    const { vectors, constants } = aggregation.read(rows.fields, rows.columns);
    const fold = await aggregation.foldWith(constants, call);
    const table = new GroupTable();
    const gauge = new MemoryGauge();
    this.foldPacer ??= new Pacer(fold.addsInBatches);
    aggregation.currentCall = call;

    const started = performance.now();
    let row = firstRow;
    do {
      row = this.foldPacer.burst(row, ids.length, (from, to) => fold.addRows(table, ids, vectors, from, to));
    } while (row < ids.length && !gauge.isFull());
    this.savedMs += performance.now() - started;

    for (const unsent = [...table.idsByPage()].flat(); unsent.length > 0; ) {
      const sent = unsent.splice(0, this.portion.count);
      const partials = sent.map((id) => table.take(id));
      const beforeWriting = performance.now();
      const body = writeSegment(partials, fold.partials);
      // The owner will spend about as long again in reading them.
      this.savedMs -= 2 * (performance.now() - beforeWriting);
      this.portion.note(sent.length, body.length);
      await this.execution.ask({ task: { kind: 'merge', ids: sent, constants }, lowest, highest, body }, call);
    }
    return row;
  }

  private async takeFromOwner(aggregation: Aggregation, named: GroupIds, from: number, call: Call): Promise<Taken> {
    const { lowest, highest } = named;
    const task = { kind: 'take', ids: Array.from(named.ids.subarray(from, from + this.portion.count)) } as const;
    const { count, constants, body = NO_BYTES } = await this.execution.ask({ task, lowest, highest }, call);
    this.portion.note(count, body.length);
    const fold = constants === undefined ? undefined : await aggregation.foldWith(constants, call);
    const segment = fold && new Segment(body, fold.partials);
    const partials = Array.from({ length: count }, (_, slot) => segment?.read(slot));
    return { fold, partials, wereEncoded: true };
  }

  private hint(aggregation: Aggregation, call: Call): void {
    const { name, spec } = aggregation.bound;
    if (this.hasHinted || spec.orderDependent === false) return;
    this.hasHinted = true;
    const remedy = `${spec.sorted ? 'Call' : 'Give the aggregate sorted: true, and call'} ${name}_by(…, key) instead`;
    const advice = `DuckDB is making calls for one group at a time, as it does for ${name}(… ORDER BY key). ${remedy}`;
    aggregation.hint(advice, call);
  }

  /** Gives the results for the ids. `take` gives the partials of some of them, from the one at `from` on. */
  private finish(
    aggregation: Aggregation,
    { ids, highest }: GroupIds,
    call: Call,
    take: (from: number) => Promise<Taken>,
  ): Promise<Uint8Array> {
    if (singleGroupCalls >= HINT_AT.calls && highest >= HINT_AT.ids) this.hint(aggregation, call);
    return aggregation.results(ids.length, async (emit) => {
      for (let done = 0; done < ids.length; ) {
        const { fold, partials, wereEncoded } = await take(done);
        done += partials.length;
        if (!fold) {
          for (const _ of partials) emit(aggregation.bound.spec.empty ?? null);
          continue;
        }
        this.finishPacer ??= new Pacer(fold.finishesInBatches);
        // A small input is never stored or sent, and must fare as a large one would.
        const checked = (partial: unknown): unknown => (wereEncoded ? partial : fold.partials.check(partial));
        const finishSlice = (from: number, to: number): void =>
          fold.finish(partials.slice(from, to).map(checked), emit);
        for (let row = 0; row < partials.length; ) {
          // If this process is the owner, its peers are waiting for partials of their own.
          if (row > 0) await nextTurn();
          aggregation.currentCall = call;
          row = this.finishPacer.burst(row, partials.length, finishSlice);
        }
      }
    });
  }
}
