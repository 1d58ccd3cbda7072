// Runs random statements and transactions on the tables of fixtures/writes, and on twins in a DuckDB of their own.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { openEngine } from '#lib/duckdb/engine';
import { seededRandom } from '../faults/support.js';

const TABLES = ['items', 'others'];
const COLUMNS = "id BIGINT PRIMARY KEY, a BIGINT, b BIGINT DEFAULT 7, name VARCHAR NOT NULL DEFAULT 'unnamed'";
const KILL_POINTS = ['in a scan', 'in a callback', 'before delivery', 'before the commit', 'after the commit'];
/** The only errors that a sound statement may have where DuckDB's own table takes it. */
const DOCUMENTED_ERRORS = /primary key that another of its rows had/;

const TWO_MATCHES = 'range(2) twice';

class Generator {
  nextKey = 100;

  constructor(random) {
    this.random = random;
  }

  pick(...choices) {
    const choice = choices[this.random(choices.length)];
    return typeof choice === 'function' ? choice() : choice;
  }

  /** Keys that no row has had. Now and then there are enough for several batches. */
  newKeys() {
    const first = this.nextKey;
    this.nextKey += this.random(8) === 0 ? 2100 + this.random(2500) : this.random(12);
    return `range(${first}, ${this.nextKey}) r(k)`;
  }

  condition() {
    const n = this.random(9);
    return this.pick(
      'true',
      `id % 3 = ${n % 3}`,
      `a > ${n}`,
      'b IS NULL',
      `id < ${n * 3}`,
      `name LIKE '%${n}'`,
      'false',
    );
  }

  /** Small numbers, also as text, so that a value in the wrong column is often one that could be right. */
  assignments(number = 'id % 5') {
    const value = () => this.pick(number, `${number} + 1`, this.random(4), 'NULL', 't.a', 't.b', 't.a + 1');
    const name = () => this.pick(`(${number})::VARCHAR`, `'${this.random(4)}'`, 'coalesce(t.a, t.b)::VARCHAR');
    const all = [`a = ${value()}`, `b = ${value()}`, `name = ${name()}`];
    const [first, count] = [this.random(3), 1 + this.random(3)];
    return [...all, ...all].slice(first, first + count).join(', ');
  }

  source() {
    return `(SELECT k, k % ${2 + this.random(3)} AS v FROM range(${this.random(10)}, ${8 + this.random(20)}) r(k)) s`;
  }

  /** `isDefective` marks what the extension gets wrong, and so may be refused. */
  statement() {
    const [table, other] = this.pick(TABLES, TABLES.toReversed());
    const [t, key] = [`${table} AS t`, this.random(25)];
    const merge = (...actions) => `MERGE INTO ${t} USING ${this.source()} ON id = k ${actions.join(' ')}`;
    const update = (when) => `WHEN ${when} THEN UPDATE SET ${this.assignments('v')}`;
    const insert = 'WHEN NOT MATCHED THEN INSERT (id, a) VALUES (k, v)';
    const sound = () =>
      this.pick(
        () => `INSERT INTO ${table} (id, a, b, name) SELECT k, k % 9, nullif(k % 4, 0), k % 7 FROM ${this.newKeys()}`,
        () => `INSERT INTO ${table} (id, a) VALUES (${key}, ${key % 5}), (${key + 1}, NULL)`,
        () => `INSERT INTO ${table} (name, id, b) VALUES (${this.pick("'1'", 'NULL', 'DEFAULT')}, ${key}, DEFAULT)`,
        () => `INSERT INTO ${table} (id, a) SELECT -id, b FROM ${this.pick(table, other)} WHERE ${this.condition()}`,
        () => `INSERT INTO ${table} (id) SELECT if(k % 2500 = 0, error('upstream'), k) FROM ${this.newKeys()}`,
        () => `UPDATE ${t} SET ${this.assignments()} WHERE ${this.condition()}`,
        () => `UPDATE ${t} SET ${this.assignments('v')} FROM ${this.source()}, ${TWO_MATCHES} WHERE id = k`,
        () => `UPDATE ${t} SET a = (SELECT max(a) FROM ${table}) WHERE ${this.condition()}`,
        () => `UPDATE ${t} SET id = id + ${this.pick(1, 30)} WHERE id BETWEEN ${key} AND ${key + this.random(3)}`,
        () => `DELETE FROM ${table} WHERE ${this.condition()}`,
        () => `DELETE FROM ${t} USING (SELECT DISTINCT a FROM ${this.pick(table, other)}) o WHERE t.id % 50 = o.a`,
        () => merge(update('MATCHED')),
        () => merge(this.pick('', 'WHEN MATCHED THEN DELETE', 'WHEN MATCHED AND v > 0 THEN DELETE'), insert),
        () => `SELECT id, a, b, name FROM ${table} WHERE ${this.condition()} ORDER BY id`,
        () => `SELECT count(*), sum(b) FROM ${table}`,
      );
    const defective = () =>
      this.pick(
        () => merge(update(`MATCHED AND ${this.pick('a > v', 'v = 1', 'b = b', 'id > 0 AND a >= 0 AND b >= 0')}`)),
        () => merge(update('MATCHED'), this.pick(insert, 'WHEN NOT MATCHED BY SOURCE THEN UPDATE SET a = 0')),
        () => merge('WHEN MATCHED AND v = 0 THEN DELETE', update('MATCHED')),
        () =>
          `UPDATE ${t} SET ${this.pick('b = DEFAULT', 'name = DEFAULT', 'b = DEFAULT, a = 1', 'a = 1, b = DEFAULT')}`,
        () => `INSERT OR ${this.pick('REPLACE', 'IGNORE')} INTO ${table} (id, a) VALUES (${key}, 1)`,
        () => `INSERT INTO ${table} (id, a) VALUES (${key}, 1) ON CONFLICT DO UPDATE SET b = excluded.a`,
        () => `${merge(insert)} RETURNING id`,
      );
    const isDefective = this.random(7) === 0;
    return { sql: isDefective ? defective() : sound(), isDefective };
  }

  /** One statement, or a transaction. */
  unit() {
    if (this.random(2) === 0) return { statements: [this.statement()] };
    const statements = Array.from({ length: 2 + this.random(3) }, () => this.statement());
    return { statements, ending: this.pick('COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK') };
  }
}

/** Gives the result of each statement up to the first that fails, and that one's error. */
async function runAll(connection, statements) {
  const results = [];
  try {
    for (const sql of statements) results.push((await connection.runAndReadAll(sql)).getRowsJS());
    return { results };
  } catch (error) {
    return { results, error: error.message };
  }
}

/**
 * Runs `count` statements or transactions. Each must leave the rows that DuckDB's own table has, or fail and change none.
 * @param db what `openWritable` gave, with its tables empty
 * @param options `killEvery`, about how many of them there are for each killed worker; and `killWithinMs`, to
 *   kill half of those after a random time, and not at one of the fixture's points
 */
export async function compareRandomWrites(t, db, seed, count, { killEvery, killWithinMs } = {}) {
  const twin = await openEngine();
  t.teardown(() => twin.closeSync());
  for (const table of TABLES) await twin.run(`CREATE TABLE ${table} (${COLUMNS})`);
  const generator = new Generator(seededRandom(seed));
  const random = seededRandom(seed + 1);
  const totals = { committed: 0, rolledBack: 0, failed: 0, kills: 0, faults: [] };
  let wasKilledAtRandom = false;

  for (let index = 0; index < count && totals.faults.length === 0; index++) {
    const { statements, ending } = generator.unit();
    const texts = statements.map(({ sql }) => sql);
    const isKilling = Boolean(killEvery) && random(killEvery) === 0;
    const isTimed = isKilling && Boolean(killWithinMs) && random(2) === 0;
    const point = `die ${KILL_POINTS[random(KILL_POINTS.length)]}`;
    if (isKilling && !isTimed) db.arrange(point);
    const killing = isTimed && sleep(random(killWithinMs)).then(() => db.arrange('die now'));

    if (ending) await db.run('BEGIN');
    const ours = await runAll(db.connection, ending ? [...texts, ending] : texts);
    const isLeftOpen = ours.error && ending && ours.results.length < texts.length;
    const rollback = await runAll(db.connection, isLeftOpen ? ['ROLLBACK'] : []);
    await killing;
    if (isKilling && (isTimed || !db.cancel(point))) totals.kills++;

    await twin.run('BEGIN');
    const theirs = await runAll(twin, texts);
    const isCommitted = !ours.error && ending !== 'ROLLBACK';
    await twin.run(isCommitted && !theirs.error ? 'COMMIT' : 'ROLLBACK');
    totals[ours.error ? 'failed' : isCommitted ? 'committed' : 'rolledBack']++;

    const fault = (what) => totals.faults.push(`${what}, in unit ${index}:\n${[...texts, ending ?? ''].join(';\n')}`);
    const isExcused = isKilling || wasKilledAtRandom || statements[ours.results.length]?.isDefective;
    if (ours.error && !theirs.error && !isExcused && !DOCUMENTED_ERRORS.test(ours.error)) fault(ours.error);
    // A rollback whose worker is killed fails, and still ends the transaction.
    if (rollback.error && !isTimed && !wasKilledAtRandom) fault(rollback.error);
    if (isCommitted && theirs.error) fault(`it committed, where DuckDB says ${theirs.error}`);
    for (const [at, result] of theirs.results.slice(0, ours.results.length).entries()) {
      // DuckDB counts a row once for each of its matches, and the worker once.
      const expected = texts[at].includes(TWO_MATCHES) ? [[result[0][0] / 2n]] : result;
      if (!isDeepStrictEqual(ours.results[at], expected)) fault(`statement ${at} has another result`);
    }
    for (const table of TABLES) {
      const expected = (await twin.runAndReadAll(`FROM ${table} ORDER BY id`)).getRowsJS();
      if (!isDeepStrictEqual(db.stored(table), expected))
        fault(`${table} has other rows after ${ours.error ?? 'success'}`);
    }
    wasKilledAtRandom = isTimed;
  }
  return totals;
}
