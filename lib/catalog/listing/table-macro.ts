// Lists a function `f` that returns rows as a table macro, in front of a hidden function `_f`.
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { Schema } from '../../../protocol/ipc/arrow.js';
import { isValid } from '../../../protocol/ipc/layout.js';
import { takeRows } from '../../../protocol/ipc/take.js';
import { TABLE } from '../../functions/arguments.js';
import { type AnyDefinition, untyped } from '../../functions/definition.js';
import { hasStorage } from '../../functions/options.js';
import type { Parameter } from '../../functions/parameters.js';
import { tableInOut } from '../../functions/table-in-out.js';
import { sqlName } from '../../quote.js';
import { BOOLEAN } from '../../types/sql-type.js';
import { chooseOverload, type Match, type Passed } from '../choose-overload.js';
import { overloadOf } from '../overloads.js';
import { type Entry, type ListedFunction, listedAs } from './entry.js';
import { MacroParameter, type MacroTools, macroHead, withArgumentsReceived } from './macro-parameters.js';

/** A macro has no varargs, so it has this many optional parameters in their place. */
const MAX_VARARGS = 64;
/** A column that is true in one extra row, which follows the input. */
const END_OF_INPUT = '#end of input';
const CHECKED_TYPES: Parameter = { name: '_checked', kind: 'named', type: BOOLEAN, isConstant: true };

type Hazard =
  | 'correlation'
  | 'emptyInput'
  | 'batchIndexes'
  | 'parallelFinalize'
  | 'defaults'
  | 'flattenedTypes'
  | 'staleTransaction';

/** The defects that a definition is open to. */
function hazards({ shape, spec, parameters, traits }: AnyDefinition): Record<Hazard, boolean> {
  const takesTable = parameters.some(({ kind }) => kind === 'table');
  const isStateful = shape === 'tableInOut' && Boolean(spec.onInit ?? spec.initialState ?? spec.finalize);
  return {
    // Under a correlated LATERAL, all outer rows would share one state, or the database would be invalidated.
    correlation: isStateful || shape === 'buffering',
    // DuckDB never runs a buffering function over no rows, though one with columns of its own may have a result.
    emptyInput: shape === 'buffering' && spec.columns !== undefined,
    // Batch indexes crash DuckDB unless all of the input comes from one source that has them.
    batchIndexes: Boolean(traits.requires_input_batch_index),
    // Rows from several finalize streams invalidate the database if they go straight into an ordered result.
    parallelFinalize: Boolean(traits.has_finalize) && traits.max_workers !== 1,
    // A default makes a second overload, and DuckDB cannot overload a function that takes a TABLE.
    defaults: takesTable && parameters.some(({ kind, default: value }) => kind === 'positional' && value !== undefined),
    // An ANY constant may be of a type that DuckDB flattens.
    flattenedTypes: !traits.input_from_args && parameters.some(isAnyConstant),
    // A prepared statement would keep the transaction in which it was planned.
    staleTransaction: hasStorage(spec, 'transaction'),
  };
}

function isAnyConstant({ isConstant, type }: Parameter): boolean {
  return isConstant && type.id === 'ANY';
}

export function needsTableMacro(definition: AnyDefinition): boolean {
  return Object.values(hazards(definition)).includes(true);
}

/**
 * @param fingerprint that of the catalog, for a function with `cache`. DuckDB keeps results under the function's name,
 *   whichever catalog it is in and across edits, so the hidden name ends with this.
 */
export function tableMacro(name: string, definition: AnyDefinition, tools: MacroTools, fingerprint?: string): Entry {
  const { correlation, emptyInput, batchIndexes, parallelFinalize, flattenedTypes, staleTransaction } =
    hazards(definition);
  const hiddenName = tools.uniqueName(fingerprint ? `_${name}_${fingerprint}` : `_${name}`);
  const parameters = definition.parameters.flatMap(macroParametersFor);
  const echo =
    emptyInput || batchIndexes ? echoFunction(name, tools.uniqueName(`_${name}_input`), definition) : undefined;

  function pass(one: MacroParameter): string {
    const { kind, name: declaredName } = one.parameter;
    const value = one.pass(sqlName(one.name));
    if (kind === 'named') return `${sqlName(declaredName)} := ${value}`;
    if (kind !== 'table' || !echo) return value;
    let input = `SELECT * FROM ${sqlName(echo.name)}(${value})`;
    if (emptyInput) input = `SELECT * FROM (${input} UNION ALL BY NAME SELECT true AS ${sqlName(END_OF_INPUT)})`;
    // A sort is one source with batch indexes, which several threads can read.
    return batchIndexes ? `(${input} ORDER BY system.main.row_number() OVER ())` : `(${input})`;
  }

  const open = parameters.filter(({ parameter }) => isAnyConstant(parameter)).map((one) => sqlName(one.name));
  const check = flattenedTypes ? [`${CHECKED_TYPES.name} := ${tools.typeCheck.of(name, open)}`] : [];
  const call = `SELECT * FROM ${sqlName(hiddenName)}(${[...parameters.map(pass), ...check].join(', ')})`;
  const rows = parallelFinalize ? `(WITH _rows AS MATERIALIZED (${call}) FROM _rows)` : call;
  // DuckDB refuses to correlate a sample while it binds. It then drops this empty branch, so pushdown still works.
  const guard = correlation ? ` UNION ALL SELECT * FROM (${call} USING SAMPLE 100% (system)) WHERE false` : '';
  // A statement that mentions `now` is planned again at each EXECUTE: in its own transaction, and after any edit.
  const replan = fingerprint || staleTransaction ? ' WHERE system.main.now() IS NOT NULL' : '';

  const signature = overloadOf(name, definition, [
    ...definition.parameters.map((one) => ({ ...one, type: new MacroParameter(one.name, one).passedType })),
    ...(flattenedTypes ? [CHECKED_TYPES] : []),
  ]);

  function match(passed: Passed): Match {
    const chosen = withArgumentsReceived(chooseOverload([signature], passed), parameters);
    const hasEndMarker = emptyInput && chosen.table.at(-1)?.name === END_OF_INPUT;
    return hasEndMarker ? { ...chosen, table: chosen.table.slice(0, -1), trimTable: endMarkerRemover() } : chosen;
  }

  return {
    functions: [
      { name: hiddenName, signatures: [signature], match, mayLabel: Boolean(fingerprint) },
      ...(echo ? [echo] : []),
    ],
    macro: { ...macroHead(name, definition, parameters), macro_type: 'TABLE', definition: rows + replan + guard },
  };
}

function macroParametersFor(parameter: Parameter): MacroParameter[] {
  if (parameter.kind !== 'varargs') return [new MacroParameter(parameter.name, parameter)];
  return Array.from({ length: MAX_VARARGS }, (_, at) => new MacroParameter(`${parameter.name}_${at + 1}`, parameter));
}

/** A macro cannot select from its `TABLE` argument. It can only pass it to a function, and select from that. */
function echoFunction(name: string, hiddenName: string, { parameters }: AnyDefinition): ListedFunction {
  const table = parameters.find(({ kind }) => kind === 'table') as Parameter;
  const echo = tableInOut({
    description: `Passes on the input of ${name}`,
    args: { [table.name]: TABLE(table.columns) },
    parallel: true,
    process: (batch) => [batch],
    // Without one, the extension would discard the process after each query.
    finalize: () => [],
  });
  return listedAs(hiddenName, [overloadOf(name, untyped(echo))]);
}

function endMarkerRemover(): Match['trimTable'] {
  let schema: Schema | undefined;
  return (batch) => {
    schema ??= new Schema(batch.schema.fields.slice(0, -1));
    const columns = batch.columns.slice(0, -1);
    const marker = batch.columns.at(-1) as ArrayData;
    if (marker.nullCount === batch.rowCount) return { ...batch, schema, columns };
    if (marker.nullCount === 0) return undefined;
    const rows = [...Array(batch.rowCount).keys()].filter((row) => !isValid(marker, row));
    const kept = schema.fields.map(({ type }, index) => takeRows(type, columns[index] as ArrayData, rows));
    return { ...batch, schema, columns: kept, rowCount: rows.length };
  };
}
