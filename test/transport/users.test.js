import { generateKeyPair, UnsecuredJWT } from 'jose';
import t from 'tap';
import { run } from '../cli/binary.js';
import { startTransport } from '../support/servers.js';
import { attachTo } from '../support/sql.js';
import { startIssuer } from './issuer.js';
import { call, startProxy } from './proxy.js';
import { FUNCTIONS } from './suite.js';

const ROWS = '(FROM range(9000) t(n))';
/** A query of each shape that keeps something on the server, with a route on which it makes several calls. */
const STATEFUL = [
  ['init/exchange', 'SELECT sum(n) FROM numbers(9000)'],
  ['init/exchange', `SELECT sum(abs(n)) // 2 FROM with_total(${ROWS})`],
  ['aggregate_update', `SELECT total(n) FROM ${ROWS}`],
  ['table_buffering_process', `SELECT sum(n) FROM spooled(${ROWS})`],
];
const SUM = 40495500n;

async function serve(t, args, env) {
  const worker = await startTransport('http', { functions: FUNCTIONS, args: ['--workers', '1', ...args], env });
  t.teardown(() => worker.stop());
  const statusFor = async (token) =>
    (await call(`${worker.location}/metrics`, { headers: token && { authorization: `Bearer ${token}` } })).status;
  return { ...worker, statusFor };
}

/** Has the proxy put another token on the second request for `route`. */
function swapToken(proxy, route, token) {
  let count = 0;
  proxy.tamper = ({ url, headers, body }) => {
    if (url.endsWith(route) && !body.includes('vgi_rpc.cancel') && ++count === 2)
      headers.authorization = `Bearer ${token}`;
  };
}

await t.test('--auth', async (t) => {
  const worker = await serve(t, ['--auth', 'fixtures/transport/auth.ts'], { VGI_WORKER_TOKEN: 'for-the-scraper' });
  const proxy = await startProxy(t, worker.location);
  const attachWith = (token) =>
    attachTo(t, { ...worker, location: proxy.location }, { threads: 1, attach: { bearer_token: token } });
  await t.rejects(attachWith('eve.secret'), /rejected/);
  const ada = await attachWith('ada.secret');
  t.equal(await ada.value('SELECT who_am_i()'), 'ada of data');

  for (const [route, sql] of STATEFUL) {
    swapToken(proxy, route, 'ada.other-secret');
    t.equal(await ada.value(sql), SUM, `another token of the same user: ${sql}`);
    swapToken(proxy, route, 'bob.secret');
    await ada.fails(t, sql, /is another user's|no such stream for this user/);
  }

  const statuses = [];
  const tokens = [undefined, 'for-the-scraper', 'down.secret', 'sloppy.secret', 'exit.secret', 'bob.later-secret'];
  for (const token of tokens) statuses.push(await worker.statusFor(token));
  t.strictSame(statuses, [401, 200, 503, 503, 503, 200]);
  const log = worker.server.log();
  t.strictSame(new Set(log.map(({ user }) => user)), new Set([undefined, 'ada', 'bob']));
  t.match(
    log.flatMap(({ error }) => error ?? []),
    [/auth.ts: the directory cannot look up \[secret\]/, /must give null, or \{ principal/, /killed or crashed/],
  );
  t.notMatch(worker.server.output(), /\.[\w-]*secret|for-the-scraper/);
});

await t.test('--oidc-issuer', async (t) => {
  const issuer = await startIssuer(t, 'sql-functions');
  const oidc = ['--oidc-issuer', issuer.url, '--oidc-audience', 'sql-functions'];
  const worker = await serve(t, oidc);

  issuer.hasKeys = false;
  t.equal(await worker.statusFor(await issuer.sign({ sub: 'ada' })), 503, 'an issuer that is down');
  issuer.hasKeys = true;
  const expired = await issuer.sign({ sub: 'ada', exp: 1 });
  const invalid = {
    expired,
    'for ever': await issuer.sign({ sub: 'ada', exp: undefined }),
    'another audience': await issuer.sign({ sub: 'ada', aud: 'mail' }),
    'another issuer': await issuer.sign({ sub: 'ada', iss: `${issuer.url}/other` }),
    'another key': await issuer.sign({ sub: 'ada' }, (await generateKeyPair('ES256')).privateKey),
    'no subject': await issuer.sign({}),
    unsigned: new UnsecuredJWT({ sub: 'ada', iss: issuer.url, aud: 'sql-functions', exp: 2 ** 32 }).encode(),
    'no JWT': 'hello',
  };
  for (const [name, token] of Object.entries(invalid)) t.equal(await worker.statusFor(token), 401, name);

  const proxy = await startProxy(t, worker.location);
  const login = { threads: 1, attach: { oauth_refresh_token: 'ada' } };
  const ada = await attachTo(t, { ...worker, location: `${proxy.location}/behind/a/prefix` }, login);
  t.equal(await ada.value('SELECT who_am_i()'), 'ada of data', 'DuckDB finds the issuer, and logs in');
  for (const [route, sql] of STATEFUL) {
    const grantCount = issuer.grants.length;
    swapToken(proxy, route, expired);
    t.strictSame([await ada.value(sql), issuer.grants.length], [SUM, grantCount + 1], `across a refresh: ${sql}`);
  }

  const withClient = await serve(t, [...oidc, '--oidc-client-id', 'duckdb']);
  t.equal(await (await attachTo(t, withClient, login)).value('SELECT who_am_i()'), 'ada of data', 'an access token');
  t.equal(issuer.grants.at(-1).client_id, 'duckdb');

  const refusals = [
    [['--oidc-issuer', issuer.url], /needs both/],
    [['--oidc-issuer', `${issuer.url}/`, '--oidc-audience', 'a'], /exactly the name/],
    [['--oidc-issuer', 'ftp://127.0.0.1', '--oidc-audience', 'a'], /must be an https/],
    [['--auth', FUNCTIONS], /default export .* must be a function/],
  ];
  for (const [args, stderr] of refusals) {
    t.match(await run(['serve', '--functions', FUNCTIONS, '--http', '0', ...args]), { status: 1, stderr });
  }
});
