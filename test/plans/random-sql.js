// Makes random queries over the functions of fixtures/plans, each with a twin that uses only DuckDB's own SQL.
import { settingStatements } from '#lib/duckdb/settings';
import { seededRandom } from '../faults/support.js';
import { open } from '../support/sql.js';

/** Every relation has these columns. `small` has 24 rows, and `large` enough for several threads. */
const SET_UP = `ATTACH ':memory:' AS data (ROW_GROUP_SIZE 2048); USE data;
  CREATE TABLE large AS SELECT i AS id, i % 5 AS g, CASE WHEN i % 7 > 0 THEN i * 37 % 101 END AS x FROM range(4200) r(i);
  CREATE TABLE small AS FROM large WHERE id < 24`;

/** Errors that the manual lists. Any other error is a failure, and so is any wrong row. */
const DOCUMENTED_ERRORS =
  /Sampling in correlated subqueries|after CloseInputWriter|before OpenInputWriter|record batch with different schema/;

/** Text in two versions: one that calls the worker, and one that does not. */
const either = (ours, theirs) => ({ ours: textOf(ours, 'ours'), theirs: textOf(theirs, 'theirs') });
const textOf = (part, side) => part[side] ?? String(part);
const sql = (strings, ...parts) => {
  const text = (side) => String.raw({ raw: strings }, ...parts.map((part) => textOf(part, side)));
  return { ours: text('ours'), theirs: text('theirs') };
};

class Generator {
  /** The statements that must run first. */
  views = [];
  names = 0;

  constructor(random, { hasSettings }) {
    this.random = random;
    this.hasSettings = hasSettings;
    this.usesParameters = this.chance(0.2);
    this.table = this.chance(0.08) ? 'large' : 'small';
  }

  between = (low, high) => low + this.random(high - low + 1);
  chance = (share) => this.random(100) < share * 100;
  /** Runs one of the functions. */
  oneOf = (...makers) => makers[this.between(0, makers.length - 1)]();
  name = (prefix) => `${prefix}${this.names++}`;

  constant() {
    const value = this.between(2, 4);
    if (!this.usesParameters || this.chance(0.5)) return value;
    return either(`$${this.name('p')}_is_${value}${this.chance(0.5) ? '::BIGINT' : ''}`, value);
  }

  /** A BIGINT of a few digits, or NULL. */
  value(depth, from = '') {
    const column = () => `${from}${['id', 'g', 'x', 'x'][this.between(0, 3)]}`;
    if (depth === 0) return column();
    const a = this.value(depth - 1, from);
    const withConstant = (make) => () => make(this.constant());
    const b = column();
    return this.oneOf(
      () => either(sql`negated(${a})`, sql`(0 - ${a})`),
      () => either(sql`minus(${a}, ${b})`, sql`(${a} - ${b})`),
      () => either(sql`minus(b := ${b}, a := ${a})`, sql`(${a} - ${b})`),
      () => either(sql`same(${a})`, a),
      withConstant((k) => either(sql`scale(${a}, ${k})`, sql`(${a} * ${k} % 1000)`)),
      withConstant((k) => either(sql`TRY(scale(${a}, ${k}))`, sql`(${a} * ${k} % 1000)`)),
      withConstant((k) => either(sql`offset_sum(${k}, ${a}, ${b})`, sql`(${k} + ${a} + ${b})`)),
      withConstant((k) => either(sql`length(tag(${a}, repeat('-', ${k})))`, sql`(length(${a}::VARCHAR) + ${k})`)),
      () => sql`CASE WHEN ${b} % 2 = 0 THEN ${a} ELSE ${b} END`,
      // TRY sends a failed batch again row by row, which is slow for many rows.
      withConstant((k) =>
        this.table === 'small'
          ? either(sql`TRY(unlucky(${a}, ${k}))`, sql`if(${a} % ${k} = 0, NULL, ${a})`)
          : sql`(${a} + ${k})`,
      ),
    );
  }

  condition(from) {
    return sql`${this.value(this.between(0, 1), from)} % 3 <> ${this.between(0, 2)}`;
  }

  /** A sum of `value`, over a `window` if one is given. */
  aggregate(value, window) {
    const clauses = (inside = '', after = '') => ({ inside, after: window ? sql` OVER (${window})` : after });
    const { inside, after } = this.oneOf(
      () => clauses(),
      () => clauses('', sql` FILTER (${this.condition()})`),
      () => clauses(window ? '' : 'DISTINCT '),
    );
    const sum = (head, tail) => sql`(sum(${head}${value})${tail})::BIGINT`;
    const scaled = (name, head, tail) => {
      const k = this.constant();
      return either(sql`${name}(${head}${value}, ${k})${tail}`, sql`(${sum(head, tail)} * ${k})`);
    };
    return this.oneOf(
      () => either(sql`total(${inside}${value})${after}`, sum(inside, after)),
      () => scaled('scaled_sum', inside, after),
      () =>
        window || (inside === '' && after === '')
          ? scaled('scaled_sum_typed', '', after)
          : scaled('scaled_sum', inside, after),
    );
  }

  relation(depth) {
    if (depth === 0) return this.oneOf(...[...Array(4).fill(() => this.table), () => this.generated()]);
    const inner = () => this.relation(depth - 1);
    const shapes = [this.projection, this.join, this.cte, this.correlated, this.window, this.grouped];
    const others = [this.setOperation, this.view, this.limited, this.streamed, this.buffered, this.lateral];
    return sql`(${this.oneOf(...[...shapes, ...others].map((shape) => () => shape.call(this, inner)))})`;
  }

  generated() {
    const count = this.between(0, 9);
    return sql`(SELECT n AS id, n % 5 AS g, n * n AS x FROM ${either(`up_to(${count})`, `range(${count})`)} r(n))`;
  }

  projection(inner) {
    const where = this.chance(0.5) ? sql` WHERE ${this.condition()}` : '';
    return sql`SELECT id, g, ${this.value(2)} AS x FROM ${inner()}${where}`;
  }

  join(inner, left = inner(), right = inner()) {
    const kind = ['', 'LEFT', 'FULL', 'SEMI', 'ANTI'][this.between(0, 4)];
    const x = this.value(1, ['SEMI', 'ANTI'].includes(kind) ? 'l.' : 'r.');
    return sql`SELECT l.id, l.g, ${x} AS x FROM ${left} l ${kind} JOIN ${right} r ON l.id = r.id AND ${this.condition('r.')}`;
  }

  cte(inner) {
    const name = this.name('c');
    const how = ['', 'MATERIALIZED', 'NOT MATERIALIZED'][this.between(0, 2)];
    const head = sql`WITH ${name} AS ${how} (${this.projection(inner)})`;
    return this.oneOf(
      () => sql`${head} ${this.join(inner, name, name)}`,
      () => sql`${head} FROM (${this.join(inner, name, name)}) ORDER BY ALL LIMIT 10`,
      () => sql`${head} FROM ${name} UNION ALL FROM ${name}`,
    );
  }

  correlated(inner) {
    const [outer, others] = [inner(), this.relation(this.between(0, 1))];
    const twin = () => sql`(SELECT ${this.aggregate('x')} FROM ${this.table})`;
    return this.oneOf(
      () =>
        sql`SELECT id, g, (SELECT ${this.aggregate(this.value(1, 'i.'))} FROM ${others} i WHERE i.g = o.g) % 1000 AS x FROM ${outer} o`,
      () => sql`FROM ${outer} o WHERE EXISTS (FROM ${others} i WHERE i.id = ${this.value(1, 'o.')})`,
      () => sql`FROM ${outer} o WHERE id IN (SELECT ${this.value(1)} FROM ${others})`,
      () => sql`SELECT id, g, (x + ${twin()} - 7 * ${twin()}) % 1000 AS x FROM ${outer}`,
    );
  }

  window(inner) {
    // Without the settings, DuckDB's own windows lose every row in a statement with a parameter.
    if (this.usesParameters && !this.hasSettings) return this.projection(inner);
    const window = ['PARTITION BY g', 'PARTITION BY g ORDER BY id', 'ORDER BY id RANGE 3 PRECEDING', ''][
      this.between(0, 3)
    ];
    const sum = this.chance(0.5)
      ? this.aggregate('x', window || 'PARTITION BY 1')
      : sql`sum(x) OVER (${window})::BIGINT`;
    return sql`SELECT id, g, ${sum} % 1000 AS x FROM (${this.projection(inner)})`;
  }

  grouped(inner) {
    const sums = sql`${this.aggregate(this.value(1))} - 7 * ${this.aggregate('x')}`;
    return sql`SELECT min(id) AS id, g, (${sums}) % 1000 AS x FROM ${inner()} GROUP BY ${this.chance(0.2) ? 'ROLLUP (g)' : 'g'}`;
  }

  setOperation(inner) {
    const operation = ['UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT', 'EXCEPT ALL'][this.between(0, 4)];
    return sql`(${this.projection(inner)}) ${operation} FROM ${inner()}`;
  }

  view(inner) {
    if (this.usesParameters) return this.projection(inner);
    const body = this.projection(inner);
    const name = either(this.name('v'), this.name('v'));
    this.views.push(sql`CREATE OR REPLACE VIEW ${name} AS ${body}`);
    return sql`FROM ${name}`;
  }

  limited(inner) {
    return sql`FROM ${inner()} ORDER BY ALL LIMIT ${this.between(1, 12)}`;
  }

  streamed(inner) {
    const input = inner();
    const counted = (call) => sql`SELECT 0::BIGINT AS id, 0::BIGINT AS g, ${either(call, sql`count(*) FROM ${input}`)}`;
    return this.oneOf(
      () => either(sql`FROM echo((FROM ${input}))`, sql`FROM ${input}`),
      () => either(sql`FROM repeated((FROM ${input}))`, sql`SELECT id, g, x FROM ${input}, range(2)`),
      () =>
        either(
          sql`SELECT id, g, n AS x FROM numbered((FROM ${input} ORDER BY ALL))`,
          sql`SELECT id, g, row_number() OVER (ORDER BY id, g, x) AS x FROM ${input}`,
        ),
      () => sql`FROM (${counted(sql`coalesce(sum(n), 0)::BIGINT FROM counted_in_parts((FROM ${input}))`)}) r(id, g, x)`,
      // Without the settings, DuckDB removes a call whose input it knows to be empty.
      () =>
        this.hasSettings
          ? sql`FROM (${counted(sql`n FROM counted((FROM ${input}))`)}) r(id, g, x)`
          : sql`FROM ${input}`,
    );
  }

  buffered(inner) {
    const input = sql`(FROM ${inner()}${this.chance(0.2) ? ' WHERE id < 0' : ''})`;
    const oneRow = (ours, theirs) => sql`SELECT 0::BIGINT AS id, 0::BIGINT AS g, ${either(ours, theirs)}`;
    return this.oneOf(
      () => either(sql`FROM spooled(${input})`, sql`FROM ${input}`),
      () => either(sql`FROM spooled_by_index(${input})`, sql`FROM ${input}`),
      () => oneRow(sql`n AS x FROM counted_later(${input})`, sql`count(*) AS x FROM ${input}`),
      () =>
        oneRow(
          sql`total % 1000 AS x FROM summed_later(${input})`,
          sql`coalesce(sum(x), 0)::BIGINT % 1000 AS x FROM ${input}`,
        ),
    );
  }

  lateral(inner) {
    // A correlated table-in-out is sent one row at a time.
    const outer = sql`(FROM ${inner()} ORDER BY ALL LIMIT 30) o`;
    const pair = '(SELECT unnest([o.x, o.x]) AS v)';
    return this.oneOf(
      () => sql`SELECT o.id, o.g, n AS x FROM ${outer}, ${either('below', 'range')}(o.g) r(n)`,
      () => sql`SELECT o.id, o.g, v AS x FROM ${outer}, LATERAL ${either(`echo(${pair})`, pair)}`,
      () =>
        sql`SELECT o.id, o.g, n AS x FROM ${outer}, LATERAL ${either(`numbered(${pair})`, '(FROM range(1, 3) r(n))')}`,
    );
  }
}

/**
 * Runs `count` random queries, and gives how many were right and refused, and a report of each that was neither.
 * @param options `threads`, and `hasSettings` for those of `connect` in place of a plain ATTACH
 */
export async function compareRandomQueries(t, seed, count, options) {
  const db = await open(t, 'fixtures/plans/functions.ts', { threads: options.threads, setup: SET_UP });
  if (options.hasSettings) await db.run(settingStatements({ lossless: true }).join(';'));
  const rowsOf = async (text) => (await db.connection.runAndReadAll(text)).getRowsJson().map(String).sort().join('\n');
  const disabled = await db.value("SELECT current_setting('disabled_optimizers')");
  const random = seededRandom(seed);
  const outcome = { right: 0, refused: 0, failures: [] };
  for (let index = 0; index < count; index++) {
    const generator = new Generator(random, options);
    const query = sql`FROM ${generator.relation(generator.between(1, 3))}`;
    const script = (side) => [...generator.views.map((view) => view[side]), prepared(query[side])].join(';\n');
    // DuckDB can push a join's filter below a LIMIT, and then its own answer is wrong.
    const harmful = script('theirs').includes('LIMIT') && 'join_filter_pushdown';
    await db.run(`SET GLOBAL disabled_optimizers = '${[disabled, harmful].filter(Boolean)}'`);
    const expected = await rowsOf(script('theirs')).catch((error) => {
      throw new Error(`DuckDB failed by itself, on query ${index}:\n${script('theirs')}`, { cause: error });
    });
    const actual = await rowsOf(script('ours')).catch((error) => error);
    if (actual === expected) outcome.right++;
    else if (DOCUMENTED_ERRORS.test(actual.message)) outcome.refused++;
    else
      outcome.failures.push(
        `query ${index}: ${actual.message ?? 'wrong rows'}\n${script('ours')};\n${script('theirs')}`,
      );
  }
  return outcome;
}

/** A parameter's name ends in its value. */
function prepared(query) {
  const names = new Set(query.match(/(?<=\$)\w+/g));
  const values = [...names].map((name) => `${name} := ${name.at(-1)}::BIGINT`);
  return names.size > 0 ? `PREPARE p AS ${query}; EXECUTE p(${values})` : query;
}
