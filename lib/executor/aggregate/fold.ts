import { decodeState, encodeState } from '../../state/codec.js';
import { copyValue } from '../../state/portable.js';
import { batchArguments, keptRows, rowSource, type Vectors } from '../batches/arguments.js';
import { compile } from '../batches/codegen.js';
import { GroupTable } from './group-table.js';
import { inPhase, type Partials, requireState, type States } from './states.js';

/** Adds rows `from` up to `to`, each to its group in `table`. Without `ids`, all go to group 0. */
export type AddRows = (
  table: GroupTable,
  ids: ArrayLike<number> | undefined,
  vectors: Vectors,
  from: number,
  to: number,
) => void;

/** How rows become partials, and partials results. */
export interface Fold {
  readonly partials: Partials;
  readonly addRows: AddRows;
  /** The unchecked result for a partial, which may not be used afterwards. `undefined` stands for no rows. */
  finish(partial: unknown): unknown;
}

/** The fold for groups whose rows may come in several parts. */
export function groupFold(states: States): Fold {
  const addRows = updater(states);
  return states.bound.spec.combine
    ? { partials: states, addRows, finish: (state) => states.finish(state) }
    : replayingFold(states, addRows);
}

/** Adds rows to the author's states, by `update` or `updateBatch`. */
export function updater(states: States): AddRows {
  const isRowForm = states.bound.spec.update !== undefined;
  const addRows = isRowForm ? rowForm(states) : batchForm(states);
  return (table, ids, vectors, from, to) => {
    try {
      addRows(table, ids, vectors, from, to);
    } catch (error) {
      throw states.failure(error, isRowForm ? 'update' : 'updateBatch');
    }
  };
}

/** Adds rows to one state, where `undefined` stands for no rows. */
export function extender(addRows: AddRows): (state: unknown, vectors: Vectors, from: number, to: number) => unknown {
  const table = new GroupTable();
  return (state, vectors, from, to) => {
    table.take(0);
    if (state !== undefined) table.set(0, state);
    addRows(table, undefined, vectors, from, to);
    return table.take(0);
  };
}

function rowForm(states: States): AddRows {
  const bound = inPhase(states.bound, 'update');
  const { setUp, read, isSkipped, args } = rowSource(bound);
  const create = compile<(...parts: unknown[]) => AddRows>(
    'spec, states, constants, ctx, requireState',
    `return (table, ids, vectors, from, to) => {
      ${setUp}
      for (let row = from; row < to; row++) {
        ${read}
        if (${isSkipped}) continue;
        const id = ids === undefined ? 0 : ids[row];
        const state = table.get(id);
        const next = spec.update(state === undefined ? states.start() : state, ${args}, ctx);
        if (next !== state || typeof next !== 'object') table.set(id, requireState(next));
      }
    };`,
  );
  return create(bound.spec, states, bound.args, states.contextOf(bound), requireState);
}

function batchForm(states: States): AddRows {
  const bound = inPhase(states.bound, 'update');
  return (table, ids, whole, from, to) => {
    const vectors = whole.map((vector) => sliceOf(vector, from, to));
    const rows = keptRows(bound, vectors, to - from);
    const rowCount = rows?.length ?? to - from;
    if (rowCount === 0) return;

    const indexes = new GroupTable();
    const groups: number[] = [];
    const groupIds = new Int32Array(rowCount);
    for (let row = 0; row < rowCount; row++) {
      const id = ids ? (ids[from + (rows ? (rows[row] as number) : row)] as number) : 0;
      let index = indexes.get(id) as number | undefined;
      if (index === undefined) {
        index = groups.push(id) - 1;
        indexes.set(id, index);
      }
      groupIds[row] = index;
    }
    const batchStates = groups.map((id) => (table.get(id) === undefined ? states.start() : table.get(id)));
    const columns = batchArguments(bound, vectors, rows);
    requireState(
      bound.spec.updateBatch?.(batchStates, groupIds, columns, states.contextOf(bound, { rowCount })) ?? null,
    );
    for (const [index, id] of groups.entries()) table.set(id, requireState(batchStates[index]));
  };
}

export function sliceOf(vector: ArrayLike<unknown>, from: number, to: number): ArrayLike<unknown> {
  return from === 0 && to === vector.length ? vector : (vector as unknown[]).slice(from, to);
}

/** Without `combine`, a partial is its rows' values end to end, and the author sees them only at the end. */
function replayingFold(states: States, addToStates: AddRows): Fold {
  const { bound } = states;
  const extend = extender(addToStates);
  // A row with no arguments still has to be counted.
  const width = Math.max(bound.inputs.length, 1);
  return {
    partials: ROW_LISTS,
    addRows(table, ids, vectors, from, to) {
      const skipsNulls = bound.spec.nullHandling !== 'special';
      for (let row = from; row < to; row++) {
        if (skipsNulls && vectors.some((vector) => vector[row] === null)) continue;
        const id = ids?.[row] ?? 0;
        if (!table.get(id)) table.set(id, []);
        const values = table.get(id) as unknown[];
        for (let column = 0; column < width; column++) values.push(vectors[column]?.[row]);
      }
    },
    finish(partial) {
      const values = (partial ?? []) as unknown[];
      const vectors = bound.inputs.map((_, column) => values.filter((_, index) => index % width === column));
      const state = extend(undefined, vectors, 0, values.length / width);
      return states.finish(states.check(state));
    },
  };
}

const ROW_LISTS: Partials = {
  isPlain: true,
  follow(earlier, later) {
    if (!earlier || !later) return earlier ?? later;
    for (const value of later as unknown[]) (earlier as unknown[]).push(value);
    return earlier;
  },
  copy: copyValue,
  check: (rows) => rows,
  encode: encodeState,
  decode: decodeState,
};
