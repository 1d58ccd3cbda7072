import { attribute } from '../errors.js';
import type { AggregateSpec } from '../functions/aggregate.js';
import type { Definition } from '../functions/definition.js';
import type { Value } from '../types/values/value-types.js';
import { Group } from './aggregate.js';
import { agree } from './closeness.js';
import {
  type History,
  type Random,
  randomHistory,
  replay,
  rowsOf,
  show,
  simplerThan,
  spell,
  stepsOf,
} from './history.js';
import type { ArgumentRow, ConstantArguments, RunOptions } from './options.js';
import { withTestCall } from './test-call.js';

/** How hard `checkAggregate` looks, and what it forgives. */
export interface CheckOptions {
  /** Chooses the random splits. The default is fixed, so a test gives the same verdict on every run. */
  readonly seed?: number;
  /** How many splits to try. The default is 100. */
  readonly trials?: number;
  /**
   * How far numbers in two results may differ, as a share of the larger: `0.01` for a sketch that is good to 1%. By
   * default floating-point numbers may differ by rounding, and all else must be equal.
   */
  readonly tolerance?: number;
}

/** Bounds the search for a smaller example, where only many rows show the fault. */
const MAX_SHRINK_ATTEMPTS = 1000;

/** Results this close may come from a sketch that is working as it should. */
const NEAR = 0.05;

interface Disagreement {
  readonly history: History;
  readonly inOrder: History;
  readonly actual: unknown;
  readonly expected: unknown;
}

/**
 * Gives the same result as `runAggregate`, after checking that it does not depend on how DuckDB divides the work. The
 * rows are split at random, and the states are encoded, decoded and combined. Rejects with a small example if `combine`
 * or `codec` changes the answer, or if `orderDependent: false` or `distinctDependent: false` is untrue.
 */
export function checkAggregate<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>(
  definition: Definition<
    'aggregate',
    AggregateSpec<TState, TArgs, TReturns, TSettings, TSecrets, TNulls, TSession, TResources, TLenient>
  >,
  rows: Iterable<NoInfer<ArgumentRow<TArgs>>>,
  options: NoInfer<RunOptions<ConstantArguments<TArgs>, TSettings, TSecrets, TResources>> & CheckOptions = {},
): Promise<Value<TReturns> | null> {
  const { seed = 1, trials = 100, tolerance } = options;
  return withTestCall('aggregate', definition, rows, options, async (test) => {
    const rowCount = test.input.rows.length;
    if (rowCount < 2) throw new RangeError('checkAggregate needs at least two rows to split');
    if (!(trials >= 1)) throw new RangeError('trials must be at least 1');
    const group = await Group.bind(test);
    const answer = group.answer();
    const random = seeded(seed);
    const compare = (history: History): Disagreement | undefined => disagreement(history, group, tolerance);
    for (let trial = 0; trial < trials; trial++) {
      const found = compare(randomHistory(group.states.bound.spec, rowCount, random));
      if (found) throw attribute(report(shrink(found, compare), test.input.rows), test.name);
    }
    return answer as Value<TReturns> | null;
  });
}

/** A linear congruential generator, which is random enough to choose where to cut. */
function seeded(seed: number): Random {
  let state = Math.imul(seed, 0x9e3779b9);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Compares a history with one pass over the same rows, each once and in the order of the input. */
function disagreement(history: History, group: Group, tolerance: number | undefined): Disagreement | undefined {
  const inOrder: History = { step: 'update', rows: [...new Set(rowsOf(history))].sort((a, b) => a - b) };
  const [actual, expected] = [history, inOrder].map((one) => group.result(replay(one, group)));
  const rows = inOrder.rows.map((row) => group.input.rows[row]);
  return agree(actual, expected, rows, tolerance) ? undefined : { history, inOrder, actual, expected };
}

function shrink(found: Disagreement, compare: (history: History) => Disagreement | undefined): Disagreement {
  let smallest = found;
  let candidates = simplerThan(found.history);
  for (let attempt = 0; attempt < MAX_SHRINK_ATTEMPTS; attempt++) {
    const candidate = candidates.next();
    if (candidate.done) break;
    const smaller = compare(candidate.value);
    if (!smaller) continue;
    smallest = smaller;
    candidates = simplerThan(smaller.history);
  }
  return smallest;
}

function report({ history, inOrder, actual, expected }: Disagreement, rows: readonly unknown[]): string {
  return [
    culprit(history),
    `  ${spell(inOrder, rows)}`,
    `    gives ${show(expected)}, but`,
    `  ${spell(history, rows)}`,
    `    gives ${show(actual)}`,
    ...(agree(actual, expected, [], NEAR) ? ['If the aggregate only estimates, set the option tolerance'] : []),
  ].join('\n');
}

/** Shrinking has removed the steps that did no harm, so those that are left are to blame. */
function culprit(history: History): string {
  const steps = new Set(stepsOf(history).map(({ step }) => step));
  if (steps.has('store')) return 'encoding and decoding the state changes the answer: check the codec';
  if (steps.has('combine')) return 'combine changes the answer';
  const rows = rowsOf(history);
  if (new Set(rows).size < rows.length) return 'a repeated row changes the answer, but distinctDependent is false';
  if (rows.some((row, place) => row < (rows[place - 1] ?? 0))) {
    return 'the order of rows changes the answer, but orderDependent is false';
  }
  return 'the same rows give different answers: keep everything that changes in the state';
}
