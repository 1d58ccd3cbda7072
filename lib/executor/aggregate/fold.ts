import { requireState } from '../../functions/aggregate-callbacks.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { copyValue } from '../../state/portable.js';
import { VECTOR_CLASSES } from '../../types/columns/typed-arrays.js';
import { batchArguments, describeRow, keptRows, rowSource, type Vectors } from '../batches/arguments.js';
import { compileFor } from '../batches/codegen.js';
import { GroupTable } from './group-table.js';
import { type BoundAggregate, inPhase, type Partials, type States } from './states.js';

/** Adds rows `from` up to `to`, each to its group in `table`. Without `ids`, all go to group 0. */
export type AddRows = (
  table: GroupTable,
  ids: ArrayLike<number> | undefined,
  vectors: Vectors,
  from: number,
  to: number,
) => void;

/** Adds rows `from` up to `to` to one state, where `undefined` stands for no rows. */
export type AppendRows = (state: unknown, vectors: Vectors, from: number, to: number) => unknown;

/** How rows become partials, and partials results. */
export interface Fold {
  readonly states: States;
  /** Whether the partials are the author's states. Without `combine` they are lists of rows. */
  readonly hasStates: boolean;
  readonly partials: Partials;
  readonly addRows: AddRows;
  readonly addsInBatches: boolean;
  /** Emits the unchecked result for each partial, none of which may be used afterwards. */
  finish(partials: unknown[], emit: (result: unknown) => void): void;
  readonly finishesInBatches: boolean;
  /** Adds the rows themselves to each group's list, which holds their values end to end. */
  readonly keepRows: AddRows;
  /** Adds such a list to a state. */
  replay(state: unknown, rows: unknown): unknown;
  readonly appendRows: AppendRows;
}

export function groupFold(states: States): Fold {
  const { bound } = states;
  const hasStates = bound.spec.combine !== undefined;
  const addToStates = updater(states);
  const appendRows = rowAppender(addToStates);
  const { keepRows, replay } = rowLists(bound, appendRows);
  const stateOf = (rows: unknown): unknown => rows && states.check(replay(undefined, rows));
  return {
    states,
    hasStates,
    partials: hasStates ? states : ROW_LISTS,
    addRows: hasStates ? addToStates : keepRows,
    addsInBatches: bound.spec.updateBatch !== undefined,
    finish: (partials, emit) => states.finishAll(hasStates ? partials : partials.map(stateOf), emit),
    // Many lists of rows can fit in memory where their states would not.
    finishesInBatches: hasStates && bound.spec.finalizeBatch !== undefined,
    keepRows,
    replay,
    appendRows,
  };
}

/** Adds rows to the author's states, by `update` or `updateBatch`. */
function updater(states: States): AddRows {
  if (states.bound.spec.update) return rowForm(states);
  const addRows = batchForm(states);
  return (table, ids, vectors, from, to) => {
    try {
      addRows(table, ids, vectors, from, to);
    } catch (error) {
      throw states.failure(error, 'updateBatch');
    }
  };
}

function rowAppender(addRows: AddRows): AppendRows {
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
  const addRows = compileFor<(scope: object, ...rest: Parameters<AddRows>) => void>(
    bound.spec,
    '{ states, constants, ctx, requireState, failure }, table, ids, vectors, from, to',
    `${setUp}
    let row = from;
    try {
      for (; row < to; row++) {
        ${read}
        if (${isSkipped}) continue;
        const id = ids === undefined ? 0 : ids[row];
        const state = table.get(id);
        const next = spec.update(state === undefined ? states.start() : state, ${args}, ctx);
        if (next !== state || typeof next !== 'object') table.set(id, requireState(next));
      }
    } catch (error) {
      throw failure(error, vectors, row);
    }`,
  );
  const failure = (error: unknown, vectors: Vectors, row: number): Error =>
    states.failure(error, 'update', describeRow(bound, vectors, row));
  const scope = { states, constants: bound.args, ctx: states.contextOf(bound), requireState, failure };
  return (table, ids, vectors, from, to) => addRows(scope, table, ids, vectors, from, to);
}

function batchForm(states: States): AddRows {
  const bound = inPhase(states.bound, 'update');
  return (table, ids, whole, from, to) => {
    const vectors = whole.map((vector) => sliceOf(vector, from, to));
    // Numbers come in a plain array if there were NULLs among them, and picking rows makes the typed one that is promised.
    const isUntyped = bound.inputs.some(
      ({ type }, column) => type.id in VECTOR_CLASSES && Array.isArray(vectors[column]),
    );
    const rows = keptRows(bound, vectors, to - from) ?? (isUntyped ? [...Array(to - from).keys()] : undefined);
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

function rowLists(bound: BoundAggregate, appendRows: AppendRows): Pick<Fold, 'keepRows' | 'replay'> {
  // A row with no arguments still has to be counted.
  const width = Math.max(bound.inputs.length, 1);
  const skipsNulls = bound.spec.nullHandling !== 'special';
  return {
    keepRows(table, ids, vectors, from, to) {
      for (let row = from; row < to; row++) {
        if (skipsNulls && vectors.some((vector) => vector[row] === null)) continue;
        const id = ids?.[row] ?? 0;
        if (!table.get(id)) table.set(id, []);
        const values = table.get(id) as unknown[];
        for (let column = 0; column < width; column++) values.push(vectors[column]?.[row]);
      }
    },
    replay(state, rows) {
      const values = rows as unknown[];
      const vectors = bound.inputs.map((_, column) => values.filter((_, index) => index % width === column));
      return appendRows(state, vectors, 0, values.length / width);
    },
  };
}

const ROW_LISTS: Partials = {
  isPlain: true,
  combine(earlier, later) {
    if (!earlier || !later) return earlier ?? later;
    for (const value of later as unknown[]) (earlier as unknown[]).push(value);
    return earlier;
  },
  copy: copyValue,
  check: (rows) => rows,
  encode: encodeState,
  decode: decodeState,
};
