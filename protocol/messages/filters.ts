import { ProtocolError } from '../errors.js';

/** The metadata key under which a tick may carry a delta, in base64. */
export const DYNAMIC_FILTERS = 'vgi_pushdown_filters';

const ENCODING = 'vgi.filters.v2';

export type WireSet =
  | { readonly kind: 'literal'; readonly value_ref: number }
  | { readonly kind: 'external'; readonly batch_index: number; readonly column_index: number };

/** The nodes that we evaluate. References are to the columns `value_N` and `type_N` beside the document. */
export type WireFilter =
  | { readonly node: 'column_ref'; readonly column_index: number }
  | { readonly node: 'field_ref'; readonly expression: WireFilter; readonly field_index: number }
  | { readonly node: 'literal'; readonly value_ref: number }
  | { readonly node: 'comparison'; readonly op: string; readonly left: WireFilter; readonly right: WireFilter }
  | { readonly node: 'and' | 'or'; readonly children: readonly WireFilter[] }
  | { readonly node: 'not'; readonly expression: WireFilter }
  | { readonly node: 'is_null'; readonly expression: WireFilter; readonly negated: boolean }
  | { readonly node: 'in'; readonly expression: WireFilter; readonly set: WireSet; readonly negated: boolean }
  | { readonly node: 'cast'; readonly expression: WireFilter; readonly type_ref: number }
  | { readonly node: 'call'; readonly function: unknown; readonly arguments: readonly WireFilter[] };

/** A predicate of a snapshot, or an update in a delta. Its `mode` is left out: even `advisory` can be binding. */
export interface WirePredicate {
  readonly id: string;
  readonly revision: number;
  /** Absent when the update removes the predicate. */
  readonly expression?: WireFilter;
}

/** Reads the JSON of a snapshot or a delta. The nodes are checked by whoever walks them. */
export function readPredicates(json: string): readonly WirePredicate[] {
  const document = JSON.parse(json) as { encoding?: unknown; kind?: unknown; predicates?: unknown; updates?: unknown };
  const isDelta = document.kind === 'delta';
  const predicates = isDelta ? document.updates : document.predicates;
  if (document.encoding !== ENCODING || !Array.isArray(predicates)) {
    throw new ProtocolError(`expected filters in the encoding ${ENCODING}`);
  }
  if (!isDelta && !predicates.every(({ expression }) => expression)) {
    throw new ProtocolError('a filter has no expression');
  }
  return predicates;
}
