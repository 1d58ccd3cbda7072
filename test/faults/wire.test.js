// Input that is not what the extension sends, given to the real binary.
import t from 'tap';
import { END_OF_STREAM, splitFrames } from '#protocol/ipc/frame';
import { project, recorded, start } from '../cli/binary.js';
import { open, projectPath } from '../support/sql.js';

const FUNCTIONS = 'fixtures/frames/functions.ts';
const { firstRequest } = recorded('scalar');
const requestFrames = splitFrames(firstRequest);
const batch = requestFrames.find(({ kind }) => kind === 'batch');

/** A worker that dies if it allocates half a gigabyte, or computes for ten seconds. */
function startCapped(args = []) {
  const command = [projectPath('bin/vgi-worker'), '--functions', FUNCTIONS, ...args];
  return start(['-c', 'ulimit -d 400000; ulimit -t 10; exec "$@"', 'sh', ...command], { binary: 'sh' });
}

/** The batch of the first request, with a body of `length` bytes promised and none of them sent. */
function promising(length) {
  const head = Buffer.from(batch.header.bytes);
  head.writeBigInt64LE(length, batch.header.message.locate(3));
  return head;
}

const repeated = (bytes, count) => Buffer.concat(Array(count).fill(bytes));

await t.test('what cannot be framed, or is past a limit, ends the worker at once', async (t) => {
  const small = ['--max-frame-bytes', '10000'];
  const { path } = project({ 'slow.js': 'await new Promise((resolve) => setTimeout(resolve, 60_000));' });
  const slow = ['--functions', path('slow.js')];
  const cases = {
    'plain text': [Buffer.from('SELECT 1;\n'), /not an Arrow IPC stream/],
    'a damaged header': [Buffer.from(batch.bytes).fill(0xa5, 8), /header is damaged/],
    'a huge header': [Buffer.from([255, 255, 255, 255, 248, 255, 255, 127]), /over the limit.*--max-frame-bytes/],
    'a huge body': [promising(2n ** 30n), /over the limit of 1073741824 \(--max-frame-bytes/],
    'a body past a chosen limit': [promising(10_000n), /over the limit of 10000 /, small],
    'a request with no end': [repeated(batch.bytes, 100), /over the limit of twice 10000 bytes/, small],
    'a flood of requests': [
      Buffer.concat([firstRequest, repeated(END_OF_STREAM, 70_000)]),
      /sent ahead .* over the limit of 65536 frames/,
      slow,
    ],
  };
  for (const [name, [input, expected, args]] of Object.entries(cases)) {
    const { child, ended } = startCapped(args);
    // The input stays open, so only the refusal can end the worker.
    child.stdin.write(input);
    const { status, stderr } = await ended;
    t.equal(status, 1, name);
    t.match(stderr, /^vgi-worker: .*\n$/, `${name}: one line`);
    t.match(stderr, expected, name);
  }
});

await t.test('a truncated frame', async (t) => {
  const { child, ended } = startCapped();
  child.stdin.end(firstRequest.subarray(0, -20));
  t.match(await ended, { status: 1, stderr: /^vgi-worker: the input ends inside a frame.*\n$/ });
});

await t.test('a request that can be framed gets an error reply, and the next is served', async (t) => {
  const replaced = (text, by) => Buffer.from(firstRequest.toString('latin1').replace(text, by), 'latin1');
  const outside = Buffer.from(batch.bytes);
  const buffers = batch.header.message.table(2).span(2, 16);
  outside.writeBigInt64LE(2n ** 40n, buffers.start + 16 * (buffers.count - 1));
  const cases = [
    [replaced('2.0.0', '3.0.0'), /version 3.0.0 and this worker speaks 2.0, 2.1 or 2.2: upgrade vgi-worker/],
    [replaced('vgi.v2', 'vgi.v9'), /speaks vgi.v2, not vgi.v9/],
    [
      Buffer.concat(requestFrames.map((frame) => (frame === batch ? outside : frame.bytes))),
      /outside the message body/,
    ],
    [END_OF_STREAM, /one batch, got 0/],
    [firstRequest, /^served$/],
  ];
  const { child, ended } = startCapped();
  child.stdin.end(Buffer.concat(cases.map(([request]) => request)));
  const { status, bytes } = await ended;
  const replies = splitFrames(bytes).filter(({ kind }) => kind === 'batch');
  const messages = replies.map((frame) => frame.header.metadata.get('vgi_rpc.log_message') ?? 'served');
  t.match(
    messages,
    cases.map(([, expected]) => expected),
  );
  t.equal(status, 0);
});

await t.test('the limits, as DuckDB meets them', async (t) => {
  const nested = (depth) => `SELECT length_of(${'['.repeat(depth)}i${']'.repeat(depth)}) FROM range(1) r(i)`;
  const wide = "SELECT sum(length_of(lpad(i::VARCHAR, 100000, 'x'))) FROM range(2048) r(i)";
  const db = await open(t, FUNCTIONS, { threads: 1, transport: 'stdio' });
  t.equal(await db.value(wide), 204_800_000n, '2048 values of 100 kB');
  t.equal(await db.value(nested(30)), 1);

  const args = ['--max-frame-bytes', '1000000', '--max-nesting-depth', '8'];
  const strict = await open(t, FUNCTIONS, { threads: 1, transport: 'stdio', args });
  await strict.fails(t, nested(9), /nested more than 8 deep \(--max-nesting-depth\)/);
  await strict.fails(t, wide.replace('2048', '11'), /over the limit of 1000000 \(--max-frame-bytes\)/);
  t.equal(await strict.value(nested(8)), 1);
});
