import { setImmediate } from 'node:timers/promises';
import { RecordBatch, RecordBatchReader } from 'apache-arrow';
import t from 'tap';
import { recorded, run, start } from './binary.js';

const SERVE = ['--functions', 'fixtures/frames/functions.ts'];

/** The batches of each stream, decoded by apache-arrow and not by the code under test. */
function streams(bytes) {
  const found = [];
  for (const reader of RecordBatchReader.readAll(bytes)) {
    found.push([...reader].filter((batch) => batch.constructor === RecordBatch));
  }
  return found;
}

const record = (bytes) => streams(bytes)[0][0].get(0);

/** What the replies say: the functions listed, and each answer of the data stream that follows an `init` header. */
function summarise(bytes) {
  const replies = streams(bytes);
  const has = ([batch], name) => batch?.schema.fields.some((field) => field.name === name);
  const results = replies.filter((reply) => has(reply, 'result')).map(([batch]) => batch.get(0)?.result);
  const items = results
    .flatMap((result) => (result instanceof Uint8Array ? [...(record(result)?.items ?? [])] : []))
    .map(record);
  const data = replies.filter((_, index) => index > 0 && has(replies[index - 1], 'max_workers')).flat();
  return {
    functions: [...new Set(items.filter((item) => item.function_type).map((item) => item.name))].sort(),
    answers: data.map(
      (batch) => batch.metadata.get('vgi_rpc.log_level') ?? batch.toArray().map((row) => Object.values(row.toJSON())),
    ),
  };
}

const EXPECTED = {
  scalar: { function: 'shout', answers: [[['HELLO!'], [null], ['GRÜSSE!']]] },
  'scalar-try': { function: 'shout', answers: ['EXCEPTION', [['A!']], 'EXCEPTION', [['B!']]] },
  table: { function: 'squares', rows: [1, 2, 3, 4].map((n) => [n, BigInt(n * n)]) },
};

function check(t, { status, stderr, bytes }, expected) {
  t.strictSame({ status, stderr }, { status: 0, stderr: '' });
  const { functions, answers } = summarise(bytes);
  t.ok(functions.includes(expected.function), `lists ${expected.function}`);
  t.strictSame(expected.rows ? answers.flat() : answers, expected.rows ?? expected.answers);
}

for (const [name, expected] of Object.entries(EXPECTED)) {
  t.test(`${name}, whole`, async (t) => check(t, await run(SERVE, { input: recorded(name).bytes }), expected));

  t.test(`${name}, a few bytes at a time`, async (t) => {
    const { bytes, firstRequest } = recorded(name);
    const { child, ended } = start(SERVE);
    // Until it has answered once the worker may not be reading, and the pieces would run together.
    child.stdin.write(firstRequest);
    await new Promise((resolve) => child.stdout.once('data', resolve));
    for (let at = firstRequest.length, size = 1; at < bytes.length; at += size, size = (size % 7) + 1) {
      child.stdin.write(bytes.subarray(at, at + size));
      await setImmediate();
    }
    child.stdin.end();
    check(t, await ended, expected);
  });

  t.notMatch(
    recorded(name).bytes.toString('latin1'),
    /functions\.ts|\/(home|Users|tmp)\//,
    `${name} names no machine's paths`,
  );
}
