// Speaks the protocol to the real binary, for what the extension never sends.

import { FrameQueue } from '#protocol/frame-queue';
import { Schema } from '#protocol/ipc/arrow';
import { encodeBatch } from '#protocol/ipc/encode-batch';
import { END_OF_STREAM } from '#protocol/ipc/frame';
import { FrameSplitter } from '#protocol/ipc/frame-splitter';
import { encodeSchema } from '#protocol/ipc/schema';
import { encodeStream, StreamDecoder } from '#protocol/ipc/stream';
import { InitRequest, StreamHeader } from '#protocol/messages/functions';
import { RequestEnvelope } from '#protocol/request';
import { BINARY, start } from '../cli/binary.js';

const NO_COLUMNS = new Schema([]);
const VERSIONS = { 'vgi_rpc.request_version': '1', 'vgi_rpc.protocol': 'vgi.v2', 'vgi_rpc.protocol_version': '2.0.0' };

/** Node gives a child sockets. With `onPipes`, the worker has pipes, as it does under DuckDB. */
export function wireClient(t, functions, env, { onPipes = false } = {}) {
  const args = ['--functions', functions];
  const piped = ['-c', 'exec "$@" < <(cat) > >(cat)', 'bash', BINARY, ...args];
  const { child, ended } = onPipes ? start(piped, { env, binary: 'bash' }) : start(args, { env });
  const queue = new FrameQueue();
  const splitter = new FrameSplitter((frame) => queue.push(frame));
  child.stdout.on('data', (chunk) => splitter.push(chunk)).on('end', () => queue.end());
  t.teardown(() => child.stdin.end() && ended);

  /** The next batch of a stream, or undefined at its end. */
  async function nextBatch(decoder) {
    for (let frame = await queue.next(); frame.kind !== 'end'; frame = await queue.next()) {
      const batch = decoder.accept(frame);
      if (batch) return batch;
    }
  }

  /** Gives the one batch of the reply. `metadata` overrides the request's keys, and `undefined` removes one. */
  async function call(method, { request, metadata } = {}) {
    const pairs = Object.entries({ ...VERSIONS, 'vgi_rpc.method': method, ...metadata }).filter(([, value]) => value);
    const batch = request ? RequestEnvelope.write({ request }) : { rowCount: 1, columns: [] };
    child.stdin.write(
      encodeStream(request ? RequestEnvelope.schema : NO_COLUMNS, { ...batch, metadata: new Map(pairs) }),
    );
    const decoder = new StreamDecoder();
    const reply = await nextBatch(decoder);
    await nextBatch(decoder);
    return reply;
  }

  /** Opens a stream. `send` gives the answer to one batch, by default a tick, and undefined if the worker ended it. */
  async function init(fields, schema = NO_COLUMNS) {
    const header = StreamHeader.read(await call('init', { request: InitRequest.encode(fields) }));
    const decoder = new StreamDecoder();
    let hasEnded = false;
    child.stdin.write(encodeSchema(schema));
    return {
      header,
      async send(batch = { rowCount: 0, columns: [] }) {
        child.stdin.write(Buffer.concat(encodeBatch(schema, batch)));
        const answer = await nextBatch(decoder);
        hasEnded = !answer;
        return answer;
      },
      async end() {
        child.stdin.write(END_OF_STREAM);
        if (!hasEnded) await nextBatch(decoder);
      },
    };
  }

  return { call, init };
}
