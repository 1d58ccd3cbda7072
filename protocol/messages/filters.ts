import { badRequest } from '../errors.js';
import { limits } from '../limits.js';

/** The metadata key under which a tick may carry a delta, in base64. */
export const DYNAMIC_FILTERS = 'vgi_pushdown_filters';

const ENCODING = 'vgi.filters.v2';
const INDEXES = ['column_index', 'field_index', 'batch_index'];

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
interface WirePredicate {
  readonly id: string;
  readonly revision: number;
  /** Absent when the update removes the predicate. */
  readonly expression?: WireFilter;
}

/** Reads the JSON of a snapshot or a delta. Whoever walks the nodes refuses unknown kinds and dangling references. */
export function readPredicates(json: string): readonly WirePredicate[] {
  const document = members(JSON.parse(json));
  const isDelta = document.kind === 'delta';
  const predicates = isDelta ? document.updates : document.predicates;
  if (document.encoding !== ENCODING || !Array.isArray(predicates)) {
    throw badRequest(`expected filters in the encoding ${ENCODING}`);
  }
  for (const { id, expression } of predicates.map(members)) {
    ensure(typeof id === 'string', 'a predicate has no id');
    if (expression || !isDelta) checkNode(expression, 0);
  }
  return predicates;
}

function checkNode(value: unknown, depth: number): void {
  if (depth > limits.maxNestingDepth) {
    throw badRequest(`a filter is nested more than ${limits.maxNestingDepth} deep (--max-nesting-depth)`);
  }
  const node = members(value);
  for (const part of node.node === 'in' ? [node, members(node.set)] : [node]) {
    for (const index of INDEXES) ensure(!(index in part) || Number.isInteger(part[index]), `${index} is not a number`);
  }
  const operands = operandsOf(node);
  ensure(Array.isArray(operands), 'a node has no list of operands');
  for (const operand of operands) checkNode(operand, depth + 1);
}

function operandsOf(node: Record<string, unknown>): unknown {
  switch (node.node) {
    case 'comparison':
      return [node.left, node.right];
    case 'and':
    case 'or':
      return node.children;
    case 'call':
      return node.arguments;
    case 'field_ref':
    case 'not':
    case 'is_null':
    case 'in':
    case 'cast':
      return [node.expression];
    default:
      return [];
  }
}

function members(value: unknown): Record<string, unknown> {
  ensure(typeof value === 'object' && value !== null, 'a part of it is missing');
  return value as Record<string, unknown>;
}

function ensure(holds: boolean, fault: string): asserts holds {
  if (!holds) throw badRequest(`a filter is damaged: ${fault}`);
}
