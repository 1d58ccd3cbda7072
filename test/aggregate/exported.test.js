import { crc32 } from 'node:zlib';
import t from 'tap';
import { open, SURVIVES_ERRORS } from '../support/sql.js';
import { createTables, FUNCTIONS } from './support.js';

const EXPORTED = 'fixtures/aggregate/exported.ts';
const db = await open(t, [...FUNCTIONS, EXPORTED], { threads: 2, transport: SURVIVES_ERRORS });
await createTables(db, 6000);

/** States in format 1. Users have stored such BLOBs, so never change these: every release must go on reading them. */
const FORMAT_1 = {
  keepsake:
    'VkdJUwEhAAAAlgKtbWFpbi5rZWVwc2FrZaExwpMApG5vdGWka2VwdJEA3AAoAsDUAADDB8u/+AAAAAAAAJELy3/4AAAAAAAA0wAAAAAAAAAF' +
    'kgy3LTExODA1OTE2MjA3MTc0MTEzMDM0MjSiw6mSDcQCANiTAKVhZ2FpbsOSCgGRAZYDAaEwAaNrZXkCkg7FAQAAAAAAAAAAAAAAAAAAAOA/' +
    'AAAAAAAA8D8AAAAAAAD4PwAAAAAAAABAAAAAAAAABEAAAAAAAAAIQAAAAAAAAAxAAAAAAAAAEEAAAAAAAAASQAAAAAAAABRAAAAAAAAAFkAA' +
    'AAAAAAAYQAAAAAAAABpAAAAAAAAAHEAAAAAAAAAeQAAAAAAAACBAAAAAAAAAIUAAAAAAAAAiQAAAAAAAACNAAAAAAAAAJEAAAAAAAAAlQAAA' +
    'AAAAACZAAAAAAAAAJ0AAAAAAAAAoQAAAAAAAAClAAAAAAAAAKkAAAAAAAAArQAAAAAAAACxAAAAAAAAALUAAAAAAAAAuQAAAAAAAAC9AkwSh' +
    'awGSBQKSBs4FJlwAkwcAxAEDkwcCxAEDkwcDxAEDkwcExAEDkwcFxAIDAJMHBsQCAwCTBwfEBAMAAACTBwjEBAMAAACTBwnEBAAAQECTBwzE' +
    'CAAAAAAAAAhAkwcKxAgEAAAAAAAAAJMHC8QIBAAAAAAAAACTBwHEAQCSCMQCAACVCQDTAAAAAAAAAH0CwpUJAQEC0wAAAAAAAAADkwkCBJMJ' +
    'A80TiJQJBQbNDhCVCQTTAAAAAAAAG1iidXPUAADEA3a0',
  packed: 'VkdJUwEjAAAAlgKrbWFpbi5wYWNrZWShYcORAJMApXZhbHVlp1ZBUkNIQVI0MfKBgVQ=',
};
const blobOf = (bytes) => `unhex('${Buffer.from(bytes).toString('hex')}')`;

await t.test('merged states give what one pass gives', async (t) => {
  await db.run(`CREATE TABLE daily AS
    SELECT i // 100 AS day, i % 7 AS g, scaled_mean_state(x, 2, 10) AS mean, batch_sum_state(n) AS total,
      packed_state(s, i) AS weight, careless_list_state(n ORDER BY i) AS items
    FROM parts GROUP BY ALL`);
  await db.same(
    t,
    `SELECT g, scaled_mean_merge(mean), batch_sum_merge(total), packed_merge(weight),
      careless_list_merge(items ORDER BY day) FROM daily GROUP BY g`,
    `SELECT i % 7 AS g, coalesce(avg(2 * x) + 10, -1), sum(n)::BIGINT, (sum(i) FILTER (s NOT NULL))::BIGINT,
      list(n ORDER BY i) FILTER (n NOT NULL) FROM t GROUP BY g`,
  );
  const moving = (call) => `SELECT day, ${call} OVER (ORDER BY day ROWS 20 PRECEDING)::BIGINT FROM daily WHERE g = 0`;
  const weights = 'SELECT i // 100 AS day, sum(i) AS weight, 0 AS g FROM t WHERE i % 7 = 0 GROUP BY 1';
  await db.same(t, moving('packed_merge(weight)'), `WITH daily AS (${weights}) ${moving('sum(weight)')}`);
  t.equal(await db.value('SELECT count(mean) FROM daily WHERE g = 3'), 0n, 'a group with no rows has no state');
  await db.fails(t, 'SELECT scaled_mean_state(x, 0) FROM t', 'scale cannot be 0');
});

await t.test('states of format 1 are read, and are what is written today', async (t) => {
  const [keepsake, packed] = Object.values(FORMAT_1).map((text) => blobOf(Buffer.from(text, 'base64')));
  t.equal(await db.value(`SELECT keepsake_merge(${keepsake})`), 'kept true');
  t.equal(await db.value(`SELECT packed_merge(state) FROM (SELECT ${packed} AS state FROM range(2))`), 82n);
  const written = "SELECT base64(keepsake_state(1, 'kept')) AS keepsake, base64(packed_state('x', 41)) AS packed";
  t.strictSame(await db.rows(written), [FORMAT_1]);
});

await t.test('a state that is damaged or foreign is refused', async (t) => {
  const state = Buffer.from(await db.value('SELECT scaled_mean_state(3)'));
  const merging = (...states) => `SELECT scaled_mean_merge(state) FROM unnest([${states}]) states(state)`;
  t.equal(await db.value(merging(blobOf(state), 'NULL')), 3);
  for (const at of [7, 20, state.length - 6, state.length - 1]) {
    await db.fails(t, merging(blobOf(state.with(at, state[at] ^ 1))), 'this state is damaged', `byte ${at} changed`);
  }
  await db.fails(t, merging(blobOf(state.subarray(0, -3))), 'this state is damaged', 'cut short');
  await db.fails(t, merging("'some other bytes'::BLOB"), 'not an exported state');
  const later = Buffer.from(state.with(4, 2));
  later.writeUInt32LE(crc32(later.subarray(0, -4)), later.length - 4);
  await db.fails(t, merging(blobOf(later)), 'format 2, which needs a later release', 'a later format');

  const made = (call) => `(SELECT ${call})`;
  await db.fails(t, merging(made('batch_sum_state(1)')), 'from main.batch_sum, not main.scaled_mean');
  for (const [constants, name] of [
    ['2', 'scale'],
    ['1, 5', 'offset'],
  ]) {
    const mixed = merging(blobOf(state), made(`scaled_mean_state(3, ${constants})`));
    await db.fails(t, mixed, `different constants: ${name} was`, name);
  }
  const mixedTypes = `[${made('packed_state(1, 1)')}, ${made("packed_state('1', 1)")}]`;
  await db.fails(t, `SELECT packed_merge(s) FROM unnest(${mixedTypes}) u(s)`, 'different types: INTEGER and VARCHAR');

  const next = await open(t, EXPORTED, { threads: 1, env: { VGI_TEST_VERSION: '2' } });
  await next.fails(t, merging(blobOf(state)), 'from version 1 of main.scaled_mean, which is now at 2', 'a version');
});
