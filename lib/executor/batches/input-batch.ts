import { isDeepStrictEqual } from 'node:util';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { type Field, Schema } from '../../../protocol/ipc/arrow.js';
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import { attribute } from '../../errors.js';
import type { Batch, Row } from '../../functions/batch.js';
import { toField } from '../../types/arrow.js';
import { type ColumnReader, columnReader } from '../../types/columns/read.js';
import { buildColumn } from '../../types/columns/write.js';
import type { NamedType } from '../../types/sql-type.js';
import type { Vectors } from './arguments.js';
import { compile, literalKey } from './codegen.js';

/** What the batches of one `TABLE` argument share: column names, types and readers. @internal */
export class InputTable {
  readonly positions: ReadonlyMap<string, number>;
  private readonly readers = new WeakMap<Field, ColumnReader>();
  private makeRows: ((vectors: Vectors, rowCount: number) => Row[]) | undefined;

  constructor(
    private readonly functionName: string,
    readonly columns: readonly NamedType[],
  ) {
    this.positions = new Map(columns.map(([name], position) => [name, position]));
  }

  batch(wire: DecodedBatch): InputBatch {
    if (wire.columns.length === this.columns.length) return new InputBatch(this, wire);
    throw new Error(`${this.functionName} was bound to ${this.columns.length} columns, but got ${wire.columns.length}`);
  }

  decode({ schema, columns }: DecodedBatch, position: number): ArrayLike<unknown> {
    const [name, type] = this.columns[position] as NamedType;
    const field = schema.fields[position] as Field;
    try {
      const read = this.readers.get(field) ?? columnReader(field, type, 'lossless');
      this.readers.set(field, read);
      return read(columns[position] as ArrayData);
    } catch (error) {
      throw attribute(error, `${this.functionName}, input column ${name}`);
    }
  }

  rows(vectors: Vectors, rowCount: number): Row[] {
    const members = (): string[] => this.columns.map(([name], index) => `${literalKey(name)}: vectors[${index}][row]`);
    this.makeRows ??= compile<(vectors: Vectors, rowCount: number) => Row[]>(
      'vectors, rowCount',
      `const rows = new Array(rowCount);
      for (let row = 0; row < rowCount; row++) rows[row] = { ${members()} };
      return rows;`,
    );
    return this.makeRows(vectors, rowCount);
  }
}

/** A batch as an author sees it. Nothing is decoded until it is read. @internal */
export class InputBatch implements Batch {
  readonly rowCount: number;
  readonly #table: InputTable;
  readonly #wire: DecodedBatch;
  #columns: Batch['columns'] | undefined;
  readonly #decoded = new Map<number, ArrayLike<unknown>>();
  #rows: Row[] | undefined;
  /** What the rows held when they were last compared. */
  #rowValues: ArrayLike<unknown>[] = [];

  constructor(table: InputTable, wire: DecodedBatch) {
    this.rowCount = wire.rowCount;
    this.#table = table;
    this.#wire = wire;
  }

  get length(): number {
    return this.rowCount;
  }

  get columns(): Batch['columns'] {
    this.#columns ??= Object.defineProperties(
      {},
      Object.fromEntries(
        this.#table.columns.map(([name], position) => [name, { enumerable: true, get: () => this.#vector(position) }]),
      ),
    );
    return this.#columns;
  }

  [Symbol.iterator](): Iterator<Row> {
    if (!this.#rows) {
      // A typed array views the input, which `columns` can change.
      this.#rowValues = this.#table.columns.map((_, position) => {
        const vector = this.#table.decode(this.#wire, position);
        return ArrayBuffer.isView(vector) ? (vector as unknown as Int8Array).slice() : vector;
      });
      this.#rows = this.#table.rows(this.#rowValues, this.rowCount);
    }
    return this.#rows[Symbol.iterator]();
  }

  /** Carries what the author has changed in the row objects over to the columns. */
  static absorbRows(batch: InputBatch): void {
    const rows = batch.#rows;
    if (!rows) return;
    for (const [position, [name]] of batch.#table.columns.entries()) {
      const before = batch.#rowValues[position] as unknown[];
      const isAssigned = rows.some((row, index) => !Object.is(row[name], before[index]));
      const isNested = Array.isArray(before) && before.some((value) => !Object.isFrozen(value));
      if (!isAssigned && (!isNested || isDeepStrictEqual(before, batch.#table.decode(batch.#wire, position)))) continue;
      const values = rows.map((row) => row[name]);
      batch.#decoded.set(position, values);
      batch.#rowValues[position] = values.slice();
    }
  }

  /** The column as it arrived, unless the author has taken its values and so may have changed them. */
  static untouched(batch: InputBatch, name: string): { field: Field; data: ArrayData } | undefined {
    const position = batch.#table.positions.get(name);
    if (position === undefined || batch.#decoded.has(position)) return undefined;
    return { field: batch.#wire.schema.fields[position] as Field, data: batch.#wire.columns[position] as ArrayData };
  }

  /** The batch as it now stands. */
  static wireOf(batch: InputBatch): DecodedBatch {
    InputBatch.absorbRows(batch);
    const wire = batch.#wire;
    if (batch.#decoded.size === 0) return wire;
    const [fields, columns] = [[...wire.schema.fields], [...wire.columns]];
    for (const [position, values] of batch.#decoded) {
      const [name, type] = batch.#table.columns[position] as NamedType;
      fields[position] = toField(name, type);
      columns[position] = buildColumn(type, values);
    }
    return { ...wire, schema: new Schema(fields), columns };
  }

  #vector(position: number): ArrayLike<unknown> {
    const vector = this.#decoded.get(position) ?? this.#table.decode(this.#wire, position);
    this.#decoded.set(position, vector);
    return vector;
  }
}

/** Narrows a stored value to a batch of input, which may be yielded. */
export function isBatch(value: unknown): value is Batch {
  return value instanceof InputBatch;
}
