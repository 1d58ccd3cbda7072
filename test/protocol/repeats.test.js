// Headers and requests are remembered by their bytes. What is remembered must never stand in for something else.
import { isDeepStrictEqual } from 'node:util';
import t from 'tap';
import { splitFrames } from '#protocol/ipc/frame';
import { encodeStream } from '#protocol/ipc/stream';
import { METHODS } from '#protocol/messages/index';
import { parseRequest, RequestEnvelope } from '#protocol/request';
import { seededRandom } from '../faults/support.js';

const VERSIONS = { 'vgi_rpc.request_version': '1', 'vgi_rpc.protocol': 'vgi.v2', 'vgi_rpc.protocol_version': '2.0.0' };
const ROWS_FIELDS = {
  aggregate_update: 'input_batch',
  aggregate_combine: 'merge_batch',
  aggregate_destructor: null,
  table_buffering_process: 'input_batch',
};

function encodeRequest(method, fields) {
  const batch = RequestEnvelope.write({ request: METHODS[method].request.encode(fields) });
  const metadata = new Map(Object.entries({ ...VERSIONS, 'vgi_rpc.method': method }));
  return encodeStream(RequestEnvelope.schema, { ...batch, metadata });
}

t.test('requests that are nearly alike each give their own fields', async (t) => {
  const random = seededRandom(1);
  const bytes = (length) => Buffer.from(Array.from({ length }, () => random(2)));
  const sent = Array.from({ length: 5000 }, () => {
    const [method, field] = Object.entries(ROWS_FIELDS)[random(4)];
    // Most lengths repeat, and the others are enough to make all headers be forgotten several times.
    const length = random(3) === 0 ? random(6000) : random(12);
    const sink = method.startsWith('table') && { function_name: `f${random(2)}`, batch_index: [null, 0, 1][random(3)] };
    return { method, fields: { execution_id: bytes(3), ...sink, ...(field && { [field]: bytes(length) }) } };
  });
  const parsed = sent.map(({ method, fields }) => parseRequest(splitFrames(encodeRequest(method, fields))));
  const isSame = ({ method, fields }, index) =>
    parsed[index].method === method &&
    Object.entries(fields).every(([name, value]) => isDeepStrictEqual(value, parsed[index].fields[name]));
  t.strictSame(
    sent.filter((request, index) => !isSame(request, index)),
    [],
  );
  t.ok(new Set(parsed.map(({ fields }) => fields.execution_id)).size < 4500, 'some were recognized');
});
