import type { Call } from './call.js';
import type { WireBatch } from './ipc/array-data.js';
import type { Schema } from './ipc/arrow.js';
import { emptyBatch, encodeBatch } from './ipc/encode-batch.js';
import { END_OF_STREAM } from './ipc/frame.js';
import { encodeSchema } from './ipc/schema.js';
import { type Method, NO_FIELDS } from './messages/method.js';
import { record } from './record.js';
import { bin, optional } from './wire-types.js';

const RecordEnvelope = record({ result: bin });
const RawEnvelope = record({ result: optional(bin) });

/** The latest reply that is empty or frozen. An aggregate or a sink answers every batch with the same one. */
let repeated: { readonly reply: Method['reply']; readonly value: unknown; readonly frames: Buffer[] } | undefined;

/** A line for `duckdb_logs`, or at the level EXCEPTION the batch that fails a call. */
export function logBatch(schema: Schema, level: string, message: string, kind?: string): WireBatch {
  const metadata = new Map([
    ['vgi_rpc.log_level', level],
    ['vgi_rpc.log_message', message],
  ]);
  if (kind) metadata.set('vgi_rpc.error_kind', kind);
  return emptyBatch(schema, metadata);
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

export function unaryReply(call: Call, reply: Method['reply'], value: unknown): readonly Buffer[] {
  if (reply === 'void') return voidReply(call);
  const isEmpty = reply === NO_FIELDS;
  if (call.hasLogs || !(isEmpty || Object.isFrozen(value))) return resultReply(call, reply, value);
  if (repeated?.reply !== reply || !(isEmpty || repeated.value === value)) {
    repeated = { reply, value, frames: [Buffer.concat(resultReply(call, reply, value))] };
  }
  return repeated.frames;
}

function resultReply(call: Call, reply: Exclude<Method['reply'], 'void'>, value: unknown): Buffer[] {
  const envelope = reply === 'raw' ? RawEnvelope : RecordEnvelope;
  const result = reply === 'raw' ? (value as Uint8Array) : reply.encode(value as never);
  return replyFrames(call, envelope.schema, envelope.write({ result }));
}

export function voidReply(call: Call, metadata?: ReadonlyMap<string, string>): Buffer[] {
  return replyFrames(call, NO_FIELDS.schema, emptyBatch(NO_FIELDS.schema, metadata));
}
