// A macro has one list of untyped parameters, whose defaults can only be booleans, numbers and text.
import type { AnyDefinition } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import { sqlString } from '../../quote.js';
import { fromField, toField } from '../../types/arrow.js';
import { type Cell, cellValue } from '../../types/columns/cells.js';
import { ANY, LIST } from '../../types/sql-type.js';
import type { Match } from '../choose-overload.js';
import { encodeConstants, inferredConstant } from '../constants.js';
import type { ListedMacro, UniqueName } from './entry.js';
import type { TypeCheck } from './flattened-types.js';

/** What the macros of one schema share. */
export interface MacroTools {
  readonly uniqueName: UniqueName;
  readonly typeCheck: TypeCheck;
}

/** The default of a parameter that may be left out, but has no default that a macro can hold. */
const OMITTED = '(argument omitted)';
const HELD_TYPES = new Set(['BOOLEAN', 'VARCHAR', 'ENUM', 'INTEGER', 'BIGINT', 'DOUBLE']);

/** A parameter of a macro, and how its argument is passed on to the function behind the macro. */
export class MacroParameter {
  /** What the macro passes when the caller does not. Undefined for a required parameter. */
  readonly default: unknown;

  constructor(
    readonly name: string,
    readonly parameter: Parameter,
  ) {
    const { kind, type, default: value } = parameter;
    const isOptional = value !== undefined || kind === 'named' || kind === 'varargs';
    const isHeld = value !== undefined && HELD_TYPES.has(type.id) && !Object.is(value, -0);
    this.default = isHeld ? value : isOptional ? OMITTED : undefined;
  }

  /** The type that the function behind the macro declares. */
  get passedType(): Parameter['type'] {
    const { type } = this.parameter;
    if (this.default !== OMITTED) return type;
    return this.isPassedAsList && type.id !== 'ANY' ? LIST(type) : ANY;
  }

  /** The SQL that passes `argument` on. Without an argument, it passes the default. */
  pass(argument: string | undefined): string {
    const value = argument ?? `${sqlString(String(this.default))}::${inferredConstant(this.default).type}`;
    const { passedType } = this;
    if (!this.isPassedAsList || passedType.id === 'ANY') return value;
    const isGiven = `_v::VARCHAR IS DISTINCT FROM ${sqlString(OMITTED)}`;
    const asDuckDBSees = fromField(toField(this.name, passedType));
    return `system.main.list_filter([${value}], lambda _v: ${isGiven})::${asDuckDBSees}`;
  }

  /** The argument within what was passed on, or undefined if the caller left it out. */
  received(cell: Cell): Cell | undefined {
    if (this.default !== OMITTED) return cell;
    const { field, data } = cell;
    if (this.passedType.id === 'ANY') {
      return fromField(field).id === 'VARCHAR' && cellValue(cell, ANY, this.name) === OMITTED ? undefined : cell;
    }
    const [element] = data.children;
    return element?.length ? { field: field.type.children[0], data: element } : undefined;
  }

  /** A typed argument goes in a list that is empty if it was left out, so that DuckDB can cast it. We cast varargs. */
  private get isPassedAsList(): boolean {
    return this.default === OMITTED && this.parameter.kind !== 'varargs';
  }
}

/** The same match, with each constant as the caller passed it to the macro. */
export function withArgumentsReceived(match: Match, parameters: readonly MacroParameter[]): Match {
  const constants = new Map(match.constants);
  for (const one of parameters) {
    const cells = match.constants.get(one.parameter.name)?.flatMap((cell) => one.received(cell) ?? []);
    if (cells) constants.set(one.parameter.name, cells);
  }
  return { ...match, constants };
}

/** What every macro of ours tells DuckDB, apart from its type and its SQL. */
export function macroHead(
  name: string,
  { spec }: AnyDefinition,
  parameters: readonly MacroParameter[],
): Omit<ListedMacro, 'macro_type' | 'definition'> {
  const defaults = parameters
    .filter((parameter) => parameter.default !== undefined)
    .map((parameter) => [parameter.name, inferredConstant(parameter.default)] as const);
  return {
    name,
    comment: spec.description,
    tags: spec.tags,
    parameters: parameters.map((parameter) => parameter.name),
    parameter_default_values: defaults.length > 0 ? encodeConstants(defaults) : null,
  };
}
