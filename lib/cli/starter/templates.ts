/** The files that refer to one another, so that a project gets all of them or none. */
export const SOURCES: Readonly<Record<string, string>> = {
  'functions.ts': `import { aggregate, DOUBLE, scalar, VARCHAR } from 'vgi-worker';

// Each export is a SQL function, named in snake_case.

export const shout = scalar({
  description: 'Text in capitals',
  args: { text: VARCHAR },
  returns: VARCHAR,
  compute: ({ text }) => \`\${text.toUpperCase()}!\`,
});

export const weightedAvg = aggregate({
  description: 'The average of values, each counted by its weight',
  args: { value: DOUBLE, weight: DOUBLE },
  returns: DOUBLE,
  initialState: () => ({ sum: 0, weight: 0 }),
  update: (s, { value, weight }) => ({ sum: s.sum + value * weight, weight: s.weight + weight }),
  combine: (source, target) => ({ sum: target.sum + source.sum, weight: target.weight + source.weight }),
  finalize: (s) => (s.weight === 0 ? null : s.sum / s.weight),
});
`,
  'functions.test.ts': `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkAggregate, runScalar } from 'vgi-worker/testing';
import { shout, weightedAvg } from './functions.js';

test('shout', async () => {
  assert.deepEqual(await runScalar(shout, [{ text: 'hello' }, { text: null }]), ['HELLO!', null]);
});

test('weighted_avg gives one answer however DuckDB divides the rows', async () => {
  const rows = [
    { value: 10, weight: 1 },
    { value: 20, weight: 3 },
    { value: 5, weight: 4 },
  ];
  assert.equal(await checkAggregate(weightedAvg, rows), 11.25);
});
`,
  'query.sql': `SELECT shout(region) AS region, weighted_avg(price, qty) AS average_price
FROM (VALUES ('north', 10, 1), ('north', 20, 3), ('south', 5, 4)) AS sales(region, price, qty)
GROUP BY ALL
ORDER BY ALL;
`,
};

export const SCRIPTS = {
  start: 'vgi-worker sql --functions functions.ts --file query.sql',
  // Node 20 cannot run TypeScript, and the worker runs it without checking types: tsc sees to both.
  test: 'tsc --outDir build && node --test build/*.test.js',
};

export const TOOLS = ['typescript', '@types/node'];

/** The files that a project may already have in a form of its own. */
export const CONFIGURATION: Readonly<Record<string, string>> = {
  'tsconfig.json': `{
  "compilerOptions": {
    "target": "ES2023",
    "module": "NodeNext",
    "types": ["node"],
    "strict": true,
    "outDir": "build"
  }
}
`,
  '.gitignore': 'node_modules\nbuild\n',
};
