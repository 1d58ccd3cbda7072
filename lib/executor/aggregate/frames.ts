import type { RowRange } from '../../functions/aggregate.js';
import { requireSync } from '../../functions/aggregate-callbacks.js';
import { copyValue } from '../../state/portable.js';
import { keptRows, rowSource, type Vectors } from '../batches/arguments.js';
import { compile } from '../batches/codegen.js';
import { type Fold, sliceOf } from './fold.js';
import type { States } from './states.js';

/** Gives the unchecked result for one frame of a partition. */
export type EvaluateFrame = (frame: readonly RowRange[]) => unknown;

/** The state of the rows from `start` up to `end`. */
interface Prefix {
  readonly start: number;
  end: number;
  state: unknown;
}

/** Several threads may be working through one partition, each at its own place. */
const MAX_PREFIXES = 16;

/** @param isIncluded whether a row passed the query's `FILTER` */
export function frameEvaluator(
  fold: Fold,
  partition: { vectors: Vectors; rowCount: number; isIncluded(row: number): boolean },
): EvaluateFrame {
  const { states } = fold;
  const { vectors: all, rowCount, isIncluded } = partition;
  const kept = (keptRows(states.bound, all, rowCount) ?? [...Array(rowCount).keys()]).filter(isIncluded);
  const vectors = kept.length === rowCount ? all : all.map((vector) => kept.map((row) => vector[row]));
  const keptBefore = new Int32Array(rowCount + 1);
  for (const row of kept) keptBefore[row + 1] = 1;
  for (let row = 0; row < rowCount; row++) keptBefore[row + 1] = (keptBefore[row + 1] ?? 0) + (keptBefore[row] ?? 0);

  const evaluate = states.bound.spec.window ? byAuthor(states, vectors, kept.length) : byUpdate(fold, vectors);
  return (frame) => {
    const ranges: [number, number][] = [];
    for (const [first, last] of frame) {
      const [start, end] = [keptBefore[first], keptBefore[last]];
      if (start === undefined || end === undefined) throw new RangeError('a window frame lies outside its partition');
      const previous = ranges.at(-1);
      if (start >= end) continue;
      if (previous?.[1] === start) previous[1] = end;
      else ranges.push([start, end]);
    }
    return ranges.length === 0 ? states.finish(undefined) : evaluate(ranges);
  };
}

function byAuthor(states: States, vectors: Vectors, rowCount: number): EvaluateFrame {
  const { bound } = states;
  const { setUp, read, args } = rowSource(bound);
  const readRows = compile<(vectors: Vectors, rowCount: number, constants: object) => never[]>(
    'vectors, rowCount, constants',
    `${setUp} return Array.from({ length: rowCount }, (_, row) => { ${read} return ${args}; });`,
  );
  let evaluate: EvaluateFrame | undefined;
  return (frame) => {
    try {
      evaluate ??= requireSync(bound.spec.window?.(readRows(vectors, rowCount, bound.args), states.contextOf(bound)));
      if (typeof evaluate !== 'function') throw new TypeError('it must return a function of the frame');
      return requireSync(evaluate(frame));
    } catch (error) {
      throw states.failure(error, 'window');
    }
  };
}

/** A frame that only grows costs its new rows. Any other is folded afresh. */
function byUpdate({ states, appendRows }: Fold, vectors: Vectors): EvaluateFrame {
  // A row serves many frames, so a state must not take over its lists and structs.
  const extend = (state: unknown, from: number, to: number): unknown => {
    const slices = vectors.map((vector) => sliceOf(vector, from, to));
    const own = slices.map((slice) => (Array.isArray(slice) ? slice.map((value) => copyValue(value)) : slice));
    return appendRows(state, own, 0, to - from);
  };
  let prefixes: Prefix[] = [];

  return (frame) => {
    // Rows without arguments are all alike, so only their number matters.
    const [[start, end] = [0, 0], ...rest]: readonly RowRange[] =
      vectors.length > 0 ? frame : [[0, frame.reduce((count, [from, to]) => count + to - from, 0)]];
    let prefix: Prefix = { start, end: start, state: undefined };
    for (const one of prefixes) if (one.start === start && one.end <= end && one.end > prefix.end) prefix = one;
    prefixes = prefixes.filter((one) => one !== prefix).slice(1 - MAX_PREFIXES);
    prefix.state = extend(prefix.state, prefix.end, end);
    prefix.end = end;
    prefixes.push(prefix);
    return states.finish(rest.reduce((state, [from, to]) => extend(state, from, to), states.copy(prefix.state)));
  };
}
