import { sqlName, sqlString } from '../quote.js';
import type { Step } from './nodes/node-type.js';
import { INPUT, Query, type QueryOptions } from './query.js';
import { POSITION, POSITION_COLUMN, type Relation } from './relation.js';
import { select } from './sql-text.js';
import { asWritten } from './values/readings.js';

/** The parameter of a pipeline's table macro: the name of the table that it reads. */
export const MACRO_PARAMETER = 'input';

/** The SELECT for steps that start at a source. */
export function compileQuery(steps: readonly Step[], options: QueryOptions): Promise<string> {
  return compile(
    steps,
    new Query(
      options,
      steps.flatMap(({ fields }) => fields),
    ),
  );
}

/** The body of a table macro for steps that have no source. */
export function compileMacro(steps: readonly Step[], hidden: ReadonlySet<string>): Promise<string> {
  return compile(steps, new Query({ survey: 'whole', hidden }, []));
}

async function compile(steps: readonly Step[], query: Query): Promise<string> {
  let relation = macroInput(query);
  for (const step of steps) relation = await step.compile(relation, query);

  const { from, order } = relation.ordered('result');
  const items = relation.columns ? [] : [`COLUMNS(lambda name: name <> ${sqlString(POSITION.slice(1, -1))})`];
  for (const column of relation.columns ?? []) items.push(`${await asWritten(column)} AS ${sqlName(column.name)}`);
  return query.statement(`${select(items, from)}\n  ORDER BY ${order.join(', ')}`);
}

function macroInput(query: Query): Relation {
  const rows = `SELECT *, row_number() OVER () AS ${POSITION} FROM query_table(${MACRO_PARAMETER}) AS ${INPUT}`;
  return { columns: undefined, ordered: () => ({ from: query.define('input', rows), order: [POSITION_COLUMN] }) };
}
