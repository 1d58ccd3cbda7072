// A group's partial is what was spilled for it, followed by what is in memory, followed by the rows in its backlog.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { badRequest } from '../../../protocol/errors.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import type { Aggregation, Constants } from './aggregation.js';
import type { Fold } from './fold.js';
import { type GroupedRows, type GroupPairs, type IdRange, readGroupedRows, readGroupPairs } from './group-ids.js';
import { GroupTable } from './group-table.js';
import type { Reply, Request } from './link.js';
import type { Holdings, Host } from './owner.js';
import { MemoryGauge, Pacer, WORKING_BYTES } from './pacing.js';
import { Segment, writeSegment } from './segment.js';
import type { SpilledGroups, SpillIndex } from './spilled-groups.js';

/** Rows are kept in place of states once a spill has written this much for each row and for each group. */
const LARGE_STATES = { bytesPerRow: 256, bytesPerGroup: 2048 };
const ROWS_PER_LOOK = 16;

/** The groups of one run, which all have the same constants. */
interface Run {
  readonly constants: Constants;
  readonly fold: Fold;
  readonly pacer: Pacer;
  /** Ids above this one have had no rows. */
  highestFilledId: number;
  partials: GroupTable;
  /** Rows that are still to be folded. It exists once the states have proved large. */
  backlog: GroupTable | undefined;
  spilled: SpilledGroups | undefined;
  gauge: MemoryGauge;
  rowsSinceSpill: number;
}

interface SavedRun extends Pick<Run, 'constants' | 'highestFilledId'> {
  readonly hasBacklog: boolean;
  readonly index: SpillIndex;
}

/** Some groups' partials, each `undefined` if it had no rows. Without a `fold`, none had. */
export interface Taken {
  readonly fold: Fold | undefined;
  readonly partials: unknown[];
  readonly wereEncoded?: boolean;
}

/** The groups of an execution, in the process that owns it. */
export class Groups implements Holdings {
  private run: Run | undefined;
  /** Set while a call is waiting for the store, when no other may touch the groups. */
  private busy: Promise<unknown> | undefined;

  constructor(
    readonly aggregation: Aggregation,
    private readonly host: Host,
  ) {}

  get isEmpty(): boolean {
    const { run } = this;
    return !run || (run.partials.size === 0 && !run.spilled);
  }

  async answer(request: Request, call: Call): Promise<Reply> {
    const { task, body = NO_BYTES } = request;
    switch (task.kind) {
      case 'update':
        return { count: await this.update(readGroupedRows(body), call, task) };
      case 'merge':
        await this.merge(await this.runFor(task.constants, request, call), task.ids, body, call);
        return { count: task.ids.length };
      case 'combine':
        await this.combine(readGroupPairs(body), call);
        return { count: 0 };
      case 'take': {
        const { fold, partials } = await this.take(task.ids, call);
        const segment = fold && writeSegment(partials, fold.partials);
        return { count: partials.length, constants: this.run?.constants, body: segment };
      }
      default:
        throw badRequest('this execution is not a streaming session');
    }
  }

  /** Returns the row at which it stopped. With `mayReturn`, it leaves the rest as soon as `update` proves slow. */
  async update(rows: GroupedRows, call: Call, { firstRow = 0, mayReturn = false } = {}): Promise<number> {
    const { ids } = rows;
    const { vectors, constants } = this.aggregation.read(rows.fields, rows.columns);
    const run = this.continuedRun(constants, rows) ?? (await this.runFor(constants, rows, call));
    const { fold, pacer } = run;
    const add = (from: number, to: number): void => {
      if (run.backlog) fold.keepRows(run.backlog, ids, vectors, from, to);
      else fold.addRows(run.partials, ids, vectors, from, to);
      run.rowsSinceSpill += to - from;
    };
    let row = firstRow;
    while (row < ids.length && !(mayReturn && pacer.isSlow)) {
      if (row > firstRow) await nextTurn();
      while (this.busy) await this.busy;
      this.enter(call);
      row = pacer.burst(row, ids.length, add);
      if (run.gauge.isFull()) await this.exclusively(() => this.spill(run));
    }
    return row;
  }

  /** Pairs are applied in order, since one's target may be a later one's source. Sources stay as they were. */
  async combine({ sources, targets }: GroupPairs, call: Call): Promise<void> {
    const { run } = this;
    this.host.countReads(sources.ids.length);
    if (!run || sources.lowest > run.highestFilledId) return;
    run.highestFilledId = Math.max(run.highestFilledId, targets.highest);
    const { partials } = run.fold;
    await this.exclusively(async () => {
      this.enter(call);
      for (let row = 0; row < sources.ids.length; row++) {
        const source = sources.ids[row] as number;
        const earlier = run.spilled?.mayHave(source) ? await run.spilled.read(sources.ids, row) : undefined;
        foldBacklog(run, source);
        append(run, targets.ids[row] as number, partials.combine(earlier, partials.copy(run.partials.get(source))));
        if (row % ROWS_PER_LOOK === 0 && run.gauge.isFull()) await this.spill(run);
      }
    });
  }

  /** Removes the partials of `ids`, or of as many of the first as fit in memory. */
  async take(ids: ArrayLike<number>, call: Call): Promise<Taken> {
    const { run } = this;
    const partials = !run
      ? new Array(ids.length)
      : await this.exclusively(async () => {
          this.enter(call);
          const { spilled, fold } = run;
          const gauge = spilled && new MemoryGauge(WORKING_BYTES);
          const taken: unknown[] = [];
          do {
            const id = ids[taken.length] as number;
            const earlier = spilled?.mayHave(id) ? await spilled.take(ids, taken.length) : undefined;
            foldBacklog(run, id);
            taken.push(fold.partials.combine(earlier, run.partials.take(id)));
          } while (taken.length < ids.length && !gauge?.isFull());
          return taken;
        });
    this.host.countReads(partials.length);
    return { fold: run?.fold, partials };
  }

  async save(): Promise<SavedRun | undefined> {
    const { run } = this;
    if (!run) return undefined;
    const { index } = await this.spill(run);
    const { constants, highestFilledId } = run;
    return { constants, highestFilledId, hasBacklog: run.backlog !== undefined, index };
  }

  async restore(saved: unknown, call: Call): Promise<void> {
    const { constants, highestFilledId, hasBacklog, index } = saved as SavedRun;
    const run = newRun(constants, await this.aggregation.foldWith(constants, call), highestFilledId);
    run.backlog = hasBacklog ? new GroupTable() : undefined;
    run.spilled = await this.openSpilled(run, index);
    this.run = run;
  }

  clear(): void {
    this.run = undefined;
  }

  /** The current run, if rows with these constants belong to it. */
  private continuedRun(constants: Constants, { highest }: IdRange): Run | undefined {
    const { run } = this;
    if (run?.constants !== constants) return undefined;
    run.highestFilledId = Math.max(run.highestFilledId, highest);
    return run;
  }

  /** The run to which rows belong. Other constants begin a new run, which has none of the earlier ids. */
  private async runFor(constants: Constants, ids: IdRange, call: Call): Promise<Run> {
    const fold = await this.aggregation.foldWith(constants, call);
    if (this.run && this.run.constants !== constants) {
      const varying = this.aggregation.varyingConstant(this.run.constants, constants);
      if (ids.lowest <= this.run.highestFilledId) throw varying;
      this.host.drop(this.run.highestFilledId, varying);
    }
    this.run = this.continuedRun(constants, ids) ?? newRun(constants, fold, ids.highest);
    return this.run;
  }

  /** Adds the partials that a peer made. */
  private merge(run: Run, ids: readonly number[], bytes: Uint8Array, call: Call): Promise<void> {
    return this.exclusively(async () => {
      this.enter(call);
      const segment = new Segment(bytes, run.fold.partials);
      for (const [slot, id] of ids.entries()) append(run, id, segment.read(slot));
      if (run.gauge.isFull()) await this.spill(run);
    });
  }

  /** Moves everything from memory to the store. */
  private async spill(run: Run): Promise<SpilledGroups> {
    run.spilled ??= await this.openSpilled(run);
    const { spilled, backlog } = run;
    const groupCount = run.partials.size;
    const bytes = await spilled.append(run.partials);
    let gauge = new MemoryGauge(WORKING_BYTES);
    for (const id of backlog ? [...backlog.idsByPage()].flat() : []) {
      foldBacklog(run, id);
      if (!gauge.isFull()) continue;
      await spilled.append(run.partials);
      gauge = new MemoryGauge(WORKING_BYTES);
    }
    await spilled.append(run.partials);

    const areLarge =
      bytes > LARGE_STATES.bytesPerRow * run.rowsSinceSpill && bytes > LARGE_STATES.bytesPerGroup * groupCount;
    run.backlog = run.fold.hasStates && (backlog || areLarge) ? new GroupTable() : undefined;
    run.partials = new GroupTable();
    run.gauge = new MemoryGauge();
    run.rowsSinceSpill = 0;
    return spilled;
  }

  private async openSpilled({ fold }: Run, index?: SpillIndex): Promise<SpilledGroups> {
    const [loaded, lists] = await Promise.all([import('./spilled-groups.js'), this.host.lists()]);
    return new loaded.SpilledGroups(lists, fold.partials, index);
  }

  private async exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    while (this.busy) await this.busy;
    const result = work();
    const done = (): void => {
      this.busy = undefined;
    };
    this.busy = result.then(done, done);
    return result;
  }

  /** Comes before the author's callbacks run for a call. */
  private enter(call: Call): void {
    call.throwIfAborted();
    this.aggregation.currentCall = call;
  }
}

function newRun(constants: Constants, fold: Fold, highestFilledId: number): Run {
  return {
    constants,
    fold,
    pacer: new Pacer(fold.addsInBatches),
    highestFilledId,
    partials: new GroupTable(),
    backlog: undefined,
    spilled: undefined,
    gauge: new MemoryGauge(),
    rowsSinceSpill: 0,
  };
}

/** Puts `partial` after what the group has. */
function append(run: Run, id: number, partial: unknown): void {
  if (partial === undefined) return;
  foldBacklog(run, id);
  run.partials.set(id, run.fold.partials.combine(run.partials.get(id), partial));
}

function foldBacklog({ backlog, partials, fold }: Run, id: number): void {
  const rows = backlog?.take(id);
  if (rows !== undefined) partials.set(id, fold.replay(partials.get(id), rows));
}
