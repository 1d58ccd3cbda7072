import type { AggregateSpec, StreamingChunk } from '../../functions/aggregate.js';
import { decodeState, encodeState } from '../../state/codec.js';
import type { SqlType } from '../../types/sql-type.js';
import { batchArguments, type Vectors } from '../batches/arguments.js';
import { requireOnePerRow } from '../batches/vectors.js';
import { extender, updater } from './fold.js';
import type { States } from './states.js';

export interface Chunk {
  readonly rowCount: number;
  readonly partitionKeys: Vectors;
  readonly orderKeys: Vectors;
  /** Of the partition keys, and then the order keys. */
  readonly keyTypes: readonly SqlType[];
  readonly vectors: Vectors;
}

/** Computes a running window a chunk at a time. What it carries from chunk to chunk is bytes, or at first nothing. */
export interface Running {
  /** @param starts the rows at which a partition begins */
  advance(
    carried: Uint8Array | undefined,
    chunk: Chunk,
    starts: ReadonlySet<number>,
    emit: (result: unknown) => void,
  ): Uint8Array | undefined;
  close(carried: Uint8Array | undefined): void;
}

export function runningWindow(states: States): Running {
  const { streaming } = states.bound.spec;
  return typeof streaming === 'object' ? byAuthor(states, streaming) : byUpdate(states);
}

/** Partitions come one after another, so only the current one's state is kept. */
function byUpdate(states: States): Running {
  const extend = extender(updater(states));
  return {
    advance(carried, { rowCount, vectors }, starts, emit) {
      let state = carried && states.decode(carried);
      for (let row = 0; row < rowCount; row++) {
        state = extend(starts.has(row) ? undefined : state, vectors, row, row + 1);
        emit(states.finish(states.copy(state)));
      }
      return state === undefined ? undefined : states.encode(state);
    },
    close() {},
  };
}

function byAuthor(states: States, streaming: Extract<AggregateSpec['streaming'], object>): Running {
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
