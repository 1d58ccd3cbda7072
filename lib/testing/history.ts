import { inspect } from 'node:util';
import type { AggregateSpec } from '../functions/aggregate.js';
import type { Group } from './aggregate.js';

/** One of the ways in which a worker might arrive at a group's state. Rows are indexes into the input. */
export type History =
  | { readonly step: 'update'; readonly state?: History; readonly rows: readonly number[] }
  | { readonly step: 'combine'; readonly target: History; readonly source: History }
  | { readonly step: 'store'; readonly state: History };

/** From 0 up to but not including 1. */
export type Random = () => number;

const MAX_DEPTH = 4;

/** A history of some or all of the rows, which takes every liberty that the aggregate allows. */
export function randomHistory(spec: AggregateSpec, rowCount: number, random: Random): History {
  const below = (bound: number): number => Math.floor(random() * bound);
  const share = random() < 0.5 ? 1 : random();
  let chosen = [...Array(rowCount).keys()].filter(() => random() < share);
  if (spec.distinctDependent === false) chosen = chosen.flatMap((row) => (random() < 0.2 ? [row, row] : row));
  if (spec.orderDependent === false && random() < 0.5) {
    const ranked = chosen.map((row) => ({ row, rank: random() }));
    chosen = ranked.sort((a, b) => a.rank - b.rank).map(({ row }) => row);
  }

  const divided = (rows: readonly number[], depth: number): History => {
    if (rows.length < 2 || below(MAX_DEPTH) < depth) return { step: 'update', rows };
    const cut = 1 + below(rows.length - 1);
    const earlier = perhapsStored(rows.slice(0, cut), depth + 1);
    return spec.combine && random() < 0.8
      ? { step: 'combine', target: earlier, source: perhapsStored(rows.slice(cut), depth + 1) }
      : { step: 'update', state: earlier, rows: rows.slice(cut) };
  };
  const perhapsStored = (rows: readonly number[], depth: number): History =>
    random() < 0.5 ? { step: 'store', state: divided(rows, depth) } : divided(rows, depth);
  return perhapsStored(chosen, 0);
}

/** Takes the steps, and gives the state. */
export function replay(history: History | undefined, group: Group): unknown {
  if (!history) return undefined;
  if (history.step === 'combine') {
    return group.states.combine(replay(history.target, group), replay(history.source, group));
  }
  const state = replay(history.state, group);
  if (history.step === 'update') return group.update(state, history.rows);
  return state === undefined ? state : group.states.decode(group.states.encode(state));
}

/** Every step, in the order of its rows. */
export function stepsOf(history: History | undefined): History[] {
  if (!history) return [];
  const before = history.step === 'combine' ? [history.target, history.source] : [history.state];
  return [...before.flatMap(stepsOf), history];
}

export function rowsOf(history: History): number[] {
  return stepsOf(history).flatMap((one) => (one.step === 'update' ? one.rows : []));
}

/** Histories with a step or some rows left out, the boldest first. */
export function* simplerThan(history: History): Generator<History> {
  if (history.step === 'combine') {
    const { target, source } = history;
    yield* [target, source, { step: 'update', rows: rowsOf(history) }];
    for (const simpler of simplerThan(target)) yield { ...history, target: simpler };
    for (const simpler of simplerThan(source)) yield { ...history, source: simpler };
    return;
  }
  if (history.state) {
    yield* [history.state, { step: 'update', rows: rowsOf(history) }];
    for (const state of simplerThan(history.state)) yield { ...history, state };
  }
  if (history.step === 'store') return;
  const { rows } = history;
  for (let length = rows.length >> 1; length > 0; length >>= 1) {
    for (let start = 0; start < rows.length; start += length) {
      yield { ...history, rows: rows.slice(start, start + length) };
      yield { ...history, rows: rows.toSpliced(start, length) };
    }
  }
}

/** The history as nested calls of the author's callbacks. */
export function spell(history: History, rows: readonly unknown[]): string {
  if (history.step === 'store') return `decode(encode(${spell(history.state, rows)}))`;
  if (history.step === 'combine') {
    return `combine(source: ${spell(history.source, rows)}, target: ${spell(history.target, rows)})`;
  }
  const added = show(history.rows.map((row) => rows[row]));
  return `update(${history.state ? `${spell(history.state, rows)}, ` : ''}${added})`;
}

export function show(value: unknown): string {
  return inspect(value, { depth: 4, breakLength: Infinity, compact: true, maxArrayLength: 20 });
}
