/** The nodes that pass rows on: they choose some, add to them, or order them. */
import type { Setting } from '../definition/setting.js';
import type { Query } from '../query.js';
import {
  type Column,
  findColumn,
  matchColumn,
  orderBy,
  type Relation,
  type SortKey,
  withoutTies,
} from '../relation.js';
import { select } from '../sql.js';
import { asSortKey } from '../values/conversions.js';
import { checkOutputNames, type NodeType, ONE_INPUT } from './node-type.js';
import { UserSql } from './user-sql.js';

/** `data.filter`: the rows for which a condition is true. */
export const dataFilter: NodeType<'where', [Relation]> = {
  ...ONE_INPUT,
  settings: ['where'],
  read(settings, environment) {
    const where = new UserSql(settings.required('where'), 'expression', environment);
    return {
      sql: [where],
      async compile([input], query) {
        const { column, from } = await where.compute(input, input, query);
        // A type that is not known is a macro's, or that of NULL.
        if (!['BOOLEAN', 'VARCHAR', undefined].includes(column.type)) {
          throw where.setting.mistake(`where must be true or false, but this gives ${column.type} values`);
        }
        return { ...input, from: query.define(settings.owner.name, `FROM ${from} WHERE ${column.sql}`) };
      },
    };
  },
};

/** `data.map`: computes fields. One that the input has already is replaced where it stands. */
export const dataMap: NodeType<'fields', [Relation]> = {
  ...ONE_INPUT,
  settings: ['fields'],
  read(settings, environment) {
    const entries = settings.required('fields').entries();
    checkOutputNames(entries.map((setting) => ({ name: setting.name, setting })));
    const fields = entries.map((setting) => new UserSql(setting, 'expression', environment));
    return { sql: fields, compile: ([input], query) => withFields(input, fields, query) };
  },
};

async function withFields(input: Relation, fields: readonly UserSql[], query: Query): Promise<Relation> {
  let { from } = input;
  const added: Column[] = [];
  const replacements = new Map<Column, Column>();
  for (const field of fields) {
    const { name } = field.setting;
    // A field sees the input as it was, and the new fields above it.
    const computed = await field.compute(
      { ...input, from },
      { ...input, columns: [...input.columns, ...added] },
      query,
    );
    const column = { ...computed.column, name, isNested: false };
    const replaced = matchColumn(input.columns, field.setting, name);
    if (replaced) replacements.set(replaced, column);
    else added.push(column);
    from = computed.from;
  }
  return { ...input, from, columns: [...input.columns.map((column) => replacements.get(column) ?? column), ...added] };
}

/** `data.sort`: stable, with NULLs last in both directions. */
export const dataSort: NodeType<'by', [Relation]> = {
  ...ONE_INPUT,
  settings: ['by'],
  read(settings) {
    const by = settings.required('by');
    const keys = by.items().map(readSortKey);
    if (keys.length === 0) throw by.mistake('by needs at least one field');
    return {
      fields: keys.map(({ field }) => field),
      async compile([input], query) {
        const items = ['*'];
        const order: SortKey[] = [];
        for (const { field, isDescending } of keys) {
          const { key, size } = await asSortKey(findColumn(input, field), field);
          for (const value of size ? [size, key] : [key]) {
            const sql = query.newName(field.text());
            items.push(`${value} AS ${sql}`);
            order.push({ sql, isDescending });
          }
        }
        const from = query.define(settings.owner.name, select(items, input.from));
        return { ...input, from, order: [...order, ...input.order] };
      },
    };
  },
};

function readSortKey(item: Setting): { field: Setting; isDescending: boolean } {
  if (!item.isMap) return { field: item, isDescending: false };
  const key = item.keys(['field', 'direction']);
  return { field: key.required('field'), isDescending: key.optional('direction')?.choice(['asc', 'desc']) === 'desc' };
}

/** `data.limit`: the first rows. */
export const dataLimit: NodeType<'count', [Relation]> = {
  ...ONE_INPUT,
  settings: ['count'],
  read(settings, { params }) {
    const setting = settings.required('count');
    const written = setting.text();
    const count = written.startsWith('$') ? params.literal(written.slice(1), setting) : written;
    if (!/^\d{1,15}$/.test(count)) throw setting.mistake(`count must be a whole number, not ${count}`);
    return {
      async compile([input], query) {
        // Unless the rows are materialized, DuckDB may push the filter of a later join below the limit.
        const first = (rows: Relation, limit: number): Relation => {
          const sql = `WITH kept AS MATERIALIZED (FROM ${rows.from} ${orderBy(rows)} LIMIT ${limit}) FROM kept`;
          return { ...rows, from: query.define(settings.owner.name, sql) };
        };
        // Ties matter only among the rows that are kept, and the one after them.
        return first(withoutTies(first(input, Number(count) + 1), query), Number(count));
      },
    };
  },
};
