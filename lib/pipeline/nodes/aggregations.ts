import type { Parameter } from '../../functions/parameters.js';
import { sqlString } from '../../quote.js';
import { literal } from '../definition/params.js';
import type { Setting, Settings } from '../definition/setting.js';
import type { Column } from '../relation.js';
import { asArgument, asKey, asNumber, asOutput, asSortKey, asText, isPresent } from '../values/conversions.js';
import type { AuthorFunction } from './node-type.js';

/** An aggregate expression, and what is known of its values. */
type Result = Omit<Column, 'name'>;

/** The rows that are being grouped. */
interface Rows {
  find(field: Setting): Column;
  /** Has an expression computed for each row, and returns what an aggregate calls it. */
  perRow(sql: string): string;
  /** Grows with each row's place in the input's order. */
  readonly position: string;
}

/** One entry of `aggregations`, checked. */
export interface Aggregation {
  readonly name: string;
  readonly fields: readonly Setting[];
  /** Whether the order of a group's rows changes its result. */
  readonly followsOrder: boolean;
  readonly isAuthors?: boolean;
  compile(rows: Rows): Promise<Result>;
}

interface Call extends Rows {
  readonly column: Column;
  readonly field: Setting;
  readonly limit: number | undefined;
  readonly separator: string;
}

/** Up to this limit, `collect` holds only the values that it keeps. Room for them is set aside in every group. */
const SMALL_LIMIT = 100;

const OPERATIONS: Record<string, (call: Call) => Promise<Result>> = {
  count: async ({ column, perRow }) => ({ sql: `system.count_if(${perRow(isPresent(column))})::BIGINT` }),
  sum: (call) => arithmetic('sum', call),
  avg: (call) => arithmetic('avg', call),
  min: (call) => extreme('min', call),
  max: (call) => extreme('max', call),
  first: (call) => end('min', call),
  last: (call) => end('max', call),
  async collect({ column, perRow, position, limit }) {
    const value = perRow(await asOutput(column));
    const isSmall = limit !== undefined && limit > 0 && limit <= SMALL_LIMIT;
    const aggregate = isSmall ? `arg_min(${value}, ${position}, ${limit})` : `list(${value} ORDER BY ${position})`;
    const list = `coalesce(system.${aggregate} FILTER (${value} IS NOT NULL), [])`;
    return { sql: isSmall || limit === undefined ? list : `system.list_slice(${list}, 1, ${limit})`, type: 'LIST' };
  },
  count_unique: async ({ column, perRow }) => ({ sql: `system.count(DISTINCT ${perRow((await asKey(column)).sql)})` }),
  async join({ column, perRow, position, separator }) {
    const value = perRow(await asText(column));
    return { sql: `system.string_agg(${value}, ${sqlString(separator)} ORDER BY ${position})`, type: 'VARCHAR' };
  },
};

const FOLLOW_ORDER = ['first', 'last', 'collect', 'join'];
const OPTION_OF: Partial<Record<string, string>> = { collect: 'limit', join: 'separator' };

async function arithmetic(name: 'sum' | 'avg', { column, field, perRow }: Call): Promise<Result> {
  const { sql, type } = await asNumber(column, field);
  // fsum and favg carry the rounding error along, so it does not build up over the rows.
  return { sql: `system.${type === 'DOUBLE' || type === 'FLOAT' ? 'f' : ''}${name}(${perRow(sql)})` };
}

async function extreme(name: 'min' | 'max', { column, field, perRow }: Call): Promise<Result> {
  const { key, size, shown } = await asSortKey(column, field);
  if (size) {
    const [number, value] = [perRow(size), perRow(key)];
    const bySize = `system.arg_${name}(${value}, system.row(${number}, ${value})) FILTER (${number} IS NOT NULL)`;
    return { ...shown, sql: `coalesce(${bySize}, system.${name}(${value}))` };
  }
  if (shown.sql === key) return { ...shown, sql: `system.${name}(${perRow(key)})` };
  // The text breaks ties between two spellings of one value, so that threads cannot.
  const [sortKey, text] = [perRow(key), perRow(shown.sql)];
  return { ...shown, sql: `system.arg_${name}(${text}, system.row(${sortKey}, ${text}))` };
}

async function end(side: 'min' | 'max', { column, perRow, position }: Call): Promise<Result> {
  const value = await asKey(column);
  return { ...value, sql: `system.arg_${side}_null(${perRow(value.sql)}, ${position})` };
}

/** Reads an aggregation. Its `op` is a built-in operation or one of the author's aggregates; the built-in one wins. */
export function readAggregation(definition: Setting, functions: readonly AuthorFunction[]): Aggregation {
  const { name } = definition;
  const settings = definition.keys(['op', 'field', 'limit', 'separator', 'args']);
  const aggregates = functions.filter(({ isAggregate }) => isAggregate);
  const op = settings
    .required('op')
    .choice([...new Set([...Object.keys(OPERATIONS), ...aggregates.map((f) => f.name)])]);
  const operation = Object.hasOwn(OPERATIONS, op) ? OPERATIONS[op] : undefined;
  for (const option of ['limit', 'separator', 'args'] as const) {
    const setting = settings.optional(option);
    if (setting && option !== (operation ? OPTION_OF[op] : 'args')) throw setting.mistake(`${op} takes no ${option}`);
  }
  if (!operation) {
    const overloads = aggregates.filter((aggregate) => aggregate.name === op);
    return readAuthorsAggregate(op, overloads, settings);
  }

  if (op === 'count' && (settings.optional('field')?.text() ?? '*') === '*') {
    return { name, fields: [], followsOrder: false, compile: async () => ({ sql: 'system.count(*)' }) };
  }
  const field = settings.required('field');
  if (field.text() === '*') throw field.mistake(`only count takes "*". Name the field for ${op}`);
  const limit = settings.optional('limit')?.wholeNumber();
  const separator = settings.optional('separator')?.text() ?? ', ';
  return {
    name,
    fields: [field],
    followsOrder: FOLLOW_ORDER.includes(op),
    compile: (rows) => operation({ ...rows, column: rows.find(field), field, limit, separator }),
  };
}

/** The fields fill the function's column parameters in order, and the `args` its constants. */
function readAuthorsAggregate(
  op: string,
  overloads: readonly AuthorFunction[],
  settings: Settings<'field' | 'args'>,
): Aggregation {
  const fields = settings.optional('field')?.items() ?? [];
  const constants = settings.optional('args')?.items().map(literal) ?? [];
  const fitting = overloads.flatMap(({ parameters }) => {
    const slots = slotsOf(parameters, fields.length + constants.length);
    return slots?.filter(({ isConstant }) => isConstant).length === constants.length ? [slots] : [];
  });
  const [[slots], [overload]] = [fitting, overloads];
  if (!slots || !overload) throw settings.owner.mistake(`${op} takes ${overloads.map(describe).join(', or ')}`);

  const columnSlots = fitting.map((parameters) => parameters.filter(({ isConstant }) => !isConstant));
  return {
    name: settings.owner.name,
    fields,
    followsOrder: true,
    isAuthors: true,
    async compile({ find, perRow, position }) {
      const values: string[] = [];
      for (const [at, field] of fields.entries()) {
        // Where overloads differ, the column's own type chooses among them.
        const [type, other] = new Set(columnSlots.map((parameters) => String(parameters[at]?.type)));
        values.push(perRow(await asArgument(find(field), field, other ? undefined : type)));
      }
      const rest = [...constants];
      const args = slots.map(({ isConstant }) => (isConstant ? rest : values).shift() ?? 'NULL');
      return { sql: overload.aggregateCall(args, fields.length > 0 ? `ORDER BY ${position}` : '') };
    },
  };
}

/** The parameter that takes each of `count` arguments, if the signature takes that many. */
function slotsOf(parameters: readonly Parameter[], count: number): readonly Parameter[] | undefined {
  const last = parameters.at(-1);
  if (last?.kind === 'varargs' && count > parameters.length)
    return Array.from({ length: count }, (_, at) => parameters[at] ?? last);
  return count === parameters.length ? parameters : undefined;
}

function describe({ parameters }: AuthorFunction): string {
  const names = (constants: boolean): string =>
    parameters.flatMap(({ name, isConstant }) => (isConstant === constants ? [name] : [])).join(', ');
  return `field: [${names(false)}] and args: [${names(true)}]`;
}
