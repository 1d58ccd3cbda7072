// How a call is failed on a pipe or a socket.
//
// The protocol's way is an error batch. DuckDB raises that as Invalid Input, which `TRY` catches: it then sends each row
// of the batch again, and makes NULL of those that fail. So when the failure of a scalar is not a row's own, `TRY` must
// meet an IO error. The extension raises one for a malformed reply, and we send the two kinds whose message it quotes.
import { Call } from './call.js';
import { isWorkerError, WIRE_CODES } from './errors.js';
import type { WireBatch } from './ipc/array-data.js';
import { Field, FixedSizeBinary, Schema } from './ipc/arrow.js';
import { emptyBatch } from './ipc/encode-batch.js';
import { END_OF_STREAM } from './ipc/frame.js';
import { encodeSchema } from './ipc/schema.js';
import { FUNCTION_METHODS, StreamHeader } from './messages/functions.js';
import { NO_FIELDS } from './messages/method.js';
import { answerFrames, logBatch, replyFrames, unaryReply } from './replies.js';

/** DuckDB may be writing while we send a scalar's failure, so all of that must fit in a pipe. */
const MAX_SCALAR_MESSAGE_LENGTH = 4000;

export interface Failure {
  readonly message: string;
  /** The protocol's name for it, if it has one. */
  readonly kind?: string;
}

/** What the client is waiting for, which decides how it must be told of a failure. */
export interface Expectation {
  /** A `scalar batch` answers several rows. A `scalar row` answers one, which may be the last that `TRY` sends again. */
  readonly part: 'reply' | 'batch' | 'scalar bind' | 'scalar header' | 'scalar batch' | 'scalar row';
  /** That of the open stream, once the client has been sent it. */
  readonly schema?: Schema;
}

export const REPLY: Expectation = { part: 'reply' };

export function toFailure(error: unknown, describe: (error: unknown) => string): Failure {
  return { message: describe(error), kind: isWorkerError(error, ...WIRE_CODES) ? error.code : undefined };
}

export function errorBatch(schema: Schema, { message, kind }: Failure): WireBatch {
  return logBatch(schema, 'EXCEPTION', message, kind);
}

/** The frames that fail the query, and end whatever stream the client is reading. */
export function failureFrames(expected: Expectation, failure: Failure, call: Call = new Call()): Buffer[] {
  switch (expected.part) {
    case 'reply':
      return replyFrames(call, NO_FIELDS.schema, errorBatch(NO_FIELDS.schema, failure));
    case 'scalar bind': {
      const complaint = new Map([
        ['ARROW:extension:name', 'arrow.uuid'],
        ['ARROW:extension:metadata', quotable(failure)],
      ]);
      const output_schema = encodeSchema(new Schema([new Field('result', new FixedSizeBinary(16), true, complaint)]));
      return [...unaryReply(call, FUNCTION_METHODS.bind.reply, { output_schema })];
    }
    case 'scalar header': {
      const header = StreamHeader.write({ execution_id: Buffer.of(0), max_workers: 1 });
      return [...replyFrames(call, StreamHeader.schema, header), ...failureFrames({ part: 'scalar row' }, failure)];
    }
    default: {
      const schema = expected.schema ?? NO_FIELDS.schema;
      const badIndex = emptyBatch(schema, new Map([['vgi_batch_index', quotable(failure)]]));
      const batches = {
        batch: [errorBatch(schema, failure)],
        // A query without `TRY` stops at the first, which reads better.
        'scalar batch': [errorBatch(schema, { message: shortened(failure) }), badIndex],
        'scalar row': [badIndex],
      }[expected.part];
      const opening = expected.schema ? [] : [encodeSchema(schema)];
      return [...opening, ...batches.flatMap((batch) => answerFrames(call, schema, batch)), END_OF_STREAM];
    }
  }
}

function shortened({ message }: Failure): string {
  return message.slice(0, MAX_SCALAR_MESSAGE_LENGTH).toWellFormed();
}

/** On lines of its own, so that it stands out from the complaint that quotes it. */
function quotable(failure: Failure): string {
  return `\n\nVGI Worker Exception: ${shortened(failure)}\n\n`;
}

/** Our message, if `text` is a complaint of the extension that quotes one. */
export function quotedFailure(text: string): string | undefined {
  return /\n\nVGI Worker Exception: (.*)\n\n' [([]/s.exec(text)?.[1];
}
