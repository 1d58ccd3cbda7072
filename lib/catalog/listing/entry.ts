import type { MacroInfo } from '../../../protocol/messages/catalog.js';
import type { Written } from '../../../protocol/record.js';
import type { Traits } from '../../functions/definition.js';
import { sqlName } from '../../quote.js';
import { BIGINT } from '../../types/sql-type.js';
import { chooseOverload, type Match, type Passed } from '../choose-overload.js';
import type { Overload } from '../overloads.js';

/** An overload as DuckDB is told of it. Its parameters and traits may differ from those of its definition. */
export interface Signature extends Overload {
  readonly traits?: Partial<Traits>;
}

/** One name in DuckDB's list of functions. Its signatures are all of one kind. */
export interface ListedFunction {
  readonly name: string;
  readonly signatures: readonly Signature[];
  /** Whether its results may be labelled for DuckDB's cache, which by itself would confuse calls that differ. */
  readonly mayLabel?: boolean;
  /** Finds the call of a definition that a call of this function stands for. */
  match(passed: Passed): Match;
}

export interface ListedMacro extends Omit<Written<typeof MacroInfo>, 'schema_path'> {
  /** What a call stands for, given the SQL of its arguments. `clauses` go at the end of an aggregate's call. */
  expand?(args: readonly string[], clauses: string): string;
}

/** All that DuckDB is shown for one of the author's functions. */
export interface Entry {
  readonly functions: readonly ListedFunction[];
  readonly macro?: ListedMacro;
}

/** Gives a name like `wanted` that nothing else in the schema has. */
export type UniqueName = (wanted: string) => string;

/** A function whose calls need no translation. */
export function listedAs(name: string, signatures: readonly Signature[]): ListedFunction {
  return { name, signatures, match: (passed) => chooseOverload(signatures, passed) };
}

/** The last argument of a function that {@link planOnlyCall} calls. */
export const PLAN_ONLY_ARGS = { _resolved: BIGINT };

/**
 * SQL for a NULL with the result type of a call. DuckDB binds the call, and then drops it from the plan.
 * @param values the caller's expressions, which may hold the parameters of a prepared statement or a macro
 */
export function planOnlyCall(name: string, args: readonly string[], values: readonly string[]): string {
  // `array_length` makes DuckDB wait for the parameters' values. `random` keeps it from evaluating the expressions.
  const waits = values.map((value) => `system.main.array_length(if(system.main.random() < 0, [${value}], NULL))`);
  const resolved = `system.main.least(${waits.join(', ')})`;
  return `system.main.cast_to_type(NULL, ${sqlName(name)}(${args.join(', ')}, ${resolved}))`;
}
