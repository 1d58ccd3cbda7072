// Resources, values from libraries, and the row that an error names.
import { copyFileSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../support/eventually.js';
import { open, projectPath, SURVIVES_ERRORS, temporaryDirectory } from '../support/sql.js';

const FUNCTIONS = 'fixtures/app/functions.ts';
const db = await open(t, FUNCTIONS, { threads: 2, transport: SURVIVES_ERRORS });

function eventLog() {
  const EVENT_LOG = join(temporaryDirectory(), 'events');
  writeFileSync(EVENT_LOG, '');
  return { env: { EVENT_LOG }, events: () => readFileSync(EVENT_LOG, 'utf8').split('\n').slice(0, -1) };
}

t.test('every shape gets its resources, and each process closes what it opened', async (t) => {
  const { env, events } = eventLog();
  const own = await open(t, FUNCTIONS, { threads: 1, env, transport: 'stdio' });
  const calls = [
    'SELECT in_scalar(1)',
    'SELECT column_42 FROM in_table()',
    'FROM in_stream((SELECT 1))',
    'FROM in_buffer((SELECT 1))',
  ];
  for (const sql of calls) {
    t.equal(await own.value(sql), 42, sql);
    await own.run('FROM vgi_worker_pool_flush()');
  }
  t.strictSame(await db.value('SELECT in_aggregate(1)'), { n: 42, absent: null });
  const processes = (event) =>
    events()
      .flatMap((line) => line.split(`${event} `).slice(1))
      .sort();
  await eventually(() => processes('close').length === processes('open').length);
  t.strictSame(processes('close'), [...new Set(processes('open'))]);
  await db.fails(t, 'SELECT TRY(unloadable(range)) FROM range(2)', 'unloadable (resource broken)');
});

t.test('an edit closes a resource before it is opened again', async (t) => {
  const directory = temporaryDirectory();
  const file = join(directory, 'functions.ts');
  copyFileSync(projectPath(FUNCTIONS), file);
  symlinkSync(projectPath('node_modules'), join(directory, 'node_modules'));
  const { env, events } = eventLog();
  const own = await open(t, file, { threads: 1, env, transport: 'stdio' });
  const pid = await own.value('SELECT process_id()');
  await own.run('SELECT process_id()');
  writeFileSync(file, readFileSync(file, 'utf8').replace('answer: 42', 'answer: 43'));
  t.equal(await own.value('SELECT in_scalar(1)'), 43);
  t.strictSame(events(), [`open ${pid}`, `close ${pid}`, `open ${pid}`]);
});

t.test('JSON_OF validates in both directions', async (t) => {
  await db.same(
    t,
    `SELECT tag_count('{"id": 1, "tags": ["a"]}'), tag_count('{"id": 1}'), first_ids(['{"id": 7}'::JSON])`,
    'SELECT 1, 0, 7::DOUBLE',
  );
  await db.same(t, 'SELECT order_of(1), order_of(NULL)', `SELECT '{"id":1,"tags":[]}'::JSON, NULL::JSON`);
  await db.fails(t, `SELECT tag_count('{"id": 1, "tags": [2]}')`, /argument order: .*its schema refuses: tags\.0: /);
  await db.fails(t, "SELECT order_of('nan')", /order_of \(compute\), result: .*its schema refuses: id: /);
  await db.fails(t, "SELECT any_json('inf')", 'which JSON cannot hold');
  await db.fails(t, `SELECT tag_count('{"id": 9007199254740993}')`, 'too large to be read exactly');
  await db.same(t, `SELECT host_of('"http://a.b/c"')`, "SELECT 'a.b'", { message: 'a schema may make any object' });
  const mixed = `FROM (VALUES ('{"id": 1}'), ('{"id": "x"}')) v(j)`;
  t.strictSame(await db.column(`SELECT TRY(tag_count(j::JSON)) ${mixed}`), [0, null], 'a bad row fails alone');
});

t.test('lenient takes results as libraries give them', async (t) => {
  const event = {
    day: '2024-02-29',
    at: '2024-02-29T13:00:00.5+01:00',
    zoned: '2024-02-29T12:00:00Z',
    clock: '13:45:00',
  };
  const given = { ...event, parts: [{ n: 1, extra: 2 }, {}], unknown: true };
  const expected = `SELECT DATE '2024-02-29' AS day, TIMESTAMP '2024-02-29 12:00:00.5' AS at,
    TIMESTAMPTZ '2024-02-29 12:00:00+00' AS zoned, TIME '13:45:00' AS clock, [{n: 1}, {n: NULL}] AS parts`;
  const andNulls = `${expected} UNION ALL SELECT NULL, NULL, NULL, NULL, NULL`;
  await db.same(t, `SELECT unnest(parsed_event('${JSON.stringify(given)}'))`, expected);
  await db.same(t, `FROM event_rows('${JSON.stringify([given, { other: 1 }])}')`, andNulls);
  const columns = '{"day": ["2024-02-29T00:00:00.000Z", null], "next": "page 2"}';
  await db.same(
    t,
    `SELECT day, clock FROM event_columns('${columns}')`,
    "VALUES (DATE '2024-02-29', NULL::TIME), (NULL, NULL)",
  );
  t.strictSame(await db.column("SELECT first_word(unnest(['a b', '!']))"), ['a', null]);

  const refused = {
    day: ['02/03/2024', '2024-02-29T13:00:00Z'],
    zoned: ['2024-02-29T12:00:00'],
    parts: [[[1]], [{ n: 1.5 }]],
  };
  for (const [field, values] of Object.entries(refused)) {
    for (const value of values)
      await db.fails(t, `SELECT parsed_event('${JSON.stringify({ [field]: value })}')`, `(at .${field}`);
  }
});

t.test("an error names its row's arguments, shortened", async (t) => {
  const rows = "FROM range(5000) r(i), (SELECT repeat('x', 500) AS long)";
  const named = /too round\n {2}with n = 3000n, note = 'x{79}…\n/;
  await db.fails(t, `SELECT sum(fussy(i, long)) ${rows}`, named);
  await db.fails(t, `SELECT sum(fussy_later(i, long)) ${rows}`, named);
  await db.fails(t, `SELECT sum(m) ${rows}, fussy_rows(i, long)`, named);
  await db.fails(t, `SELECT fussy_sum(i, long) ${rows}`, named);
  await db.fails(t, 'SELECT halved(unnest([2, 2, 4, 7, 8]))', /halved \(compute\), result: .*\n {2}with n = 7\b/);

  const remote = await open(t, FUNCTIONS, { transport: 'http', args: ['--workers', '1'] });
  for (const name of ['fussy', 'fussy_sum']) {
    await remote.fails(t, `SELECT ${name}(i, long) ${rows}`, /too round\n {2}at /, `a server leaves them out: ${name}`);
  }
});
