import type { Setting } from '../definition/setting.js';
import type { Query } from '../query.js';
import { type Column, findColumn, positionOf, type Relation, selectedAs, withoutTies } from '../relation.js';
import { select } from '../sql.js';
import { asGroupKey } from '../values/conversions.js';
import { type Aggregation, readAggregation } from './aggregations.js';
import { checkOutputNames, type NodeType, ONE_INPUT } from './node-type.js';

/** `data.group`: a row for each distinct key, in order of first appearance. */
export const dataGroup: NodeType<'by' | 'aggregations', [Relation]> = {
  ...ONE_INPUT,
  settings: ['by', 'aggregations'],
  read(settings, { functions }) {
    const by = settings.required('by').items();
    const definitions = settings.required('aggregations').entries();
    checkOutputNames([
      ...by.map((field) => ({ name: field.text(), setting: field })),
      ...definitions.map((setting) => ({ name: setting.name, setting })),
    ]);
    if (by.length + definitions.length === 0) throw settings.owner.mistake('give a field in "by" or an aggregation');
    const aggregations = definitions.map((definition) => readAggregation(definition, functions));
    return {
      fields: [...by, ...aggregations.flatMap(({ fields }) => fields)],
      callsAggregates: aggregations.some(({ isAuthors }) => isAuthors),
      compile: ([input], query) => group(settings.owner.name, by, aggregations, input, query),
    };
  },
};

async function group(
  label: string,
  by: readonly Setting[],
  aggregations: readonly Aggregation[],
  input: Relation,
  query: Query,
): Promise<Relation> {
  // Each expression is computed once a row, however many aggregations use it.
  const values = new Map<string, string>();
  const perRow = (sql: string): string => {
    const name = values.get(sql) ?? query.newName('value');
    values.set(sql, name);
    return name;
  };
  const position = query.newName('position');
  const find = (field: Setting): Column => findColumn(input, field);

  const outputs: Column[] = [];
  const checks: string[] = [];
  for (const field of by) {
    const { key, check } = await asGroupKey(find(field));
    outputs.push({ ...key, name: field.text(), sql: perRow(key.sql) });
    if (check) checks.push(check(perRow(key.sql)));
  }
  // The count drops the one group that SQL makes of no rows, and keeps DuckDB from running the checks on every row.
  const having = `CASE WHEN system.count(*) > 0 THEN ${checks.join(' AND ') || 'true'} END`;
  // A later filter must not drop a group before it is checked, and DuckDB moves no filter past an OFFSET.
  const barrier = checks.length > 0 ? ' OFFSET 0' : '';
  const grouping = `GROUP BY (${outputs.map(({ sql }) => sql).join(', ')})\n  HAVING ${having}${barrier}`;
  for (const { name, compile } of aggregations) outputs.push({ ...(await compile({ find, perRow, position })), name });

  const { from } = aggregations.some(({ followsOrder }) => followsOrder) ? withoutTies(input, query) : input;
  const valueItems = [...values].map(([sql, name]) => `${sql} AS ${name}`);
  const rows = query.define(`${label} values`, (scan) =>
    select([...valueItems, `${positionOf(input, scan)} AS ${position}`], from),
  );
  const columns = outputs.map((output) => ({ ...selectedAs(output, query.newName(output.name)), isNested: false }));
  const first = query.newName('position');
  const items = [
    ...outputs.map(({ sql }, at) => `${sql} AS ${columns[at]?.sql}`),
    `system.min(${position}) AS ${first}`,
  ];
  return { columns, from: query.define(label, select(items, `${rows}\n  ${grouping}`)), order: [{ sql: first }] };
}
