import { sqlString } from '../../quote.js';
import type { Aggregates } from '../author-functions.js';
import type { Setting } from '../definition/setting.js';
import { type Column, POSITION_COLUMN } from '../relation.js';
import { asNumber, asWritten, isPresent, ordering, settle } from '../values/readings.js';
import { readAggregateCall } from './aggregate-call.js';
import type { Aggregation, PerRow, Result } from './aggregation.js';

type Option = 'limit' | 'separator' | 'args';

interface Call {
  readonly column: Column;
  readonly field: Setting;
  readonly perRow: PerRow;
  readonly limit: number | undefined;
  readonly separator: string;
}

const IN_ORDER = `ORDER BY ${POSITION_COLUMN}`;
/** Up to this limit, `collect` holds only the values that it keeps. Room for them is set aside in every group. */
const SMALL_LIMIT = 100;

const OPERATIONS: Record<string, (call: Call) => Promise<Result>> = {
  count: async ({ column, perRow }) => ({ sql: `count_if(${perRow(isPresent(column))})::BIGINT` }),
  sum: (call) => arithmetic('sum', call),
  avg: (call) => arithmetic('avg', call),
  min: (call) => extreme('min', call),
  max: (call) => extreme('max', call),
  first: (call) => end('min', call),
  last: (call) => end('max', call),
  async collect({ column, perRow, limit }) {
    const value = perRow(await asWritten(column));
    const small = limit !== undefined && limit > 0 && limit <= SMALL_LIMIT;
    const aggregate = small ? `arg_min(${value}, ${POSITION_COLUMN}, ${limit})` : `list(${value} ${IN_ORDER})`;
    const list = `coalesce(${aggregate} FILTER (${value} IS NOT NULL), [])`;
    return { sql: small || limit === undefined ? list : `list_slice(${list}, 1, ${limit})`, type: 'LIST' };
  },
  count_unique: async ({ column, perRow }) => ({ sql: `count(DISTINCT ${perRow((await settle(column)).sql)})` }),
  async join({ column, perRow, separator }) {
    // A JSON number is joined as it stands, and not padded to the decimals of its column.
    const isJsonNumber = column.text?.origin.kind === 'numbers' && !column.text.origin.declared;
    const value = perRow(`${(isJsonNumber ? column : await settle(column)).sql}::VARCHAR`);
    return { sql: `string_agg(${value}, ${sqlString(separator)} ${IN_ORDER})`, type: 'VARCHAR' };
  },
};

const OPTION_OF: Partial<Record<string, Option>> = { collect: 'limit', join: 'separator' };

async function arithmetic(name: 'sum' | 'avg', { column, field, perRow }: Call): Promise<Result> {
  const { sql, type } = await asNumber(column, field);
  // fsum and favg carry the rounding error along, so it does not build up over the rows.
  return { sql: `${type === 'DOUBLE' || type === 'FLOAT' ? 'f' : ''}${name}(${perRow(sql)})` };
}

async function extreme(name: 'min' | 'max', { column, field, perRow }: Call): Promise<Result> {
  const { key, shown } = await ordering(column, field);
  if (shown.sql === key) return { ...shown, sql: `${name}(${perRow(key)})` };
  // The text breaks ties between two spellings of one value, so that threads cannot.
  const [sortKey, text] = [perRow(key), perRow(shown.sql)];
  return { ...shown, sql: `arg_${name}(${text}, row(${sortKey}, ${text}))` };
}

async function end(side: 'min' | 'max', { column, perRow }: Call): Promise<Result> {
  const settled = await settle(column);
  const { sql, clean } = settled.raw ?? { sql: settled.sql, clean: String };
  return { ...settled, sql: clean(`arg_${side}_null(${perRow(sql)}, ${POSITION_COLUMN})`) };
}

/** Reads an aggregation. Its `op` is a built-in operation or one of `aggregates`; the built-in one wins. */
export function readAggregation(definition: Setting, aggregates: Aggregates): Aggregation {
  const { name } = definition;
  const settings = definition.keys(['op', 'field', 'limit', 'separator', 'args']);
  const op = settings.required('op').choice([...new Set([...Object.keys(OPERATIONS), ...aggregates.keys()])]);
  const operation = Object.hasOwn(OPERATIONS, op) ? OPERATIONS[op] : undefined;
  for (const option of ['limit', 'separator', 'args'] as const) {
    const setting = settings.optional(option);
    if (setting && option !== (operation ? OPTION_OF[op] : 'args')) throw setting.mistake(`${op} takes no ${option}`);
  }
  if (!operation) return readAggregateCall(op, aggregates.get(op) ?? [], settings);

  if (op === 'count' && (settings.optional('field')?.text() ?? '*') === '*') {
    return { name, fields: [], compile: async () => ({ sql: 'count(*)' }) };
  }
  const field = settings.required('field');
  if (field.text() === '*') throw field.mistake(`only count takes "*". Name the field for ${op}`);
  const limit = settings.optional('limit')?.wholeNumber();
  const separator = settings.optional('separator')?.text() ?? ', ';
  return {
    name,
    fields: [field],
    compile: (find, perRow) => operation({ column: find(field), field, perRow, limit, separator }),
  };
}
