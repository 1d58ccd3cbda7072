import type { Setting } from '../definition/setting.js';
import type { Query } from '../query.js';
import { type Column, findColumn, looseName, type Relation, selectedAs } from '../relation.js';
import { select } from '../sql.js';
import { asJoinKeys, eitherKey } from '../values/conversions.js';
import { lacksColumns } from '../values/macro-columns.js';
import type { NodeType } from './node-type.js';

const KINDS = ['inner', 'left', 'full', 'semi', 'anti'] as const;

interface Join {
  readonly setting: Setting;
  readonly how: (typeof KINDS)[number];
  readonly keys: readonly { readonly left: Setting; readonly right: Setting }[];
}

/** `data.join`: rows come in the left input's order, and then in the right's. */
export const dataJoin: NodeType<'on' | 'how', [Relation, Relation]> = {
  inputs: ['left', 'right'],
  output: 'output',
  settings: ['on', 'how'],
  read(settings) {
    const on = settings.required('on');
    const keys = on.items().map((item) => {
      if (!item.isMap) return { left: item, right: item };
      const sides = item.keys(['left', 'right']);
      return { left: sides.required('left'), right: sides.required('right') };
    });
    if (keys.length === 0) throw on.mistake('on needs at least one field');
    const how = settings.optional('how')?.choice(KINDS) ?? 'inner';
    return {
      fields: keys.flatMap(({ left, right }) => [left, right]),
      compile: ([left, right], query) => join({ setting: settings.owner, how, keys }, left, right, query),
    };
  },
};

async function join({ setting, how, keys }: Join, left: Relation, right: Relation, query: Query): Promise<Relation> {
  const onlyFilters = how === 'semi' || how === 'anti';
  if (right.unknownColumns && !onlyFilters) {
    throw setting.mistake(
      "in a macro, a join's right input must come from a data.group, so that its columns are known",
    );
  }
  // The right side is selected under new names, because both sides may come from one node.
  const rightItems: string[] = [];
  const fromRight = (sql: string, label: string): string => {
    const name = query.newName(label);
    rightItems.push(`${sql} AS ${name}`);
    return name;
  };

  const conditions: string[] = [];
  const rightKeys: Column[] = [];
  let columns = [...left.columns];
  for (const key of keys) {
    const [leftKey, rightKey] = [findColumn(left, key.left), findColumn(right, key.right)];
    const [leftValue, rightValue] = await asJoinKeys(leftKey, rightKey, key.left);
    conditions.push(`(${leftValue}) IS NOT DISTINCT FROM ${fromRight(rightValue, 'key')}`);
    rightKeys.push(rightKey);
    if (how === 'full') {
      const either = await eitherKey(leftKey, selectedAs(rightKey, fromRight(rightKey.sql, rightKey.name)), key.left);
      columns = columns.includes(leftKey) ? columns.with(columns.indexOf(leftKey), either) : [...columns, either];
    }
  }

  const order = [...left.order];
  if (!onlyFilters) {
    for (const column of right.columns.filter((candidate) => !rightKeys.includes(candidate))) {
      columns.push({ ...selectedAs(column, fromRight(column.sql, column.name)), name: freeName(column.name, columns) });
    }
    order.push(...right.order.map((key) => ({ ...key, sql: fromRight(key.sql, 'position'), isSerialOnly: true })));
  }
  const joined = `${how.toUpperCase()} JOIN (${select(rightItems, right.from)}) ON ${conditions.join(' AND ')}`;
  const added = columns.slice(left.columns.length).filter(({ name }) => !keys.some((key) => key.left.text() === name));
  const check = left.unknownColumns ? ` WHERE ${lacksColumns(left.unknownColumns, added, setting)}` : '';
  return { ...left, columns, order, from: query.define(setting.name, `FROM ${left.from}\n  ${joined}${check}`) };
}

function freeName(name: string, taken: readonly Column[]): string {
  return taken.some((column) => looseName(column.name) === looseName(name)) ? freeName(`${name}_right`, taken) : name;
}
