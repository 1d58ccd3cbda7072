import type { Call } from '../../../protocol/call.js';
import { badRequest } from '../../../protocol/errors.js';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Schema } from '../../../protocol/ipc/arrow.js';
import { decodeStream, encodeStream } from '../../../protocol/ipc/stream.js';
import type { RequestOf } from '../../../protocol/service.js';
import { attribute, attributed } from '../../errors.js';
import type { Roster, Store } from '../../state/store.js';
import { fromField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { ValueError } from '../../types/columns/value-error.js';
import { buildColumn, columnBuilder } from '../../types/columns/write.js';
import { ANY, type SqlType } from '../../types/sql-type.js';
import { argumentReader } from '../batches/arguments.js';
import type { Channel } from '../binding/context.js';
import { resultSchema } from '../scalar/scalar.js';
import { inputReader } from './constants.js';
import { type Fold, groupFold } from './fold.js';
import { Groups } from './groups.js';
import type { Siblings } from './siblings.js';
import { type BoundAggregate, States } from './states.js';
import { StreamingSession } from './streaming.js';
import { Windows } from './windows.js';
import type { Writer } from './writer.js';

/** The key columns that come before the arguments in a streaming session's chunks. */
export interface KeyCounts {
  readonly partition: number;
  readonly order: number;
}

export interface Plan {
  readonly bound: BoundAggregate;
  readonly returns: SqlType;
  /** Only a streaming session has them. */
  readonly keys: KeyCounts | undefined;
}

/** Lets contexts that last for the execution reach whichever call is being served. */
function channelTo(current: () => Call): Channel {
  return {
    get auth() {
      return current().auth;
    },
    get signal() {
      return current().signal;
    },
    log: (level, message) => current().log(level, message),
  };
}

/** One bound call of an aggregate in this process. It turns requests into columns, and results into replies. */
export class AggregateExecution {
  readonly writer: Writer;
  /** Set from a streaming session's opening to its first chunk. */
  siblings: Siblings | undefined;
  private readonly states: States;
  private readonly fold: Fold;
  private readonly core: Groups | StreamingSession;
  private readonly schema: Schema;
  private openWindows: Windows | undefined;
  private readArguments: ReturnType<typeof argumentReader> | undefined;

  constructor(
    private readonly store: Store,
    private readonly name: string,
    roster: Roster,
    readonly plan: Plan,
    /** The call to use between turns: the one that opened this, or the window call being answered. */
    private call: Call,
  ) {
    const { bound, returns, keys } = plan;
    const channel = channelTo(() => this.core?.writer.activeCall ?? this.call);
    this.states = new States(bound, returns, channel);
    this.fold = groupFold(this.states);
    this.schema = resultSchema(returns);
    this.core = keys
      ? new StreamingSession(store, name, roster, this.states)
      : new Groups(store, name, roster, this.fold.partials, bound.spec.orderDependent !== false);
    this.writer = this.core.writer;
  }

  get windows(): Windows {
    this.openWindows ??= new Windows(this.store, this.name, this.states);
    return this.openWindows;
  }

  private get groups(): Groups {
    if (this.core instanceof Groups) return this.core;
    throw badRequest('a streaming session has no groups');
  }

  get session(): StreamingSession {
    if (this.core instanceof StreamingSession) return this.core;
    throw badRequest('this execution is not a streaming session');
  }

  update(batch: Uint8Array, call: Call): Promise<void> {
    const { schema, columns, rowCount } = decodeStream(batch);
    const ids = groupIds(columns[0], rowCount);
    this.readArguments ??= inputReader(this.plan.bound, schema.fields.slice(1));
    const vectors = this.readArguments(columns.slice(1));
    return this.groups.update(call, ids, batch.length, (table) => this.fold.addRows(table, ids, vectors, 0, rowCount));
  }

  combine(batch: Uint8Array, call: Call): Promise<void> {
    const { columns, rowCount } = decodeStream(batch);
    return this.groups.combine(call, groupIds(columns[0], rowCount), groupIds(columns[1], rowCount));
  }

  finalize(batch: Uint8Array, call: Call): Promise<Uint8Array> {
    const { columns, rowCount } = decodeStream(batch);
    const ids = groupIds(columns[0], rowCount);
    return this.results(rowCount, (emit) => this.groups.finalize(call, ids, (one) => emit(this.fold.finish(one))));
  }

  frame(request: RequestOf<'aggregate_window'>, call: Call): Promise<Uint8Array> {
    const { partition_id, frame_starts, frame_ends } = request;
    return this.results(1, async (emit) => {
      const evaluate = await this.windows.evaluator(partition_id);
      this.call = call;
      emit(evaluate(frame_starts.map((start, index) => [start, frame_ends[index] ?? -1])));
    });
  }

  chunk(batch: Uint8Array, call: Call): Promise<Uint8Array> {
    const { schema, columns, rowCount } = decodeStream(batch);
    const { partition = 0, order = 0 } = this.plan.keys ?? {};
    const keyFields = schema.fields.slice(0, partition + order);
    const keys = keyFields.map((field, index) => columnReader(field, ANY)(columns[index] as ArrayData));
    this.readArguments ??= argumentReader(this.plan.bound, schema.fields.slice(keys.length), 'implicit');
    const vectors = this.readArguments(columns.slice(keys.length));
    const chunk = {
      rowCount,
      partitionKeys: keys.slice(0, partition),
      orderKeys: keys.slice(partition),
      keyTypes: keyFields.map(fromField),
      vectors,
    };
    this.siblings?.checkFirstChunk(this.plan.bound.name, chunk);
    this.siblings = undefined;
    return this.results(rowCount, (emit) => this.session.advance(call, chunk, emit));
  }

  private async results(
    rowCount: number,
    produce: (emit: (result: unknown) => void) => Promise<void>,
  ): Promise<Uint8Array> {
    const builder = columnBuilder(this.plan.returns, rowCount);
    try {
      await produce((result) => builder.append(result));
      return encodeStream(this.schema, { rowCount, columns: [builder.finish()] });
    } catch (error) {
      throw error instanceof ValueError ? attribute(error, `${this.plan.bound.name}, result`) : error;
    }
  }
}

/** The answer to a finalize, for an execution that has been sent no rows. */
export function emptyResults({ bound, returns }: Plan, batch: Uint8Array): Promise<Uint8Array> {
  const { rowCount } = decodeStream(batch);
  return attributed(`${bound.name}, result`, () => {
    const column = buildColumn(returns, new Array(rowCount).fill(bound.spec.empty ?? null));
    return encodeStream(resultSchema(returns), { rowCount, columns: [column] });
  });
}

/** Reads 64-bit ids as two halves, because a bigint for each row would cost more than the update. */
function groupIds(column: ArrayData | undefined, rowCount: number): Int32Array | Float64Array {
  const bytes = column?.buffers[1];
  if (!bytes || bytes.length < 8 * rowCount || column.nullCount > 0) throw badRequest('expected group ids');
  const halves = new Int32Array(bytes.buffer, bytes.byteOffset, 2 * rowCount);
  const ids = new Int32Array(rowCount);
  let excess = 0;
  for (let row = 0; row < rowCount; row++) {
    const low = halves[2 * row] as number;
    excess |= (halves[2 * row + 1] as number) | (low >> 31);
    ids[row] = low;
  }
  return excess === 0 ? ids : largeGroupIds(new BigUint64Array(bytes.buffer, bytes.byteOffset, rowCount));
}

function largeGroupIds(values: BigUint64Array): Float64Array {
  const ids = new Float64Array(values.length);
  for (let row = 0; row < ids.length; row++) ids[row] = Number(values[row]);
  if (!ids.every(Number.isSafeInteger)) throw badRequest('a group id is out of range');
  return ids;
}
