import { sqlName } from '../../quote.js';
import type { Setting } from '../definition/setting.js';
import { type Query, TOO_HOPEFUL } from '../query.js';
import { type Column, columnNamed, findColumn, POSITION, type Relation } from '../relation.js';
import { settle } from '../values/readings.js';
import type { Aggregation } from './aggregation.js';
import { groupRows } from './group-order.js';
import type { NodeType } from './node-type.js';
import { readAggregation } from './operations.js';

/** `data.group`: a row for each distinct key, in order of first appearance. */
export const dataGroup: NodeType<'by' | 'aggregations'> = {
  input: 'input',
  output: 'output',
  settings: ['by', 'aggregations'],
  read(settings, { aggregates }) {
    const by = settings.required('by').items();
    const definitions = settings.required('aggregations').entries();
    checkOutputNames([
      ...by.map((field) => ({ name: field.text(), setting: field })),
      ...definitions.map((setting) => ({ name: setting.name, setting })),
    ]);
    if (by.length + definitions.length === 0) throw settings.owner.mistake('give a field in "by" or an aggregation');
    const aggregations = definitions.map((definition) => readAggregation(definition, aggregates));
    return {
      fields: [...by, ...aggregations.flatMap(({ fields }) => fields)].map((field) => field.text()),
      compile: (input, query) => compile(settings.owner.name, by, aggregations, input, query),
    };
  },
};

function checkOutputNames(outputs: readonly { name: string; setting: Setting }[]): void {
  // SQL names ignore letter case.
  const taken = new Map<string, string>();
  for (const { name, setting } of outputs) {
    if (name === '' || sqlName(name) === POSITION) throw setting.mistake(`an output column cannot be called "${name}"`);
    const earlier = taken.get(name.toLowerCase());
    if (earlier !== undefined) {
      throw setting.mistake(`output column "${name}" clashes with the earlier "${earlier}". Rename or remove one`);
    }
    taken.set(name.toLowerCase(), name);
  }
}

async function compile(
  label: string,
  by: readonly Setting[],
  aggregations: readonly Aggregation[],
  input: Relation,
  query: Query,
): Promise<Relation> {
  // Each expression is computed once a row, however many aggregations use it.
  const values = new Map<string, string>();
  const perRow = (sql: string): string => {
    const name = values.get(sql) ?? `value ${values.size + 1}`;
    values.set(sql, name);
    return columnNamed(name).sql;
  };

  const keys: string[] = [];
  const outputs: Column[] = [];
  for (const field of by) {
    const column = await settle(findColumn(input.columns, field));
    const raw = query.options.survey === 'hopeful' && (await column.text?.startsClean()) ? column.raw : undefined;
    const key = perRow((raw ?? column).sql);
    keys.push(key);
    const sql = raw
      ? `CASE WHEN ${raw.clean(key)} IS NOT DISTINCT FROM ${key} THEN ${key} ELSE ${TOO_HOPEFUL} END`
      : key;
    outputs.push({ ...column, name: field.text(), sql });
  }
  for (const { name, compile } of aggregations) {
    outputs.push({ ...(await compile((field) => findColumn(input.columns, field), perRow)), name });
  }

  return {
    columns: outputs.map(({ name, type, text }) => ({ ...columnNamed(name), type, text })),
    ordered: await groupRows(input, query, {
      label,
      values: [...values].map(([sql, name]) => `${sql} AS ${sqlName(name)}`),
      keys,
      outputs: outputs.map(({ name, sql }) => `${sql} AS ${sqlName(name)}`),
    }),
  };
}
