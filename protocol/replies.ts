import type { Call } from './call.js';
import { ProtocolError } from './errors.js';
import type { WireBatch } from './ipc/array-data.js';
import type { Schema } from './ipc/arrow.js';
import { emptyBatch, encodeBatch } from './ipc/encode-batch.js';
import { END_OF_STREAM } from './ipc/frame.js';
import { encodeSchema } from './ipc/schema.js';
import { NO_FIELDS } from './messages/method.js';
import type { Service } from './service.js';

function logBatch(schema: Schema, level: string, message: string, kind?: string): WireBatch {
  const metadata = new Map([
    ['vgi_rpc.log_level', level],
    ['vgi_rpc.log_message', message],
  ]);
  if (kind) metadata.set('vgi_rpc.error_kind', kind);
  return emptyBatch(schema, metadata);
}

/** The batch that fails a call or a turn. */
export function errorBatch(service: Service, schema: Schema, error: unknown): WireBatch {
  const kind = error instanceof ProtocolError ? error.kind : undefined;
  return logBatch(schema, 'EXCEPTION', service.describeError(error), kind);
}

/** The frames of one answer: the call's queued logs, then the batch, if any. */
export function answerFrames(call: Call, schema: Schema, batch: WireBatch | null): Buffer[] {
  const frames = batch ? encodeBatch(schema, batch) : [];
  const logs = call.takeLogs();
  if (logs.length === 0) return frames;
  return [...logs.flatMap(({ level, message }) => encodeBatch(schema, logBatch(schema, level, message))), ...frames];
}

/** A whole stream that holds one answer: a unary reply, or the header of an `init`. */
export function replyFrames(call: Call, schema: Schema, batch: WireBatch): Buffer[] {
  return [encodeSchema(schema), ...answerFrames(call, schema, batch), END_OF_STREAM];
}

/** A whole stream that takes the place of a unary reply or a header. */
export function failureFrames(service: Service, call: Call, error: unknown): Buffer[] {
  return replyFrames(call, NO_FIELDS.schema, errorBatch(service, NO_FIELDS.schema, error));
}

/** The frames that end an open stream with an error. */
export function streamFailureFrames(service: Service, call: Call, schema: Schema, error: unknown): Buffer[] {
  return [...answerFrames(call, schema, errorBatch(service, schema, error)), END_OF_STREAM];
}
