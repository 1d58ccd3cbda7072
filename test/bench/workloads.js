// Each workload is one query over a table `t`. In `sql`, `fns.` stands for whoever is running it, and `builtIn` is the
// same question in DuckDB's own SQL, which gives the expected answer.
//
// The SDK takes part in those that have `peerRows`. It gets fewer rows where it would take minutes.

const ROWS = 2_000_000;

const BASE = `i, i * 0.5::DOUBLE AS x, 'user-' || i || '@example.org' AS s`;
const WIDE = Array.from({ length: 100 }, (_, column) => `i + ${column} AS c${column}`).join(', ');

function scalar(title, call, builtIn, { columns = BASE, digest = 'sum(hash(%))', ...rest } = {}) {
  const query = (expression) => `SELECT ${digest.replace('%', expression)} FROM t`;
  return { title, columns, sql: query(`fns.${call}`), builtIn: query(builtIn), rows: ROWS, ...rest };
}

function relation(title, select, call, builtIn, rest) {
  const query = (source) => `SELECT ${select} FROM ${source}`;
  return { title, columns: BASE, sql: query(`fns.${call}`), builtIn: query(builtIn), rows: ROWS, ...rest };
}

function aggregate(title, query, name, rest) {
  const digest = (call) => `SELECT count(*), bit_xor(hash(k, v)) FROM (${query.replace('f(', `${call}(`)}) r(k, v)`;
  return { title, columns: BASE, sql: digest(`fns.main.${name}`), builtIn: digest('avg'), rows: ROWS, ...rest };
}

const grouped = (groups, call = 'f(x)') => `SELECT i % ${groups}, ${call} FROM t GROUP BY 1`;
const TOTALS = 'sum(i), sum(length(s))';
const COUNTED = 'range($rows) r(n)';
const numeric = (title, call, rest) => scalar(title, call, 'x + x', { digest: 'sum(%)', ...rest });

export const workloads = {
  numeric: numeric('Numeric scalar', 'plus(x, x)', { peerRows: ROWS }),
  text: scalar('Text scalar', 'shout(s)', 'upper(s)', { peerRows: ROWS }),
  table: relation('Table, batch form', 'sum(n)', 'count_in_batches($rows)', COUNTED),
  'table-bigints': relation('Table of bigints', 'sum(n)', 'count_in_bigints($rows)', COUNTED, { peerRows: ROWS }),
  echo: relation('Table-in-out', TOTALS, 'echo((FROM t))', 't', { peerRows: ROWS }),
  buffering: relation('Buffering', TOTALS, 'replay((FROM t))', 't', { peerRows: ROWS }),
  'groups-10': aggregate('Aggregate, 10 groups', grouped(10), 'average', { peerRows: ROWS / 4 }),
  'groups-10k': aggregate('Aggregate, 10,000 groups', grouped(10_000), 'average', { peerRows: 20_000 }),
  'groups-1m': aggregate('Aggregate, 1,000,000 groups', grouped(1_000_000), 'average'),

  'ordered-10': aggregate('Order-preserving aggregate, 10 groups', grouped(10), 'ordered_average'),
  'ordered-10k': aggregate('Order-preserving aggregate, 10,000 groups', grouped(10_000), 'ordered_average'),
  'order-by': aggregate('`agg(x ORDER BY y)`, 10,000 groups', grouped(10_000, 'f(x ORDER BY i)'), 'ordered_average', {
    rows: 100_000,
  }),
  window: aggregate(
    'Moving window of 100 rows',
    'SELECT i, f(x) OVER (ORDER BY i ROWS 99 PRECEDING) FROM t',
    'ordered_average',
    { rows: 50_000 },
  ),
  'non-ascii': scalar('Text scalar, non-ASCII', 'shout(s)', 'upper(s)', {
    columns: `'żółć-' || i || '@пример.рф' AS s`,
  }),
  nulls: numeric('Numeric scalar, 90% NULL', 'plus(x, x)', {
    columns: 'if(hash(i) % 10 = 0, i * 0.5::DOUBLE, NULL) AS x',
  }),
  nested: scalar('LIST to STRUCT scalar', 'summarize(l)', '{total: list_sum(l), items: len(l)}', {
    columns: '[i, i + 1, i + 2, i + 3]::DOUBLE[] AS l',
  }),
  decimal: scalar('DECIMAL scalar', 'same_decimal(d)', 'd', { columns: '(i * 0.01)::DECIMAL(18, 2) AS d' }),
  timestamp: scalar('TIMESTAMP scalar', 'same_timestamp(m)', 'm', { columns: 'make_timestamp(i * 1000003) AS m' }),
  'table-rows': relation('Table, row form', 'sum(n)', 'count_in_rows($rows)', COUNTED),
  'echo-rows': relation('Table-in-out, row by row', TOTALS, 'echo_rows((FROM t))', 't'),
  wide: relation('Table-in-out, 100 columns', 'sum(COLUMNS(*))', 'echo((FROM t))', 't', {
    columns: WIDE,
    rows: 200_000,
  }),
};

const mean = (title, query, rest) => aggregate(title, query, 'ordered_average', rest);
const SORTED = { title: '`ORDER BY` in the call, 20,000 rows in 2,000 groups', rows: 20_000 };

/** A mean with default options. */
export const againstRelease = [
  { workload: mean('A mean, 10 groups', grouped(10)), threadCounts: [1, 2, 8] },
  { workload: mean('A mean, 10,000 groups', grouped(10_000)), threadCounts: [1, 2, 8] },
  { workload: mean('A mean, 500,000 groups', grouped(500_000)), threadCounts: [1, 2, 8] },
  { workload: mean(SORTED.title, grouped(2000, 'f(x ORDER BY i)'), SORTED), threadCounts: [1, 2, 8] },
  { workload: { ...workloads.window, title: 'A window of 100 rows over 50,000' }, threadCounts: [1, 2, 8] },
];

const BY_2000 = 'FROM t GROUP BY i % 2000';
const spelled = (sql, builtIn, rows) => ({ columns: BASE, sql, builtIn, rows });
const sumOver = (call, rest = 'FROM t') => `SELECT round(sum(v)) FROM (SELECT ${call} AS v ${rest})`;
const funnel = (call) => spelled(sumOver(`fns.main.${call}`, BY_2000), sumOver('avg(x)', BY_2000), 20_000);
const running = (call) => spelled(sumOver(`fns.main.${call} OVER (ORDER BY i)`), sumOver('x'), 200_000);
const labelled = (bytes) =>
  spelled(`SELECT fns.labelled_count(x, repeat('x', ${bytes})) FROM t`, `SELECT count(x) + ${bytes} FROM t`, 200_000);
const costly = spelled(sumOver('fns.costly_mean(x)', BY_2000), sumOver('avg(x)', BY_2000), 500_000);

/** Two ways to ask for one thing. Each is a workload and a thread count. */
export const spellings = {
  '`ORDER BY` in the call, then `f_by`': [
    [funnel('mean(x ORDER BY i)'), 2],
    [funnel('mean_by(x, i)'), 2],
  ],
  'A streaming moving average with no `alpha`, then with one': [
    [running('latest(x)'), 1],
    [running('ema(x, 1)'), 1],
  ],
  'A `finalize` constant of 50 kB, then of 1 byte': [
    [labelled(50_000), 1],
    [labelled(1), 1],
  ],
  'An `update` of 5 µs a row on one thread, then on two': [
    [costly, 1],
    [costly, 2],
  ],
};

/** Each group has a state of 1 MB. */
export const largeStates = spelled(
  sumOver('fns.bulky_count(i)', 'FROM t GROUP BY i % 1000'),
  sumOver('count(i)::DOUBLE', 'FROM t GROUP BY i % 1000'),
  250_000,
);

/** Every group's state grows with its rows. */
export const lists = {
  title: 'List-building aggregate, 10 groups',
  columns: BASE,
  sql: 'SELECT sum(len(l)), sum(list_sum(l)) FROM (SELECT fns.gather(x) AS l FROM t GROUP BY i % 10)',
  builtIn: 'SELECT sum(len(l)), sum(list_sum(l)) FROM (SELECT list(x) AS l FROM t GROUP BY i % 10)',
};
