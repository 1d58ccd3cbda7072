import type { Field } from '../../protocol/ipc/arrow.js';
import type { DecodedBatch } from '../../protocol/ipc/stream.js';
import type { Parameter } from '../functions/parameters.js';
import { matchCost } from '../types/columns/casts/find-cast.js';
import { type Cell, isNull } from '../types/columns/cells.js';
import { kindOf, type Overload } from './overloads.js';

/** What a bind request says that the caller passed. */
export interface Passed {
  readonly constants: readonly Cell[];
  /** By name in lower case. */
  readonly named: ReadonlyMap<string, Cell>;
  /** Column arguments, or the columns of a table. Undefined for a call with no input. */
  readonly columns: readonly Field[] | undefined;
  /** The `parameterNames` of the overload that DuckDB chose, where it says. */
  readonly parameterNames: readonly string[] | undefined;
}

/** One column of the input batches, and the type that its overload declares for it. */
export interface PassedColumn {
  readonly field: Field;
  readonly position: number;
  readonly declared: Parameter['type'];
}

/** An overload, with what was passed dealt out by parameter name: none, one, or for varargs several each. */
export interface Match {
  readonly overload: Overload;
  readonly constants: ReadonlyMap<string, readonly Cell[]>;
  readonly columns: ReadonlyMap<string, readonly PassedColumn[]>;
  /** The columns of the `TABLE` argument. */
  readonly table: readonly Field[];
  /** Takes out of a batch of the `TABLE` argument whatever the caller did not pass, which may be all of it. */
  readonly trimTable?: (batch: DecodedBatch) => DecodedBatch | undefined;
}

/** Finds again the overload that DuckDB chose, which a bind does not say. */
export function chooseOverload(candidates: readonly Overload[], passed: Passed): Match {
  const named = candidates.filter((overload) => hasNames(overload, passed));
  const matches = (named.length > 0 ? named : candidates).flatMap((overload) => match(overload, passed) ?? []);
  const best = matches.length === 1 ? matches[0] : cheapest(matches);
  if (best) return best;
  if (!passed.columns && candidates.some(({ parameters }) => parameters.some(({ kind }) => kind === 'table'))) {
    throw new Error('it takes a table, but the client described none, as happens when it has no rows to send');
  }
  throw new Error('no overload takes these arguments');
}

/** Chooses for a client that has not chosen, and so checks the types even if there is only one candidate. */
export function cheapestMatch(candidates: readonly Overload[], passed: Passed): Match | undefined {
  return cheapest(candidates.flatMap((overload) => match(overload, passed) ?? []));
}

function cheapest(matches: readonly Match[]): Match | undefined {
  const [best, runnerUp] = matches.map((one) => ({ one, cost: costOf(one) })).sort((a, b) => a.cost - b.cost);
  if (!best || best.cost === Infinity) return undefined;
  if (best.cost === runnerUp?.cost) throw new Error('several overloads take these arguments: add a cast');
  return best.one;
}

function hasNames({ definition, parameters, parameterNames }: Overload, passed: Passed): boolean {
  const fixed = parameterNames.filter((_, index) => parameters[index]?.kind === 'positional');
  if (kindOf(definition) !== 'TABLE') return `${passed.parameterNames}` === `${fixed}`;
  // The input columns of a row transform are named after its parameters.
  return fixed.length > 0 && `${passed.columns?.map(({ name }) => name)}` === `${fixed}`;
}

function match(overload: Overload, passed: Passed): Match | undefined {
  const { parameters } = overload;
  const positional = parameters.filter(({ kind }) => kind === 'positional' || kind === 'varargs');
  const takesTable = parameters.some(({ kind }) => kind === 'table');
  if (takesTable && !passed.columns) return undefined;

  const fields = passed.columns ?? [];
  const constants = deal(
    positional.filter(({ isConstant }) => isConstant),
    passed.constants,
    (cell) => cell,
  );
  const columns = deal(
    positional.filter(({ isConstant }) => !isConstant),
    takesTable ? [] : fields,
    (field, position, { type }) => ({ field, position, declared: type }),
  );
  if (!constants || !columns) return undefined;
  for (const [name, cell] of passed.named) {
    const parameter = parameters.find((one) => one.kind === 'named' && one.name.toLowerCase() === name);
    if (!parameter) return undefined;
    constants.set(parameter.name, [cell]);
  }
  return { overload, constants, columns, table: takesTable ? fields : [] };
}

function deal<Item, Dealt>(
  parameters: readonly Parameter[],
  items: readonly Item[],
  make: (item: Item, position: number, parameter: Parameter) => Dealt,
): Map<string, Dealt[]> | undefined {
  const fits =
    parameters.at(-1)?.kind === 'varargs' ? items.length >= parameters.length - 1 : items.length === parameters.length;
  if (!fits) return undefined;
  const dealt = new Map<string, Dealt[]>(parameters.map(({ name }) => [name, []]));
  for (const [position, item] of items.entries()) {
    const parameter = parameters[Math.min(position, parameters.length - 1)] as Parameter;
    dealt.get(parameter.name)?.push(make(item, position, parameter));
  }
  return dealt;
}

/** Where the types fit equally well, a fixed signature beats varargs. */
const VARARGS_COST = 0.5;

function costOf({ overload, constants, columns }: Match): number {
  let total = overload.parameters.some(({ kind }) => kind === 'varargs') ? VARARGS_COST : 0;
  for (const { name, type } of overload.parameters) {
    for (const cell of constants.get(name) ?? []) total += matchCost(cell.field, type) ?? (isNull(cell) ? 0 : Infinity);
  }
  for (const { field, declared } of [...columns.values()].flat()) total += matchCost(field, declared) ?? Infinity;
  return total;
}
