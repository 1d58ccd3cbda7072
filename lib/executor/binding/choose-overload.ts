import type { Field } from '../../../protocol/ipc/arrow.js';
import { kindOf, type Overload } from '../../catalog/overloads.js';
import type { Parameter } from '../../functions/parameters.js';
import { matchCost } from '../../types/columns/casts/find-cast.js';
import { type Cell, isNull } from '../../types/columns/cells.js';
import type { Passed } from './call-site.js';

/** An overload, with what was passed dealt out to its parameters: none, one, or for varargs several each. */
export interface Match {
  readonly overload: Overload;
  readonly constants: ReadonlyMap<Parameter, readonly Cell[]>;
  readonly columns: ReadonlyMap<Parameter, readonly Field[]>;
}

/** Finds again the overload that DuckDB chose, which a bind does not say. */
export function chooseOverload(
  candidates: readonly Overload[],
  passed: Passed,
  argumentNames: readonly (string | null)[] | null,
): Match {
  const matches = candidates
    .filter((overload) => kindOf(overload.definition) === 'TABLE' || hasNames(overload, argumentNames))
    .flatMap((overload) => match(overload, passed) ?? []);
  if (matches.length === 1) return matches[0] as Match;

  const ranked = matches.map((one) => ({ one, cost: costOf(one) })).sort((a, b) => a.cost - b.cost);
  const [best, runnerUp] = ranked;
  if (!best || best.cost === Infinity) throw new Error('no overload takes these arguments');
  if (best.cost === runnerUp?.cost) throw new Error('several overloads take these arguments: add a cast');
  return best.one;
}

function hasNames({ parameters, parameterNames }: Overload, names: readonly (string | null)[] | null): boolean {
  const fixed = parameterNames.filter((_, index) => parameters[index]?.kind === 'positional');
  return !names?.length || `${names.filter((name) => name !== null)}` === `${fixed}`;
}

function match(overload: Overload, passed: Passed): Match | undefined {
  const { parameters } = overload;
  const named = parameters.filter(({ kind }) => kind === 'named');
  const positional = parameters.filter(({ kind }) => kind === 'positional' || kind === 'varargs');
  const takesTable = parameters.some(({ kind }) => kind === 'table');
  if (takesTable && !passed.columns) return undefined;

  // A client that follows the definition, as the testing module does, still sends constants at bind.
  const areInRows = overload.hasConstantsInRows && passed.constants.length === 0;
  const constants = deal(
    positional.filter(({ isConstant }) => isConstant && !areInRows),
    passed.constants,
  );
  const columns = deal(
    positional.filter(({ isConstant }) => !isConstant || areInRows),
    takesTable ? [] : (passed.columns ?? []),
  );
  if (!constants || !columns) return undefined;
  for (const [name, cell] of passed.named) {
    const parameter = named.find((candidate) => candidate.name.toLowerCase() === name);
    if (!parameter) return undefined;
    constants.set(parameter, [cell]);
  }
  return { overload, constants, columns };
}

function deal<T>(parameters: readonly Parameter[], items: readonly T[]): Map<Parameter, readonly T[]> | undefined {
  const fits =
    parameters.at(-1)?.kind === 'varargs' ? items.length >= parameters.length - 1 : items.length === parameters.length;
  if (!fits) return undefined;
  return new Map(
    parameters.map((one, index) => [one, items.slice(index, one.kind === 'varargs' ? undefined : index + 1)]),
  );
}

/** Where the types fit equally well, a fixed signature beats varargs. */
const VARARGS_COST = 0.5;

function costOf({ overload, constants, columns }: Match): number {
  let total = overload.parameters.some(({ kind }) => kind === 'varargs') ? VARARGS_COST : 0;
  for (const [{ type }, cells] of constants) {
    for (const cell of cells) total += matchCost(cell.field, type) ?? (isNull(cell) ? 0 : Infinity);
  }
  for (const [{ type }, fields] of columns) {
    for (const field of fields) total += matchCost(field, type) ?? Infinity;
  }
  return total;
}
