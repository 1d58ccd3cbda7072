import { Call } from '../../../protocol/call.js';
import { failureFrames } from '../../../protocol/replies.js';
import type { Service } from '../../../protocol/service.js';

/** The answer to one request, as it is sent, remembered, or passed from one replica to another. */
export interface Reply {
  /** Arrow IPC. Never empty, because the extension takes an empty body for the end of a stream. */
  readonly body: Buffer;
  readonly outcome: 'ok' | 'error' | 'repeat';
  /** Whether the caller is to compress its next request. See `repeats.ts`. */
  readonly asksForGzip?: boolean;
}

export function okReply(frames: readonly Buffer[]): Reply {
  return { body: Buffer.concat(frames), outcome: 'ok' };
}

/** Fails the query, whatever kind of request it answers. It goes out with status 200, so it is never retried. */
export function errorReply(service: Service, error: unknown, call: Call = new Call()): Reply {
  return { body: Buffer.concat(failureFrames(service, call, error)), outcome: 'error' };
}

export function replicaGone(): Error {
  return new Error(
    'The server process that held this query has stopped, or is a replica with no --store redis://… in common ' +
      'with this one. Run the query again, and if it is a prepared statement, prepare it again',
  );
}
