import { existsSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { run } from '../cli/binary.js';
import { eventually } from '../support/eventually.js';
import { startTransport } from '../support/servers.js';
import { attachTo, open } from '../support/sql.js';
import { survivesLostReplies } from './lost-replies.js';
import { newPause } from './pauses.js';
import { call, startProxy } from './proxy.js';
import { FUNCTIONS } from './suite.js';

const TOKEN = 'correct-horse-battery';
const ARROW = { 'content-type': 'application/vnd.apache.arrow.stream' };
const ONES = '(SELECT 1::BIGINT AS n FROM range(9000))';
const newFile = () => newPause().file;
const UNSURE = /cannot tell whether DuckDB sent a call twice.*cookie/;

const db = await open(t, FUNCTIONS, { transport: 'http', threads: 1 });

await t.test('a request that arrives twice is applied once', (t) => survivesLostReplies(t, db, [db.server]));

await t.test('through a proxy', async (t) => {
  const proxy = await startProxy(t, db.location);
  const far = await attachTo(t, { ...db, location: proxy.location }, { threads: 1 });

  proxy.tamper = ({ headers }) => delete headers.cookie;
  await far.fails(t, `SELECT total(n) FROM ${ONES}`, UNSURE, 'no cookies');
  proxy.tamper = () => {};

  // DuckDB keeps only the first cookie of a reply.
  let replyCount = 0;
  proxy.lose = (_, { headers }) => void (++replyCount % 10 === 0 && headers['set-cookie']?.unshift('own=1; Path=/'));
  await far.fails(t, 'SELECT total(1) FROM range(102400)', UNSURE, "a cookie of the proxy's own");
  await far.same(t, 'SELECT total(n) FROM range(102400) t(n)', 'SELECT sum(n)::BIGINT FROM range(102400) t(n)');
  proxy.lose = () => {};

  // The client gives up on a call that is blocking its process, and sends it again.
  const pause = newPause();
  let updateCount = 0;
  proxy.cut = ({ url }) => (url.endsWith('aggregate_update') && ++updateCount === 1 ? pause.reached() : undefined);
  const count = far.value(`SELECT blocking_count(if(n = 0, '${pause.file}', '')) FROM range(3000) t(n)`);
  await eventually(() => updateCount === 2);
  // A later request that the supervisor has answered shows that it has passed on the repeat.
  await db.run('FROM numbers(1)');
  pause.release();
  t.equal(await count, 3000, 'a repeat that arrives before the answer');

  /** Changes one byte, a little after the name of the id's owner, in the requests for `route`. */
  const alter = (route, name) => (request) => {
    const at = request.url.endsWith(route) ? request.body.indexOf(name) : -1;
    if (at >= 0) request.body[at + name.length + 12] ^= 1;
  };
  const replica = Buffer.from(db.server.log()[0].replica, 'hex');
  proxy.tamper = alter('init/exchange', replica.toString('base64', 0, 6));
  await far.fails(t, 'SELECT count(*) FROM numbers(10)', /no such stream/);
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
  const [exposed, empty, taken, missing] = await Promise.all([
    serve(['--http', 'not-loopback.invalid:0']),
    serve(['--http', '0'], { VGI_WORKER_TOKEN: '' }),
    serve(['--http', new URL(db.location).host, '--workers', '1']),
    serve(['--http', '0', '--workers', '1', '--functions', 'missing.ts']),
  ]);
  t.match(missing, /^1 Cannot load .*missing.ts/);
  t.match(exposed, /^1 .*not a loopback address, so it needs a bearer token/);
  t.match(empty, /^1 VGI_WORKER_TOKEN must hold a token/);
  t.match(taken, /^1 .*address already in use/);
});

await t.test('a token and limits', async (t) => {
  const args = ['--workers', '1', '--max-request-bytes', '100000', '--max-decompressed-bytes', '200000'];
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

  const entry = worker.server.log().find(({ status }) => status === 401);
  t.match(entry, { event: 'request', method: 'POST', route: /^catalog_/, outcome: 'refused', ms: Number });
  t.notMatch(worker.server.output(), TOKEN);
});

await t.test('a stream that goes unused is closed', async (t) => {
  const hasty = await open(t, FUNCTIONS, {
    transport: 'http',
    threads: 1,
    args: ['--workers', '1', '--stream-timeout', '2'],
  });
  const [pause, closed] = [newPause(), newFile()];
  const pausing = `SELECT sum(after(if(n = 1, '${pause.file}', ''), n)) FROM eventful('', closedFile := '${closed}')`;
  const failure = hasty.fails(t, pausing, /no such stream.*--stream-timeout/);
  await pause.reached();
  await eventually(() => existsSync(closed));
  pause.release();
  await failure;
});

await t.test('at the limit on streams', async (t) => {
  const args = ['--workers', '1', '--max-streams', '1'];
  const small = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args });
  const nested = (double) => `SELECT sum(${double}(${double}(n))) FROM range(9000) t(n)`;
  await small.same(t, nested('doubled'), nested('2 * '), { message: 'scalars take turns at the one place' });
  await small.fails(t, 'SELECT TRY(doubled(n)) FROM numbers(9000)', /1 streams open.*--max-streams/);
});

await t.test('replies stay under the size that the client takes', async (t) => {
  const setup = 'SET vgi_http_accepted_max_response_bytes = 300000';
  const modest = await attachTo(t, db, { threads: 1, setup });
  const expected = "SELECT if(n % 7 = 3, NULL, lpad(n::VARCHAR, 100, '.')) FROM range(10000) t(n)";
  await modest.same(t, 'FROM texts(10000, 100)', expected, { ordered: true });
  await modest.fails(t, 'FROM texts(1, 300000)', /cannot be split.*vgi_http_accepted_max_response_bytes/);
});

await t.test('late in a long stream, when a process reads the connection itself', async (t) => {
  const args = ['--workers', '1', '--auth', 'fixtures/transport/auth.ts'];
  const attach = { bearer_token: 'ada.secret' };
  const ada = await open(t, FUNCTIONS, { transport: 'http', threads: 1, args, attach });
  const BATCHES = 60;
  const rows = `(FROM range(${BATCHES * 2048}) t(n) WHERE n % 16 = 15)`;

  await ada.same(t, `SELECT total(n) FROM ${rows}`, `SELECT sum(n)::BIGINT FROM ${rows}`);
  const logged = (route) => ada.server.log().filter((entry) => entry.route === route && entry.user === 'ada');
  await eventually(() => logged('aggregate_finalize').length > 0);
  t.equal(logged('aggregate_update').length, BATCHES, 'every request is logged');
  const { body } = await call(`${ada.location}/metrics`, { headers: { authorization: 'Bearer ada.secret' } });
  t.match(String(body), `vgi_requests_total{route="aggregate_update",outcome="ok"} ${BATCHES}\n`);

  const proxy = await startProxy(t, ada.location);
  const far = await attachTo(t, { ...ada, location: proxy.location }, { threads: 1, attach });
  for (const [token, refusal] of Object.entries({ 'eve.secret': /rejected/, 'bob.secret': /another user's/ })) {
    let count = 0;
    proxy.tamper = ({ url, headers }) => {
      if (url.endsWith('aggregate_update') && ++count === BATCHES) headers.authorization = `Bearer ${token}`;
    };
    await far.fails(t, `SELECT total(n) FROM ${rows}`, refusal, token);
  }

  const lastRow = BATCHES * 2048 - 1;
  const endedBy = (mischief) => `SELECT count(TRY(after(if(n = ${lastRow}, '${mischief}', ''), n))) FROM ${rows}`;
  await ada.fails(t, endedBy('kill'), /killed or crashed/);
  await ada.fails(t, endedBy('exit'), /process.exit\(0\)/);
});

await t.test('SIGTERM lets a running query finish, even when the pool gets it too', async (t) => {
  const halfway = newPause();
  const count = db.value(`SELECT count(*) FROM eventful('${halfway.file}')`);
  process.kill(await halfway.reached(), 'SIGTERM');
  const ended = db.server.stop('SIGTERM');
  await eventually(async () => (await call(`${db.location}/health`)).status === 503);
  halfway.release();
  t.equal(await count, 40000n);
  t.equal(await ended, 0);
});
