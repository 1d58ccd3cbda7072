import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { run } from '../cli/binary.js';
import { eventually, startTransport } from '../support/servers.js';
import { attachTo, open, temporaryDirectory } from '../support/sql.js';
import { survivesLostReplies } from './lost-replies.js';
import { call, startProxy } from './proxy.js';
import { FUNCTIONS } from './suite.js';

const TOKEN = 'correct-horse-battery';
const ARROW = { 'content-type': 'application/vnd.apache.arrow.stream' };
const ONES = '(SELECT 1::BIGINT AS n FROM range(9000))';
const newFile = () => join(temporaryDirectory(), 'file');

const db = await open(t, FUNCTIONS, { transport: 'http', threads: 1 });

await t.test('a request that arrives twice is applied once', (t) => survivesLostReplies(t, db, [db.server]));

await t.test('through a proxy', async (t) => {
  const proxy = await startProxy(t, db.location);
  const far = await attachTo(t, { ...db, location: proxy.location }, { threads: 1 });

  proxy.tamper = ({ headers }) => delete headers.cookie;
  await far.fails(
    t,
    `SELECT total(n) FROM ${ONES}`,
    /cannot tell whether DuckDB sent a call twice.*cookies/,
    'no cookies',
  );

  /** Changes one byte, a little after the issuing replica's name, in the requests for `route`. */
  const alter = (route, name) => (request) => {
    const at = request.url.endsWith(route) ? request.body.indexOf(name) : -1;
    if (at >= 0) request.body[at + name.length + 1] ^= 1;
  };
  const replica = Buffer.from(db.server.log()[0].replica, 'hex');
  proxy.tamper = alter('init/exchange', replica.toString('base64', 0, 6));
  await far.fails(t, 'SELECT count(*) FROM numbers(10)', /stream token was altered/);
  proxy.tamper = alter('aggregate_update', replica);
  await far.fails(t, `SELECT total(n) FROM ${ONES}`, /execution id was altered/);
  proxy.tamper = (request) => {
    // The last id in this request is the one that `combine` gave.
    if (request.body.includes('second')) request.body.write('sekond', request.body.lastIndexOf('second'));
  };
  await far.fails(t, `FROM counted(${ONES})`, /finalize id was altered/);
});

await t.test('without a token, a web page cannot call', async (t) => {
  const post = async (headers) =>
    (await call(`${db.location}/vgi.v2/bind`, { method: 'POST', headers, body: 'x' })).status;
  t.equal(await post({ 'content-type': 'text/plain' }), 415);
  t.equal(await post({ ...ARROW, host: 'page.example' }), 403);
  t.equal(await post({ ...ARROW, origin: 'http://localhost:3000' }), 403);
  t.strictSame(await db.rows('FROM caller()'), [{ guest: true }]);
  const junk = await call(`${db.location}/vgi.v2/bind`, { method: 'POST', headers: ARROW, body: 'junk' });
  t.match(String(junk.body), /not an Arrow IPC stream/);
});

await t.test('a server that cannot start says why', async (t) => {
  const serve = async (args, env) => {
    const { status, stderr } = await run(['serve', '--functions', FUNCTIONS, ...args], { env });
    return `${status} ${stderr}`;
  };
  const [exposed, empty, taken] = await Promise.all([
    serve(['--http', 'not-loopback.invalid:0']),
    serve(['--http', '0'], { VGI_WORKER_TOKEN: '' }),
    serve(['--http', new URL(db.location).host]),
  ]);
  t.match(exposed, /^1 .*not a loopback address, so it needs a bearer token/);
  t.match(empty, /^1 VGI_WORKER_TOKEN must hold a token/);
  t.match(taken, /^1 .*address already in use/);
});

await t.test('a token and limits', async (t) => {
  const args = [
    '--max-request-bytes',
    '100000',
    '--max-decompressed-bytes',
    '200000',
    '--max-streams',
    '2',
    '--stream-timeout',
    '0.4',
  ];
  const worker = await startTransport('http', { functions: FUNCTIONS, args, env: { VGI_WORKER_TOKEN: TOKEN } });
  t.teardown(() => worker.stop());
  await t.rejects(attachTo(t, worker), /bearer_token/);
  await t.rejects(attachTo(t, worker, { attach: { bearer_token: `${TOKEN}x` } }), /rejected/);
  t.equal((await call(`${worker.location}/health`)).status, 200);

  const member = await attachTo(t, worker, {
    attach: { bearer_token: TOKEN },
    threads: 1,
    setup: 'CALL enable_logging()',
  });
  t.strictSame(await member.rows('FROM caller()'), [{ member: true }]);
  t.match(await member.column("SELECT message FROM duckdb_logs WHERE message LIKE '%onBind auth%'"), [
    /authenticated: true/,
  ]);

  await member.fails(
    t,
    'FROM spooled((SELECT md5(i::VARCHAR) || sha256(i::VARCHAR) || sha1(i::VARCHAR) FROM range(2048) t(i)))',
    /413.*over the limit/s,
  );
  const headers = { ...ARROW, authorization: `Bearer ${TOKEN}`, 'content-encoding': 'gzip' };
  const post = (body) => call(`${worker.location}/vgi.v2/bind`, { method: 'POST', headers, body });
  t.match(String((await post(Buffer.alloc(100_001))).body), /100000 bytes \(--max-request-bytes\)/);
  t.match(String((await post(gzipSync(Buffer.alloc(200_001)))).body), /200000 bytes \(--max-decompressed-bytes\)/);

  // The client vanishes after its first rows, with no cancel.
  const closed = newFile();
  await member.run('SET vgi_cancel_enabled = false');
  await member.run(`FROM eventful('', closedFile := '${closed}') LIMIT 1`);
  t.notOk(existsSync(closed));
  await eventually(() => existsSync(closed));
  await member.fails(t, 'SELECT doubled(doubled(doubled(i))) FROM range(9) t(i)', /2 streams open.*--max-streams/);

  const entry = worker.server.log().find(({ status }) => status === 401);
  t.match(entry, { event: 'request', method: 'POST', route: /^catalog_/, outcome: 'refused', ms: Number });
  t.notMatch(worker.server.output(), TOKEN);
});

await t.test('a scan whose stream has expired fails', async (t) => {
  const hasty = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args: ['--stream-timeout', '0.3'] });
  const pausing = 'SELECT count(*) FROM numbers(50000) WHERE if(n = 1, sleep_ms(600) IS NULL, true)';
  await hasty.fails(t, pausing, /closed this query's stream/);
  await hasty.fails(t, "SELECT count(*) FROM eventful('exit')", /ended the worker with process.exit\(0\)/);
  t.equal(await hasty.server.ended, 1);
});

await t.test('at the limit, the streams of finished scalar queries make room', async (t) => {
  const small = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args: ['--max-streams', '1'] });
  const query = 'SELECT sum(doubled(i)) FROM range(4) t(i)';
  t.equal(await small.value(query), 12n);
  await small.fails(t, query, /--max-streams/);
  await sleep(5100);
  t.equal(await small.value(query), 12n);
});

await t.test('SIGTERM lets a running query finish', async (t) => {
  const halfway = newFile();
  const count = db.value(`SELECT count(*) FROM eventful('${halfway}')`);
  await eventually(() => existsSync(halfway) && readFileSync(halfway, 'utf8'));
  const ended = db.server.stop('SIGTERM');
  await eventually(async () => (await call(`${db.location}/health`)).status === 503);
  t.equal(await count, 40000n);
  t.equal(await ended, 0);
});
