// DuckDB keeps bounds for each scalar inside a value, and not for the value as a whole. These are its leaves.
import { DOUBLE, type SqlType } from '../types/sql-type.js';
import { comparator } from '../types/values/compare.js';
import { eachVertex, wkbPoint } from './geometry.js';

const BOUNDED = /^(BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL|UUID|DATE|TIME(_NS|STAMP.*)?)$/;

export function isText({ id }: SqlType): boolean {
  return id === 'VARCHAR' || id === 'ENUM';
}

function partsOf(type: SqlType): readonly SqlType[] | undefined {
  if (type.id === 'LIST' || type.id === 'ARRAY') return [type.element];
  if (type.id === 'MAP') return [type.key, type.value];
  return type.id === 'STRUCT' ? type.entries.map(([, field]) => field) : undefined;
}

function scalarsIn(type: SqlType): SqlType[] {
  return partsOf(type)?.flatMap(scalarsIn) ?? [type];
}

/**
 * The types of a column's leaves, or none if no bounds for it can be safe. Text is safe only at the top, since DuckDB
 * would take the length of nested text from the bounds and cut longer values.
 */
export function leafTypes(type: SqlType): SqlType[] {
  if (type.id === 'GEOMETRY') return [DOUBLE, DOUBLE];
  const leaves = scalarsIn(type);
  return isText(type) || leaves.every(({ id }) => BOUNDED.test(id)) ? leaves : [];
}

/** Returns a function that calls `visit` for every leaf of a value, and with null for every NULL at any depth. */
export function leafWalker(
  type: SqlType,
  visit: (leaf: number, value: unknown) => void,
  first = 0,
): (value: unknown) => void {
  let next = first;
  const parts = partsOf(type)?.map((part) => {
    next += scalarsIn(part).length;
    return leafWalker(part, visit, next - scalarsIn(part).length);
  });
  if (type.id === 'GEOMETRY') {
    const visitVertex = (x: number, y: number): void => {
      visit(0, x);
      visit(1, y);
    };
    return (value) => (value === null ? visit(0, null) : eachVertex(value as Uint8Array, visitVertex));
  }
  if (!parts) return (value) => visit(first, value);
  return (value) => {
    if (value === null) return visit(first, null);
    const members =
      type.id === 'STRUCT'
        ? type.entries.map(([name]) => (value as Record<string, unknown>)[name])
        : value instanceof Map
          ? [...value].flat()
          : (value as unknown[]);
    for (const [index, member] of members.entries()) parts[index % parts.length]?.(member);
  };
}

/** The lowest and highest value of each leaf, over the values that are added. */
export class Extent {
  readonly lows: unknown[];
  readonly highs: unknown[];
  hasNull = false;
  readonly add: (value: unknown) => void;

  constructor(type: SqlType, values: Iterable<unknown> = []) {
    const comparers = leafTypes(type).map(comparator);
    const lows: unknown[] = comparers.map(() => null);
    const highs = [...lows];
    this.lows = lows;
    this.highs = highs;
    this.add = leafWalker(type, (leaf, value) => {
      const compare = comparers[leaf];
      if (value === null) this.hasNull = true;
      if (value === null || !compare) return;
      if (lows[leaf] === null || compare(value, lows[leaf]) < 0) lows[leaf] = value;
      if (highs[leaf] === null || compare(value, highs[leaf]) > 0) highs[leaf] = value;
    });
    for (const value of values) this.add(value);
  }
}

/**
 * The value that has just these leaves, or null if one is missing. DuckDB learns that a list may hold NULLs only from
 * seeing one in a bound, which `withNulls` puts there. A map and an array of one element have no room for it.
 */
export function fromLeaves(type: SqlType, leaves: readonly unknown[], withNulls = false): unknown {
  if (leaves.length === 0 || leaves.includes(null)) return null;
  if (type.id === 'GEOMETRY') return wkbPoint(...(leaves as [number, number]));
  const rest = [...leaves];
  const parts = partsOf(type)?.map((part) => fromLeaves(part, rest.splice(0, scalarsIn(part).length), withNulls));
  if (!parts) return leaves[0];
  if (parts.includes(null)) return null;
  if (type.id === 'STRUCT') return Object.fromEntries(type.entries.map(([name], index) => [name, parts[index]]));
  if (type.id === 'MAP') return withNulls ? null : new Map([parts as [unknown, unknown]]);
  if (type.id !== 'ARRAY') return withNulls ? [...parts, null] : parts;
  if (withNulls && type.length === 1) return null;
  return Array.from({ length: type.length }, (_, index) => (withNulls && index > 0 ? null : parts[0]));
}
