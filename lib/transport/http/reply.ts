import type { Call } from '../../../protocol/call.js';
import { failureFrames, REPLY, toFailure } from '../../../protocol/failure.js';
import type { Service } from '../../../protocol/service.js';

/** The answer to one request, as it is sent, remembered, or passed from one replica to another. */
export interface Reply {
  /** Arrow IPC, or text if the outcome is `failed`. Never empty, because the extension takes an empty body for the end of a stream. */
  readonly body: Buffer;
  readonly outcome: 'ok' | 'error' | 'failed' | 'repeat';
  /** Whether the caller is to compress its next request. See `repeats.ts`. */
  readonly asksForGzip?: boolean;
}

export function okReply(frames: readonly Buffer[]): Reply {
  return { body: Buffer.concat(frames), outcome: 'ok' };
}

/** The protocol's own error, which `TRY` around a scalar would turn into NULL. */
export function errorReply(service: Service, error: unknown, call: Call): Reply {
  return { body: Buffer.concat(failureFrames(REPLY, toFailure(error, service.describeError), call)), outcome: 'error' };
}

/** Fails the query, whatever kind of request it answers. DuckDB neither retries it nor lets `TRY` catch it. */
export function failedReply(service: Service, error: unknown): Reply {
  return { body: Buffer.from(service.describeError(error)), outcome: 'failed' };
}

export function replicaGone(): Error {
  return new Error(
    'The server process that held this query has stopped, or is a replica with no --store redis://… in common ' +
      'with this one. Run the query again, and if it is a prepared statement, prepare it again',
  );
}
