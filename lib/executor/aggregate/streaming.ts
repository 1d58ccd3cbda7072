// A running window that DuckDB sends a chunk at a time. The chunks may come to any process, and go on to the owner.
import type { Call } from '../../../protocol/call.js';
import { badRequest } from '../../../protocol/errors.js';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import type { AggregateSpec, StreamingChunk } from '../../functions/aggregate.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { fromField } from '../../types/arrow.js';
import { columnReader } from '../../types/columns/read.js';
import { ANY } from '../../types/sql-type.js';
import { batchArguments } from '../batches/arguments.js';
import { requireOnePerRow } from '../batches/vectors.js';
import type { Aggregation, Constants } from './aggregation.js';
import type { Fold } from './fold.js';
import type { Reply, Request } from './link.js';
import type { Holdings, Host } from './owner.js';
import { type Chunk, type Cursor, checkKeys, type SameWindowCheck } from './window-keys.js';

/** To its owner, a session is one group. */
export const SESSION_IDS = { lowest: 0, highest: 0 };

interface Progress {
  readonly constants: Constants;
  readonly cursor: Cursor;
  /** The current partition's state, or the author's session. It is encoded, so that a small input fares as a large one. */
  carried: Uint8Array | undefined;
}

export class StreamingSession implements Holdings {
  private progress: Progress | undefined;

  /** @param sameWindow is given only to the process that opened the session */
  constructor(
    private readonly aggregation: Aggregation,
    private readonly host: Host,
    private readonly sameWindow: SameWindowCheck | undefined,
  ) {}

  get isEmpty(): boolean {
    return this.progress === undefined;
  }

  async answer({ task, body = NO_BYTES }: Request, call: Call): Promise<Reply> {
    if (task.kind === 'chunk') return this.advance(body, call);
    if (task.kind !== 'close') throw badRequest('a streaming session has no groups');
    const { progress } = this;
    this.clear();
    this.host.countReads(1);
    if (progress) (await this.windowFor(progress, call)).close(progress.carried);
    return { count: 0 };
  }

  async save(): Promise<Progress | undefined> {
    return this.progress;
  }

  async restore(saved: unknown): Promise<void> {
    this.progress = saved as Progress;
  }

  clear(): void {
    this.progress = undefined;
  }

  private async advance(batch: Uint8Array, call: Call): Promise<Reply> {
    const { aggregation } = this;
    const chunk = this.readChunk(batch);
    if (!this.progress) this.sameWindow?.checkFirstChunk(aggregation.bound, chunk);
    this.progress ??= { constants: chunk.constants, cursor: { directions: [], seen: new Set() }, carried: undefined };
    const { progress } = this;
    if (chunk.constants !== progress.constants) throw aggregation.varyingConstant(progress.constants, chunk.constants);

    const starts = checkKeys(progress.cursor, chunk);
    const window = await this.windowFor(progress, call);
    const body = await aggregation.results(chunk.rowCount, (emit) => {
      progress.carried = window.advance(progress.carried, chunk, starts, emit);
    });
    return { count: chunk.rowCount, body };
  }

  private readChunk(batch: Uint8Array): Chunk {
    const { aggregation } = this;
    if (!aggregation.keys) throw badRequest('this execution is not a streaming session');
    const { partition, order } = aggregation.keys;
    const { schema, columns, rowCount } = decodeStream(batch);
    const keyFields = schema.fields.slice(0, partition + order);
    const keys = keyFields.map((field, index) => columnReader(field, ANY)(columns[index] as ArrayData));
    return {
      rowCount,
      partitionKeys: keys.slice(0, partition),
      orderKeys: keys.slice(partition),
      keyTypes: keyFields.map(fromField),
      ...aggregation.read(schema.fields.slice(keys.length), columns.slice(keys.length)),
    };
  }

  private async windowFor({ constants }: Progress, call: Call): Promise<RunningWindow> {
    const fold = await this.aggregation.foldWith(constants, call);
    const { streaming } = this.aggregation.bound.spec;
    this.aggregation.currentCall = call;
    return typeof streaming === 'object' ? byAuthor(fold, streaming) : byUpdate(fold);
  }
}

/** Computes a running window a chunk at a time. What it carries from chunk to chunk is bytes, or at first nothing. */
interface RunningWindow {
  /** @param starts the rows at which a partition begins */
  advance(
    carried: Uint8Array | undefined,
    chunk: Chunk,
    starts: ReadonlySet<number>,
    emit: (result: unknown) => void,
  ): Uint8Array | undefined;
  close(carried: Uint8Array | undefined): void;
}

/** Partitions come one after another, so only the current one's state is kept. */
function byUpdate({ states, appendRows }: Fold): RunningWindow {
  return {
    advance(carried, { rowCount, vectors }, starts, emit) {
      let state = carried && states.decode(carried);
      for (let row = 0; row < rowCount; row++) {
        state = appendRows(starts.has(row) ? undefined : state, vectors, row, row + 1);
        emit(states.finish(states.copy(state)));
      }
      return state === undefined ? undefined : states.encode(state);
    },
    close() {},
  };
}

function byAuthor({ states }: Fold, streaming: Extract<AggregateSpec['streaming'], object>): RunningWindow {
  const ctx = states.contextOf(states.bound);
  const run = <Result>(callback: string, action: () => Result): Result => {
    try {
      return action();
    } catch (error) {
      throw states.failure(error, `streaming.${callback}`);
    }
  };
  const sessionOf = (carried: Uint8Array | undefined): unknown =>
    decodeState(carried ?? run('open', () => encodeState(streaming.open(ctx))));

  return {
    advance: (carried, { vectors, rowCount, partitionKeys, orderKeys }, _, emit) =>
      run('chunk', () => {
        const session = sessionOf(carried);
        const results = streaming.chunk(
          session,
          { rowCount, partitionKeys, orderKeys, columns: batchArguments(states.bound, vectors) } as StreamingChunk,
          ctx,
        );
        requireOnePerRow(results, rowCount);
        for (let row = 0; row < results.length; row++) emit(results[row]);
        return encodeState(session);
      }),
    close: (carried) => run('close', () => streaming.close?.(sessionOf(carried), ctx)),
  };
}
