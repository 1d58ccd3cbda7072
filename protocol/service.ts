import type { Awaitable, Call } from './call.js';
import type { WireBatch } from './ipc/array-data.js';
import type { Schema } from './ipc/arrow.js';
import type { DecodedBatch } from './ipc/stream.js';
import type { InitRequest, StreamHeader } from './messages/functions.js';
import type { METHODS, MethodName } from './messages/index.js';
import type { Read, Written } from './record.js';

export type RequestOf<M extends MethodName> = Read<(typeof METHODS)[M]['request']>;
export type ReplyOf<M extends MethodName> = (typeof METHODS)[M]['reply'] extends 'raw'
  ? Uint8Array | null
  : (typeof METHODS)[M]['reply'] extends 'void'
    ? undefined
    : Written<(typeof METHODS)[M]['reply']>;

export type Handlers<Names extends MethodName = MethodName> = {
  readonly [M in Names]: (request: RequestOf<M>, call: Call) => Awaitable<ReplyOf<M>>;
};

/** The worker's side of an `init` call. Turns never overlap, but `close` may come during one. */
export interface Stream {
  readonly header: Written<typeof StreamHeader>;
  readonly schema: Schema;
  /** A producer answers empty ticks; an exchange answers batches of input. */
  readonly mode: 'producer' | 'exchange';
  /** Gives the one batch that answers `input`, or null to end the stream. Any error but `row_failed` ends it too. */
  answer(input: DecodedBatch): Awaitable<WireBatch | null>;
  /** Set if `answer`, when it gives no promise, keeps no view of its input and shows none to an author. */
  readonly forgetsInput?: boolean;
  /** Set if it keeps no view of its answers. */
  readonly forgetsOutput?: boolean;
  /** Called once, however the stream ends. `abandoned` means by an error, a cancel or a lost connection. */
  close?(ending: 'complete' | 'abandoned'): Awaitable<void>;
}

/** What a transport serves. */
export interface Service {
  /** A method without a handler is answered with `method_not_implemented`. */
  readonly handlers: Partial<Handlers>;
  init(request: Read<typeof InitRequest>, call: Call): Promise<Stream>;
  /** Runs ahead of every request. */
  beforeCall(method: MethodName | 'init'): Promise<void> | undefined;
  /** The text that the user sees for anything thrown. */
  describeError(error: unknown): string;
  /** Runs once, when the process is about to end in an orderly way. */
  shutdown(): Promise<void>;
}
