import type { NamedType, SqlType } from '../../sql-type.js';
import { addEntry } from '../exact.js';
import { ValueError } from '../value-error.js';
import { type Cast, CONVERSIONS, COST, type Convert } from './cast.js';

type FindCast = (from: SqlType, to: SqlType) => Cast | undefined;

function apply(cast: Cast | undefined, value: unknown): unknown {
  return value === null || !cast?.convert ? value : cast.convert(value as never);
}

/** A nested cast is as demanding as its most demanding part. `reshape` is the cost of changing the container itself. */
function combine(parts: readonly (Cast | undefined)[], convert: Convert, reshape?: Cast): Cast | undefined {
  if (!parts.every((part) => part !== undefined)) return undefined;
  const all = reshape ? [...parts, reshape] : parts;
  return {
    conversion: CONVERSIONS.findLast((level) => all.some((part) => part.conversion === level)) ?? 'exact',
    cost: Math.max(...all.map((part) => part.cost)),
    convert: reshape || parts.some((part) => part.convert) ? convert : undefined,
    refusal: all.find((part) => part.refusal)?.refusal,
  };
}

const WIDENED: Cast = { conversion: 'lossless', cost: COST.widening };
const RENAMED: Cast = { conversion: 'exact', cost: COST.wireForm };

function findEntry(entries: readonly NamedType[], wanted: string): NamedType | undefined {
  return (
    entries.find(([name]) => name === wanted) ?? entries.find(([name]) => name.toLowerCase() === wanted.toLowerCase())
  );
}

/** Fields match by name in any letter case, as in DuckDB, or by position when they came unnamed. */
function structCast(from: readonly NamedType[], to: readonly NamedType[], find: FindCast): Cast | undefined {
  const unnamed = from.every(([name], index) => name === `v${index + 1}`);
  const byName = to.map(([name]) => findEntry(from, name));
  const sources = unnamed && byName.includes(undefined) ? from : byName;
  if (from.length !== to.length || new Set(sources).size !== to.length) return undefined;
  const casts = to.map(([, type], index) => sources[index] && find(sources[index][1], type));
  const convert = (struct: Record<string, unknown>): unknown =>
    Object.fromEntries(
      to.map(([name], index) => [name, apply(casts[index], struct[(sources[index] as NamedType)[0]])]),
    );
  return combine(casts, convert, to.every(([name], index) => from[index]?.[0] === name) ? undefined : RENAMED);
}

function unionCast(from: readonly NamedType[], to: readonly NamedType[], find: FindCast): Cast | undefined {
  const targets = from.map(([tag]) => findEntry(to, tag));
  const casts = from.map(([, type], index) => targets[index] && find(type, targets[index][1]));
  const convert = ({ tag, value }: { tag: string; value: unknown }): unknown => {
    const index = from.findIndex(([name]) => name === tag);
    return { tag: targets[index]?.[0], value: apply(casts[index], value) };
  };
  if (from.length < to.length) return combine(casts, convert, WIDENED);
  return combine(casts, convert, from.every(([tag], index) => targets[index]?.[0] === tag) ? undefined : RENAMED);
}

export function nestedCast(from: SqlType, to: SqlType, find: FindCast): Cast | undefined {
  if (from.id === 'STRUCT' && to.id === 'STRUCT') return structCast(from.entries, to.entries, find);
  if (from.id === 'UNION' && to.id === 'UNION') return unionCast(from.entries, to.entries, find);
  if (from.id === 'MAP' && to.id === 'MAP') {
    const [key, item] = [find(from.key, to.key), find(from.value, to.value)];
    const convert = (map: Map<unknown, unknown>): unknown => {
      const converted = new Map();
      for (const entry of map) addEntry(to, converted, apply(key, entry[0]), apply(item, entry[1]));
      return converted;
    };
    return combine([key, item], convert);
  }
  if ((from.id !== 'LIST' && from.id !== 'ARRAY') || (to.id !== 'LIST' && to.id !== 'ARRAY')) return undefined;
  if (from.id === 'ARRAY' && to.id === 'ARRAY' && from.length !== to.length) return undefined;
  const element = find(from.element, to.element);
  const convert = (list: unknown[]): unknown => {
    if (to.id === 'ARRAY' && list.length !== to.length) throw ValueError.expected(to, list);
    return list.map((value) => apply(element, value));
  };
  if (from.id === to.id) return combine([element], convert);
  return combine([element], convert, to.id === 'LIST' ? WIDENED : { conversion: 'implicit', cost: COST.narrowing });
}
