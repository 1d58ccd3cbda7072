import { decodeStream } from '../../protocol/ipc/stream.js';
import { readPredicates, type WireFilter, type WireSet } from '../../protocol/messages/filters.js';
import type { ComparisonOperator, Filter } from '../functions/pushdown.js';
import { fromField } from '../types/arrow.js';
import { type Cell, recordCells } from '../types/columns/cells.js';
import { columnReader } from '../types/columns/read.js';
import { BOOLEAN, LIST, type NamedType, type SqlType, VARCHAR } from '../types/sql-type.js';

const OPERATORS = new Map<string, ComparisonOperator>([
  ['eq', '='],
  ['ne', '!='],
  ['lt', '<'],
  ['le', '<='],
  ['gt', '>'],
  ['ge', '>='],
  ['distinct_from', 'IS DISTINCT FROM'],
  ['not_distinct_from', 'IS NOT DISTINCT FROM'],
]);

interface Predicate {
  readonly id: string;
  readonly revision: number;
  /** Undefined removes the predicate of this id. */
  readonly filter: Filter | undefined;
}

/** Reads a snapshot or a delta. `columns` are those of the function, with their types as DuckDB sees them. */
export function decodePredicates(
  bytes: Uint8Array,
  columns: readonly NamedType[],
  joinKeys: readonly Uint8Array[],
): Predicate[] {
  const decoder = new FilterDecoder(recordCells(bytes), columns, joinKeys);
  return readPredicates(String(read(decoder.cell('filter_spec'), VARCHAR)[0])).map(({ id, revision, expression }) => ({
    id,
    revision,
    filter: expression && decoder.node(expression),
  }));
}

function read({ field, data }: Cell, type: SqlType): ArrayLike<unknown> {
  return columnReader(field, type)(data);
}

function refuse(what: string): never {
  throw new Error(`it cannot evaluate ${what}`);
}

class FilterDecoder {
  constructor(
    private readonly cells: ReadonlyMap<string, Cell>,
    private readonly columns: readonly NamedType[],
    private readonly joinKeys: readonly Uint8Array[],
  ) {}

  cell(name: string): Cell {
    return this.cells.get(name) ?? refuse(`a filter whose ${name} is missing`);
  }

  /** @param expected the type that a literal here must have, which its own can fall short of: a UUID arrives as text */
  node(wire: WireFilter, expected?: SqlType): Filter {
    switch (wire.node) {
      case 'column_ref': {
        const [name, type] = this.columns[wire.column_index] ?? refuse(`column ${wire.column_index}`);
        return { kind: 'column', name, type };
      }
      case 'field_ref': {
        const operand = this.node(wire.expression);
        const fields = operand.type.id === 'STRUCT' ? operand.type.entries : [];
        const [name, type] = fields[wire.field_index] ?? refuse(`field ${wire.field_index} of ${operand.type}`);
        return { kind: 'field', operand, name, type };
      }
      case 'literal': {
        const cell = this.cell(`value_${wire.value_ref}`);
        const type = expected ?? fromField(cell.field);
        return { kind: 'literal', value: read(cell, type)[0], type };
      }
      case 'cast':
        return {
          kind: 'cast',
          operand: this.node(wire.expression),
          type: fromField(this.cell(`type_${wire.type_ref}`).field),
        };
      default:
        return this.condition(wire);
    }
  }

  private condition(wire: WireFilter): Filter {
    const type = BOOLEAN;
    switch (wire.node) {
      case 'comparison': {
        const operator = OPERATORS.get(wire.op) ?? refuse(`the comparison ${wire.op}`);
        const first = wire.left.node === 'literal' ? undefined : this.node(wire.left);
        const right = this.node(wire.right, first?.type);
        const left = first ?? this.node(wire.left, right.type);
        if (`${left.type}` !== `${right.type}`) refuse(`a comparison of ${left.type} with ${right.type}`);
        return { kind: 'comparison', operator, left, right, type };
      }
      case 'and':
      case 'or':
        return { kind: wire.node, operands: wire.children.map((child) => this.node(child, type)), type };
      case 'not':
        return { kind: 'not', operand: this.node(wire.expression, type), type };
      case 'is_null':
        return { kind: 'isNull', operand: this.node(wire.expression), negated: wire.negated === true, type };
      case 'in': {
        const operand = this.node(wire.expression);
        return { kind: 'in', operand, values: this.set(wire.set, operand.type), negated: wire.negated === true, type };
      }
      case 'call':
        return this.call(wire.function, wire.arguments);
      default:
        return refuse(`a filter of the kind ${wire.node}`);
    }
  }

  private call(name: unknown, [first, second]: readonly WireFilter[]): Filter {
    if (!first || !second) return refuse(`${JSON.stringify(name)} without two arguments`);
    const part = second.node === 'literal' ? undefined : this.node(second);
    const whole = this.node(first, name === 'list_contains' && part ? LIST(part.type) : undefined);
    if (whole.type.id === 'LIST' && (name === 'list_contains' || name === 'contains')) {
      const operands = [whole, part ?? this.node(second, whole.type.element)] as const;
      return { kind: 'call', name: 'list_contains', operands, type: BOOLEAN };
    }
    const isText = whole.type.id === 'VARCHAR' || whole.type.id === 'JSON';
    if (isText && (name === 'starts_with' || name === 'ends_with' || name === 'contains')) {
      return { kind: 'call', name, operands: [whole, part ?? this.node(second, VARCHAR)], type: BOOLEAN };
    }
    return refuse(`the function ${JSON.stringify(name)} on ${whole.type}`);
  }

  private set(set: WireSet, type: SqlType): unknown[] {
    if (set.kind === 'literal') return read(this.cell(`value_${set.value_ref}`), LIST(type))[0] as unknown[];
    const { schema, columns } = decodeStream(this.joinKeys[set.batch_index] ?? refuse('a set whose keys are missing'));
    const [field, data] = [schema.fields[set.column_index], columns[set.column_index]];
    return field && data ? Array.from(read({ field, data }, type)) : refuse('a set whose keys are missing');
  }
}
