// What errors and logs must not show.
import t from 'tap';
import { run } from '../cli/binary.js';
import { open } from '../support/sql.js';

const FUNCTIONS = 'fixtures/transport/leaky.ts';

await t.test('a secret, however it is spelled', async (t) => {
  const db = await open(t, FUNCTIONS, { threads: 1 });
  await db.run(String.raw`CREATE SECRET (TYPE api, key 'Pass''w"0\rd!2024 (é&~)x')`);
  const message = await db.fails(t, 'SELECT spelled()', /basic (\w{0,8}\[secret\][\w=]{0,4},?){3}\n/);
  t.strictSame(message.match(/(?<==<).*(?=>)/g), Array(11).fill('[secret]'));
  await db.fails(t, 'SELECT key_as_result()', /expected INTEGER but got the string .\[secret\]. /);

  await db.run(
    `CREATE OR REPLACE SECRET (TYPE api, key '${Array.from({ length: 800 }, (_, index) => `long/${index}`).join('+')}')`,
  );
  t.notMatch(await db.fails(t, 'SELECT spelled()', /form=<(\[secret\])+>/), 'long');
});

await t.test("a row's control characters, on the stderr of `sql`", async (t) => {
  const row = "chr(27) || '[2J' || chr(13) || chr(155)";
  const ours = await run(['sql', '--functions', FUNCTIONS, `SELECT shown(s) FROM (SELECT ${row}) t(s)`]);
  for (const start of ['log', 'out', 'err', 'bad']) t.match(ours.stderr, String.raw`${start} \x1b[2J\x0d\x9b`);
  const duckdbs = await run(['sql', `SELECT (${row})::INTEGER`]);
  t.match(duckdbs.stderr, String.raw`'\x1b[2J\x0d\x9b'`);
  t.notMatch(ours.stderr + duckdbs.stderr, /[^\P{Cc}\n]/u);
});
