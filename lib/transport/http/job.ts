// What the supervisor of an HTTP server hands to a pool process or to another replica, and what it gets back.
import type { Auth, Call } from '../../../protocol/call.js';
import { failureFrames, REPLY, toFailure } from '../../../protocol/failure.js';
import { unpooledCopy } from '../../../protocol/ipc/bytes.js';
import { describeErrorWithoutRow } from '../../errors.js';

/** A request that has passed the supervisor's checks. */
export interface Job {
  /** What follows `vgi.v2/` in the URL. */
  readonly route: string;
  readonly body: Buffer;
  readonly auth: Auth;
  /** The most that the client takes in one reply. */
  readonly maxReplyBytes: number;
  /** These two tell a new call from one that is sent again. See `repeats.ts`. */
  readonly cookie: string;
  readonly isGzipped: boolean;
}

/** Whoever sent a job: a client's connection, or another replica. */
export interface Caller {
  /** Set once it no longer waits for the reply. */
  readonly destroyed: boolean;
}

/** A job as a pool process gets it. */
export interface AssignedJob extends Job {
  /** Signs ids. In base64. */
  readonly secret: string;
  /** When the process's own supervisor had it, by {@link machineClock}. A busy process may see it much later. */
  readonly assignedAt: number;
}

export interface Reply {
  /** Never empty, because the extension takes an empty body for the end of a stream. */
  readonly body: Buffer;
  /**
   * - `ok` and `repeat`: the body is the answer, in Arrow IPC.
   * - `error`: it is the protocol's error batch, which `TRY` around a scalar turns into NULL.
   * - `failed`: it is text, which fails the query whatever the request was. DuckDB does not retry it.
   */
  readonly outcome: 'ok' | 'repeat' | 'error' | 'failed';
  /** What the caller is to show in its next request: a new cookie, or compression. See `repeats.ts`. */
  readonly mark?: 'cookie' | 'gzip';
}

/** The options of a cache that keeps replies, for a client that asks again because it never got one. */
export const KEPT_REPLIES = {
  max: 512,
  maxSize: 32 << 20,
  sizeCalculation: ({ reply }: { readonly reply: Reply }): number => reply.body.length,
};

/** Nanoseconds, on which all processes of a machine agree, and which never run backwards. */
export function machineClock(): number {
  return Number(process.hrtime.bigint());
}

export function okReply(frames: readonly Buffer[]): Reply {
  return { body: bodyOf(frames), outcome: 'ok' };
}

/** The protocol's own error is used wherever it can be, because DuckDB shows it best, and acts on its kind. */
export function errorReply(error: unknown, { call, mustEscapeTry }: { call?: Call; mustEscapeTry: boolean }): Reply {
  const failure = toFailure(error, describeErrorWithoutRow);
  if (mustEscapeTry && !failure.kind) return { body: Buffer.from(failure.message || 'It failed'), outcome: 'failed' };
  return { body: bodyOf(failureFrames(REPLY, failure, call)), outcome: 'error' };
}

/** Any reply may be kept, for a client that asks again. */
function bodyOf(frames: readonly Buffer[]): Buffer {
  const body = Buffer.concat(frames);
  return body.length < body.buffer.byteLength ? unpooledCopy(body) : body;
}

/** For an error of the server's own, which may answer any kind of request. */
export function failedReply(error: unknown): Reply {
  return errorReply(error, { mustEscapeTry: true });
}

export function asRepeat(reply: Reply): Reply {
  return reply.outcome === 'ok' ? { ...reply, outcome: 'repeat' } : reply;
}

/** Streams and executions belong to this name. Callers who have no principal share the empty one. */
export function userOf({ auth }: Job): string {
  return auth.principal ?? '';
}

export function replyLost(): Error {
  return new Error('A reply was lost on its way to DuckDB, and the server no longer has it. Run the query again');
}

/** @param fate what became of it, if that is known */
export function ownerGone(fate?: string): Error {
  const cause = fate ? `: ${fate}` : ', or is a replica with no --store redis://… in common with this one';
  return new Error(
    `The server process that held this query has stopped${cause}. ` +
      'Run the query again, and if it is a prepared statement, prepare it again',
  );
}
