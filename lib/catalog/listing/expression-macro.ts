// Lists a scalar or an aggregate `f` as a macro, in front of a hidden function `_f`.
import type { AnyDefinition } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import { sqlName } from '../../quote.js';
import { chooseOverload, type Match, type Passed } from '../choose-overload.js';
import { overloadOf, spellTypes } from '../overloads.js';
import { CONSTANTS_PARAMETER, ConstantsInType } from './constants-in-type.js';
import type { Entry, Signature } from './entry.js';
import { MacroParameter, type MacroTools, macroHead, withArgumentsReceived } from './macro-parameters.js';

/**
 * A scalar needs a macro to keep its constants, to see the true type of an ANY, and to take arguments by name: the
 * extension goes by position. An aggregate behind a macro loses `ORDER BY`, `DISTINCT` and `FILTER`, so it has one only
 * if its constants are needed before its first row, or could be too large to send with every row.
 */
export function needsExpressionMacro(definitions: readonly AnyDefinition[]): boolean {
  return definitions.some(({ shape, spec, parameters }) =>
    shape === 'scalar'
      ? parameters.length > 1 || parameters.some(({ isConstant, type }) => isConstant || type.id === 'ANY')
      : shape === 'aggregate' &&
        (parameters.some(isCarriedOnce) || (parameters.some(isConstant) && mayReadArgs(spec.returns))),
  );
}

const UNBOUNDED_TYPES = new Set('ANY ARRAY BIGNUM BIT BLOB GEOMETRY JSON LIST MAP STRUCT UNION VARCHAR'.split(' '));

/** A number or a date adds so little to a row that it is not worth the clauses that a macro would cost. */
function isCarriedOnce({ phase, type }: Parameter): boolean {
  return phase === 'finalize' && UNBOUNDED_TYPES.has(type.id);
}

/** Judges by the source text. If it wrongly says no, reading a constant is an error that says what to change. */
function mayReadArgs(returns: unknown): boolean {
  if (typeof returns !== 'function' || returns.length === 0) return false;
  return /\bargs\b/.test(String(returns)) || !/\b(types|settings)\b/.test(String(returns));
}

/** A macro has one list of parameters, and no varargs. */
export function fitsExpressionMacro(definitions: readonly AnyDefinition[]): boolean {
  const all = definitions.flatMap(({ parameters }) => parameters);
  if (all.some(({ kind }) => kind === 'varargs')) return false;
  const layouts = new Set(definitions.map(({ parameters }) => String(parameters.map(isConstant))));
  return definitions.length === 1 || (layouts.size === 1 && all.every((one) => one.default === undefined));
}

export function expressionMacro(name: string, definitions: readonly AnyDefinition[], tools: MacroTools): Entry {
  const first = definitions[0] as AnyDefinition;
  const names = sharedNames(definitions);
  const macroParameters = ({ parameters }: AnyDefinition): MacroParameter[] =>
    parameters.map((parameter, index) => new MacroParameter(names[index] as string, parameter));
  const constantsOf = (definition: AnyDefinition): MacroParameter[] =>
    macroParameters(definition).filter(({ parameter }) => parameter.isConstant);

  const hiddenName = tools.uniqueName(`_${name}`);
  const constants = first.parameters.some(isConstant)
    ? new ConstantsInType(name, tools.uniqueName(`_${name}_constants`), definitions.map(constantsOf))
    : undefined;
  const signatures = hiddenSignatures(name, definitions, constants !== undefined);

  function expand(args: readonly string[], clauses = ''): string {
    const passed = macroParameters(first).map((parameter, index) => {
      const types = definitions.map(({ parameters }) => (parameters[index] as Parameter).type);
      const value = parameter.pass(args[index]);
      return types.some(({ id }) => id === 'ANY') ? tools.typeCheck.around(name, value, types) : value;
    });
    const where = (wanted: boolean): string[] => passed.filter((_, at) => first.parameters[at]?.isConstant === wanted);
    const all = constants ? [...where(false), constants.argument(where(true))] : passed;
    return `${sqlName(hiddenName)}(${all.join(', ')} ${clauses})`;
  }

  function match(passed: Passed): Match {
    const byColumns = chooseOverload(signatures, passed);
    const [carrier] = byColumns.columns.get(CONSTANTS_PARAMETER.name) ?? [];
    if (!constants || !carrier) return byColumns;
    // DuckDB has chosen one overload by the constants, and one by the columns. They are nearly always the same.
    const { cells, suit } = constants.read(carrier.field);
    const suited = definitions.filter((definition) => suit(constantsOf(definition)));
    const agreed = suited.filter(
      (definition) => spellColumns(definition) === spellColumns(byColumns.overload.definition),
    );
    const candidates = (agreed.length > 0 ? agreed : suited).map((definition) => overloadOf(name, definition));
    const columns = passed.columns?.slice(0, carrier.position);
    const chosen = chooseOverload(candidates, { ...passed, constants: cells, columns, parameterNames: undefined });
    return withArgumentsReceived(chosen, constantsOf(chosen.overload.definition));
  }

  const head = macroHead(name, first, macroParameters(first));
  return {
    functions: [{ name: hiddenName, signatures, match }, ...(constants ? [constants.listed] : [])],
    macro: { ...head, macro_type: 'SCALAR', definition: expand(names.map(sqlName)), expand },
  };
}

function isConstant(parameter: Parameter): boolean {
  return parameter.isConstant;
}

/** The macro's parameters. They have the first overload's names, unless a name could then mean two places. */
function sharedNames(definitions: readonly AnyDefinition[]): string[] {
  const lists = definitions.map(({ parameters }) => parameters.map(({ name }) => name));
  const [names = []] = lists;
  const placeOf = (name: string): number => names.findIndex((known) => known.toLowerCase() === name.toLowerCase());
  const isAmbiguous = lists.some((list) => list.some((name, index) => ![-1, index].includes(placeOf(name))));
  return isAmbiguous ? names.map((_, index) => `argument_${index + 1}`) : names;
}

function columnsOf({ parameters }: AnyDefinition): Parameter[] {
  return parameters.filter((parameter) => !parameter.isConstant);
}

function spellColumns(definition: AnyDefinition): string {
  return spellTypes(columnsOf(definition));
}

/** One for each distinct list of columns. */
function hiddenSignatures(name: string, definitions: readonly AnyDefinition[], hasConstants: boolean): Signature[] {
  const signatures: Signature[] = [];
  for (const definition of new Map(definitions.map((one) => [spellColumns(one), one])).values()) {
    const parameters = [...columnsOf(definition), ...(hasConstants ? [CONSTANTS_PARAMETER] : [])];
    // With default NULL handling, DuckDB would answer NULL at the sight of the argument that carries the constants.
    const traits = hasConstants ? { null_handling: 'SPECIAL' as const } : {};
    signatures.push({ ...overloadOf(name, definition, parameters, signatures), traits });
  }
  return signatures;
}
