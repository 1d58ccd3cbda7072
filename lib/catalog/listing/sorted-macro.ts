// For `f(x ORDER BY key)`, DuckDB makes about three calls for each group. `sorted` publishes `f_by(x, key)`, a macro in
// which DuckDB's own `list` sorts each group's rows, and a scalar folds 2048 such lists in one call.
import { type AggregateContext, commonOptionsOf } from '../../functions/aggregate.js';
import {
  contextsByPhase,
  decodeWith,
  encodeWith,
  finalizeOne,
  requireState,
  requireSync,
} from '../../functions/aggregate-callbacks.js';
import { constant, type Phase } from '../../functions/arguments.js';
import { type AnyBindContext, type AnyDefinition, untyped } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import { scalar } from '../../functions/scalar.js';
import { sqlName } from '../../quote.js';
import { copyValue } from '../../state/portable.js';
import { fromField, toField } from '../../types/arrow.js';
import { VECTOR_CLASSES } from '../../types/columns/typed-arrays.js';
import { ANY, isSqlType, LIST, type NamedType, structOf } from '../../types/sql-type.js';
import type { Entry } from './entry.js';
import { expressionMacro } from './expression-macro.js';
import { MacroParameter, type MacroTools, macroHead } from './macro-parameters.js';

type Aggregate = AnyDefinition<'aggregate'>;
type Row = Record<string, unknown>;

/** The scalar's argument that holds a group's rows. */
const ROWS = '_rows';

export function sortedMacro(name: string, definition: Aggregate, tools: MacroTools): Entry {
  const columns = columnsOf(definition);
  const constants = definition.parameters.filter(({ isConstant }) => isConstant);
  const typed = columns.flatMap(({ name, type }): NamedType[] => (type.id === 'ANY' ? [] : [[name, type]]));
  const rowsType = typed.length === columns.length ? LIST(structOf(typed)) : ANY;
  const folding = listScalar(name, definition, rowsType);
  const { functions, macro } = expressionMacro(name, [folding], tools);

  // DuckDB casts a list to the type that the scalar declares. A list that is passed as ANY must be cast here.
  const fields = columns.map(({ name, type }) => {
    const cast = rowsType.id === 'ANY' && type.id !== 'ANY' ? `::${fromField(toField(name, type))}` : '';
    return `${sqlName(name)} := ${sqlName(name)}${cast}`;
  });
  const isKeyTaken = definition.parameters.some((parameter) => parameter.name.toLowerCase() === 'key');
  const key: Parameter = { name: isKeyTaken ? '_key' : 'key', kind: 'positional', type: ANY, isConstant: false };
  const rows = `system.main.list(system.main.struct_pack(${fields.join(', ')}) ORDER BY ${sqlName(key.name)})`;
  const sql = macro?.expand?.([rows, ...constants.map((one) => sqlName(one.name))], '') ?? '';
  const parameters = [...columns, key, ...constants].map((parameter) => new MacroParameter(parameter.name, parameter));
  return { functions, macro: { ...macroHead(name, folding, parameters), macro_type: 'SCALAR', definition: sql } };
}

/** A scalar that gives the aggregate's result for a list of rows. */
function listScalar(name: string, definition: Aggregate, rowsType: Parameter['type']): AnyDefinition {
  const { spec, parameters } = definition;
  const { returns } = spec;
  const constants = parameters.filter(({ isConstant }) => isConstant);
  const declared = constants.map(({ name, type, default: value }) => [name, constant(type, { default: value })]);

  /** The aggregate's view of the scalar's context. */
  const adapted = (ctx: AnyBindContext): AnyBindContext => {
    const { [ROWS]: list, ...ofConstants } = ctx.types;
    const row = isSqlType(list) && list.id === 'LIST' ? list.element : undefined;
    const passed = row?.id === 'STRUCT' ? row.fields : {};
    const ofColumns = columnsOf(definition).map(({ name, type }) => [name, type.id === 'ANY' ? passed[name] : type]);
    return { ...ctx, types: { ...Object.fromEntries(ofColumns), ...ofConstants } };
  };

  return untyped(
    scalar({
      ...commonOptionsOf(spec),
      description: `As ${name.replace(/_by$/, '')}, with its rows in the order of key`,
      args: { [ROWS]: rowsType, ...Object.fromEntries(declared) },
      returns: typeof returns === 'function' ? (bind: AnyBindContext) => returns(adapted(bind)) : returns,
      // A group with no rows is a NULL list.
      nullHandling: 'special',
      // Otherwise the extension searches the lists for repeats, which is slow and confuses 0.0 with -0.0.
      volatility: 'volatile',
      onBind(bind: AnyBindContext) {
        const refused = spec.nullHandling !== 'special' && constants.find((one) => bind.args[one.name] === null);
        if (refused) throw new Error(`${refused.name} cannot be NULL`);
        return spec.onBind?.(adapted(bind));
      },
      computeBatch(columns: Row, ctx: AggregateContext) {
        const contexts = contextsByPhase(parameters, ctx, { ...adapted(ctx), returns: ctx.returns });
        return (columns[ROWS] as (Row[] | null)[]).map((rows) => foldRows(definition, rows ?? [], contexts));
      },
    } as Parameters<typeof scalar>[0]),
  );
}

function columnsOf({ parameters }: Aggregate): Parameter[] {
  return parameters.filter(({ isConstant }) => !isConstant);
}

function foldRows(definition: Aggregate, all: Row[], contexts: Record<Phase, AggregateContext>): unknown {
  const { spec } = definition;
  const skipsNulls = spec.nullHandling !== 'special';
  const rows = skipsNulls ? all.filter((row) => !Object.values(row).includes(null)) : all;
  if (rows.length === 0) return spec.empty ?? null;

  // `initialState` may hand out the same object each time.
  const start = requireState(spec.initialState(contexts.all));
  const states = [spec.codec ? decodeWith(spec.codec, encodeWith(spec.codec, start)) : copyValue(start)];
  const ctx = contexts.update;
  if (spec.update) {
    for (const row of rows) states[0] = requireState(spec.update(states[0], Object.assign(row, ctx.args), ctx));
  } else {
    const columns: Row = { ...ctx.args };
    for (const { name } of columnsOf(definition)) columns[name] = vectorOf(rows, name, ctx);
    const rowCount = rows.length;
    requireSync(spec.updateBatch?.(states, new Int32Array(rowCount), columns as never, { ...ctx, rowCount }));
  }
  return finalizeOne(spec, requireState(states[0]), contexts.finalize);
}

/** One column, in the kind of array that `updateBatch` is promised. */
function vectorOf(rows: readonly Row[], name: string, { types }: AggregateContext): ArrayLike<unknown> {
  const values = rows.map((row) => row[name]);
  const type = types[name];
  const Vector = isSqlType(type) && !values.includes(null) && VECTOR_CLASSES[type.id];
  return Vector ? Object.assign(new Vector(values.length), values) : values;
}
