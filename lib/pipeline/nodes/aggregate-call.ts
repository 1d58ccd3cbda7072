import type { Parameter } from '../../functions/parameters.js';
import { sqlName, sqlString } from '../../quote.js';
import type { Setting, Settings } from '../definition/setting.js';
import { POSITION_COLUMN } from '../relation.js';
import { asArgument } from '../values/readings.js';
import type { Aggregation } from './aggregation.js';

/** An aggregation by an author's function. Its fields fill the column parameters in order, and its `args` the constants. */
export function readAggregateCall(
  op: string,
  signatures: readonly (readonly Parameter[])[],
  settings: Settings<'field' | 'args'>,
): Aggregation {
  const fields = settings.optional('field')?.items() ?? [];
  const constants = settings.optional('args')?.items().map(constant) ?? [];
  const fitting = signatures.flatMap((parameters) => {
    const slots = slotsOf(parameters, fields.length + constants.length);
    return slots?.filter(({ isConstant }) => isConstant).length === constants.length ? [slots] : [];
  });
  const [slots] = fitting;
  if (!slots) throw settings.owner.mistake(`${op} takes ${signatures.map(describe).join(', or ')}`);

  const columnSlots = fitting.map((parameters) => parameters.filter(({ isConstant }) => !isConstant));
  return {
    name: settings.owner.name,
    fields,
    async compile(find, perRow) {
      const values: string[] = [];
      for (const [at, field] of fields.entries()) {
        // Where overloads differ, the column's own type chooses among them.
        const [type, other] = new Set(columnSlots.map((parameters) => String(parameters[at]?.type)));
        values.push(perRow(await asArgument(find(field), field, other ? undefined : type)));
      }
      const rest = [...constants];
      const args = slots.map(({ isConstant }) => (isConstant ? rest : values).shift());
      const isOrdered = fields.length > 0;
      return { sql: `${sqlName(op)}(${args.join(', ')}${isOrdered ? ` ORDER BY ${POSITION_COLUMN}` : ''})` };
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

function describe(parameters: readonly Parameter[]): string {
  const names = (constants: boolean): string =>
    parameters.flatMap(({ name, isConstant }) => (isConstant === constants ? [name] : [])).join(', ');
  return `field: [${names(false)}] and args: [${names(true)}]`;
}

function constant(setting: Setting): string {
  const items = setting.items();
  if (items[0] !== setting) return `[${items.map(constant).join(', ')}]`;
  const value = setting.value();
  if (typeof value === 'boolean' || value === null) return String(value).toUpperCase();
  if (typeof value !== 'number') return sqlString(setting.text());
  // As written, which keeps every digit.
  return /^-?\d*\.?\d+$/.test(setting.text()) ? setting.text() : `'${value}'::DOUBLE`;
}
