import { sqlName } from '../../quote.js';
import { type Query, TABLE } from '../query.js';
import { type Column, matchColumn, numbered, orderBy, type Relation, unknownItems, withoutTies } from '../relation.js';
import { select } from '../sql.js';
import { asOperand, strictestUse, type Use } from '../values/conversions.js';
import { checkedColumns } from '../values/macro-columns.js';
import { type NodeType, ONE_INPUT } from './node-type.js';
import type { Reference } from './sql-syntax.js';
import { UserSql } from './user-sql.js';

/** `data.sql`: a SELECT over a table called `input`. */
export const dataSql: NodeType<'query', [Relation]> = {
  ...ONE_INPUT,
  settings: ['query'],
  read(settings, environment) {
    const sql = new UserSql(settings.required('query'), 'select', environment);
    return { sql: [sql], compile: ([input], query) => runSelect(settings.owner.name, sql, input, query) };
  },
};

async function runSelect(label: string, sql: UserSql, input: Relation, query: Query): Promise<Relation> {
  const { setting } = sql;
  const { references, passesOn, comparesUnnamed, followsOrder } = await sql.parse(query);
  // `a.b` is a nested field if there is one, and otherwise the column `b` of the table `a`.
  const nameOf = ({ name, path }: Reference): string =>
    matchColumn(input.columns, setting, name) ? name : (path.at(-1) ?? name);

  // Each column has the name that the query calls it by, and the type that its uses there ask for.
  const columns: Column[] = [];
  for (const column of input.columns) {
    const mine = references.filter((reference) => matchColumn(input.columns, setting, nameOf(reference)) === column);
    if (column.isNested && mine.length === 0) continue;
    const uses: Use[] = mine.length === 0 && comparesUnnamed ? ['value'] : mine.map(({ use }) => use);
    const value = uses.length > 0 ? await asOperand(column, setting, strictestUse(uses)) : column;
    columns.push({ ...value, name: mine[0] ? nameOf(mine[0]) : column.name });
  }
  const items = [...unknownItems(input), ...columns.map(({ name, sql: value }) => `${value} AS ${sqlName(name)}`)];
  const { from } = followsOrder ? withoutTies(input, query) : input;
  const named = references.map((reference) => ({ ...reference, name: nameOf(reference) }));
  const check = input.unknownColumns
    ? ` WHERE ${checkedColumns(input.unknownColumns, named, comparesUnnamed, setting)}`
    : '';
  const rows = query.define(`${label} input`, select(items, `${from}${check} ${followsOrder ? orderBy(input) : ''}`));

  const text = await sql.rewrite(query, async (reference) =>
    reference.path.length > 1 && nameOf(reference) === reference.name ? sqlName(reference.name) : undefined,
  );
  const result = query.define(label, `WITH input AS (FROM ${rows}) FROM (\n${text}\n)`, setting);
  if (query.isMacro) return { columns: [], unknownColumns: result, ...numbered(label, ['*'], result, query) };

  const outputs = (await sql.describe(`FROM ${result}`, input, query)).map(({ name, type }): Column => {
    // A file's text that only passes through is still to be read by whichever node needs its meaning.
    const text =
      type === 'VARCHAR' && passesOn(name) ? columns.find((column) => column.name === name)?.text : undefined;
    return { name, sql: query.newName(name), ...(text ? { text } : { type }) };
  });
  const renamed = outputs.map(({ name, sql: alias }) => `${TABLE}.${sqlName(name)} AS ${alias}`);
  return { columns: outputs, ...numbered(label, renamed, result, query) };
}
