import type { WireBatch } from '../../../protocol/ipc/array-data.js';
import { attribute } from '../../errors.js';
import { ColumnBatch } from '../../functions/batch.js';
import { isRecord } from '../../types/columns/lenient.js';
import { ValueError } from '../../types/columns/value-error.js';
import type { ColumnBuilder } from '../../types/columns/write.js';
import { describeValue } from '../../types/values/describe.js';
import { InputBatch } from './input-batch.js';
import type { OutputTable } from './output-table.js';
import { isVector } from './vectors.js';

const INITIAL_ROWS = 1024;

/** Gathers whatever a callback yields into one batch. */
export class OutputBuffer {
  rowCount = 0;
  private builders: ColumnBuilder[] | undefined;
  /** An input batch that is all that the buffer holds, and so needs no decoding yet. */
  private held: InputBatch | undefined;

  constructor(private readonly table: OutputTable) {}

  get byteLength(): number {
    return this.builders?.reduce((total, builder) => total + builder.byteLength, 0) ?? 0;
  }

  /** Takes a row, a batch of columns or a batch of input. Returns whether it was a single row. */
  add(item: unknown): boolean {
    if (item instanceof InputBatch) {
      const builders = this.rowCount > 0 && this.start(item.rowCount);
      InputBatch.absorbRows(item);
      if (builders) this.appendColumns(item.columns, builders);
      else this.held = item;
      this.rowCount += item.rowCount;
      return false;
    }
    if (item instanceof ColumnBatch) {
      this.addColumns(item.vectors);
      return false;
    }
    if (
      typeof item !== 'object' ||
      item === null ||
      Array.isArray(item) ||
      item instanceof Promise ||
      (this.table.isLenient && !isRecord(item))
    ) {
      throw this.refuse('a row object', item, '; for an array of rows, use yield*');
    }
    this.table.appendRow(item, this.builders && !this.held ? this.builders : this.start(INITIAL_ROWS));
    this.rowCount++;
    return true;
  }

  /** Takes an object with an array for each column. */
  addColumns(vectors: unknown): void {
    if (vectors instanceof ColumnBatch || vectors instanceof InputBatch) return void this.add(vectors);
    if (typeof vectors !== 'object' || vectors === null || isVector(vectors))
      throw this.refuse('an object of columns', vectors, '; to yield rows, write rows in place of batches');
    this.table.checkNames(vectors);
    const { isLenient, columnNames } = this.table;
    const given = Object.entries(vectors).filter(
      ([name, vector]) => !isLenient || (columnNames.has(name) && vector !== undefined),
    );
    const lengths = given.map(([name, vector]) => ({ name, length: this.lengthOf(name, vector) }));
    const { name, length } = lengths[0] ?? { name: '', length: 0 };
    const odd = lengths.find((other) => other.length !== length);
    if (odd) {
      const problem = new ValueError(`expected ${length} values, as ${name} has, but got ${odd.length}`);
      throw attribute(problem, `${this.table.functionName}, column ${odd.name}`);
    }
    const nulls = isLenient ? [...columnNames].map((missing) => [missing, new Array(length)]) : undefined;
    this.appendColumns(nulls ? Object.fromEntries([...nulls, ...given]) : vectors, this.start(length));
    this.rowCount += length;
  }

  /** Empties the buffer. */
  take(metadata?: ReadonlyMap<string, string>): WireBatch {
    const { held, rowCount, table } = this;
    const columns = held
      ? table.sent.map(([, type], index) => {
          const passed = table.passThrough(held, index);
          return passed ?? this.appendColumn(held.columns, index, this.table.builder(type, rowCount)).finish();
        })
      : this.start(0).map((builder, index) => this.finish(builder, index));
    this.held = undefined;
    this.builders = undefined;
    this.rowCount = 0;
    return { rowCount, columns, metadata };
  }

  private start(capacity: number): ColumnBuilder[] {
    const { held } = this;
    this.held = undefined;
    this.builders ??= this.table.sent.map(([, type]) => this.table.builder(type, capacity));
    if (held) this.appendColumns(held.columns, this.builders);
    return this.builders;
  }

  private appendColumns(vectors: object, builders: readonly ColumnBuilder[]): void {
    for (const [index, builder] of builders.entries()) this.appendColumn(vectors, index, builder);
  }

  private appendColumn(vectors: object, index: number, builder: ColumnBuilder): ColumnBuilder {
    try {
      builder.appendAll(Reflect.get(vectors, this.table.sent[index]?.[0] ?? ''));
      return builder;
    } catch (error) {
      throw this.table.columnError(vectors, index, error);
    }
  }

  private finish(builder: ColumnBuilder, index: number): WireBatch['columns'][number] {
    try {
      return builder.finish();
    } catch (error) {
      throw attribute(error, `${this.table.functionName}, column ${this.table.sent[index]?.[0]}`);
    }
  }

  private lengthOf(name: string, vector: unknown): number {
    if (isVector(vector)) return vector.length;
    const problem = new ValueError(`expected an array of values but got ${describeValue(vector)}`);
    throw attribute(problem, `${this.table.functionName}, column ${name}`);
  }

  private refuse(expected: string, item: unknown, arrayAdvice: string): Error {
    return attribute(
      new ValueError(`expected ${expected} but got ${describeValue(item)}${Array.isArray(item) ? arrayAdvice : ''}`),
      `${this.table.functionName}, yield`,
    );
  }
}
