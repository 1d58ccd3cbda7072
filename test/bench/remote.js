// A job against a paid API on loopback, and a large memo.
import { FUNCTIONS, keysTable, startApi } from '../remote/api.js';
import { startTransport } from '../support/servers.js';
import { openBench } from './engine.js';
import { takeTurns, watch } from './measure.js';
import { figure, ratio, startTable } from './report.js';

const PER_SECOND = 50;
const JOB = { rows: 200_000, keys: 20_000, keysPerRequest: 100 };
const MEMO_KEYS = 1_000_000;
/** The system keeps the peak of a process's memory, so looking this seldom misses nothing, and leaves the timing alone. */
const ONCE_A_SECOND = 1000;

const checked = (bench, sql, expected) => async () => {
  const actual = await bench.answer(sql);
  if (actual !== expected) throw new Error(`${sql} gave ${actual} and not ${expected}`);
};

async function timed(action) {
  return (await takeTurns({ action }, 1)).action;
}

async function withApi(threads, use) {
  const cleanUps = [];
  const api = await startApi({ teardown: (cleanUp) => cleanUps.push(cleanUp) });
  const worker = await startTransport('stdio', {
    functions: FUNCTIONS,
    env: { ...api.env, PER_SECOND: `${PER_SECOND}` },
  });
  const bench = await openBench({}, { threads });
  await bench.attach('fns', worker);
  await use(api, bench);
  await bench.close();
  for (const cleanUp of cleanUps) cleanUp();
}

async function paidJob(api, bench) {
  const refused = { 429: 0, 500: 0 };
  api.respond = ({ arrivedAt }) => {
    const isOver = api.requests.at(-1 - PER_SECOND)?.arrivedAt > arrivedAt - 1000;
    const status = isOver ? 429 : api.requests.length % 50 === 25 ? 500 : 200;
    refused[status]++;
    return { status };
  };
  await bench.answer(keysTable(JOB.rows, JOB.keys));
  const query = (f) => `SELECT sum(hash(${f}(key))) FROM t`;
  const run = checked(bench, query('fns.in_bulk'), await bench.answer(query('upper')));
  const allowed = (1000 * JOB.keys) / JOB.keysPerRequest / PER_SECOND;
  const headings = ['Run', 'Keys billed', 'Requests', 'Status 429', 'Status 500', 'Milliseconds', 'Against the limit'];
  const printRow = startTable(`${figure(JOB.rows)} rows with ${figure(JOB.keys)} keys, 8 threads`, headings);
  for (const title of ['First', 'Second']) {
    const time = await timed(run);
    const counts = [api.billed.length, api.requests.length, refused[429], refused[500], time];
    printRow(title, ...counts.map(figure), api.billed.length > 0 ? ratio(time / allowed) : '');
    Object.assign(api, { billed: [], requests: [] });
    Object.assign(refused, { 429: 0, 500: 0 });
    await bench.endWorkers();
  }
}

async function largeMemo(_, bench) {
  await bench.answer(`CREATE TABLE t AS SELECT 'user-' || i || '@example.org' AS key FROM range(${MEMO_KEYS}) r(i);
    CREATE TABLE shuffled AS FROM t ORDER BY hash(key)`);
  const query = (f, table) => `SELECT sum(hash(${f}(key))) FROM ${table}`;
  const expected = await bench.answer(query('', 't'));
  const printRow = startTable(`A memo of ${figure(MEMO_KEYS)} keys`, ['Query', 'Threads', 'Rows a second', 'Peak MB']);
  const cases = [
    ['Filling it', 't', 1],
    ...[1, 2].flatMap((threads) => [
      ['Reading it in the same order', 't', threads],
      ['Reading it in another order', 'shuffled', threads],
    ]),
  ];
  for (const [title, table, threads] of cases) {
    await bench.answer(`SET threads = ${threads}`);
    const read = checked(bench, query('fns.same_in_bulk', table), expected);
    await bench.endWorkers();
    let time;
    const { memory } = await watch(
      async () => {
        time = await timed(read);
      },
      undefined,
      ONCE_A_SECOND,
    );
    printRow(title, threads, figure((1000 * MEMO_KEYS) / time), figure(memory));
  }
}

export async function remote({ only = '' }) {
  if (new RegExp(only).test('job')) await withApi(8, paidJob);
  if (new RegExp(only).test('memo')) await withApi(1, largeMemo);
}
