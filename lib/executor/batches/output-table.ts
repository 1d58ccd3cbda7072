import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { DataType, type Field, Schema } from '../../../protocol/ipc/arrow.js';
import { childFields } from '../../../protocol/ipc/layout.js';
import { attribute } from '../../errors.js';
import type { OutputContext } from '../../functions/context.js';
import { sameLayout, toField } from '../../types/arrow.js';
import { ValueError } from '../../types/columns/value-error.js';
import { type ColumnBuilder, type Leniency, resultBuilder } from '../../types/columns/write.js';
import type { Columns, NamedType, SqlType } from '../../types/sql-type.js';
import { describeValue } from '../../types/values/describe.js';
import { compile } from './codegen.js';
import { InputBatch } from './input-batch.js';
import { isVector } from './vectors.js';

type AppendRow = (row: object, builders: readonly ColumnBuilder[], table: OutputTable) => void;

export function relationSchema(columns: readonly NamedType[]): Schema {
  return new Schema(columns.map(([name, type]) => toField(name, type)));
}

/** The columns that one stream sends, and the checks on what an author yields for them. */
export class OutputTable {
  readonly functionName: string;
  readonly columnNames: ReadonlySet<string>;
  /** The columns that the query reads, in the order in which it wants them. */
  readonly sent: readonly NamedType[];
  readonly schema: Schema;
  /** The key count of the last row whose names were checked. Rows with the same count need no second look. */
  checkedKeyCount = -1;
  private compiledAppend: AppendRow | undefined;
  private readonly passesThrough = new WeakMap<Field, boolean>();

  constructor(
    private readonly producer: { readonly name: string; readonly spec: Leniency },
    private readonly columns: readonly NamedType[],
    projection: readonly number[] | null,
  ) {
    this.columnNames = new Set(columns.map(([name]) => name));
    this.functionName = producer.name;
    this.sent = projection?.map((index) => columns[index] ?? noSuchColumn(producer.name, index)) ?? columns;
    this.schema = relationSchema(this.sent);
  }

  get context(): Pick<OutputContext<Columns>, 'columns' | 'projection'> {
    return { columns: Object.fromEntries(this.columns), projection: new Set(this.sent.map(([name]) => name)) };
  }

  get isLenient(): boolean {
    return this.producer.spec.lenient === true;
  }

  builder(type: SqlType, capacity: number): ColumnBuilder {
    return resultBuilder(type, capacity, this.producer.spec);
  }

  /** Copies the row's values at once, so the author may reuse the object. */
  appendRow(row: object, builders: readonly ColumnBuilder[]): void {
    this.compiledAppend ??= compile<AppendRow>(
      'row, builders, table',
      `let keyCount = 0;
      for (const key in row) keyCount++;
      if (keyCount !== table.checkedKeyCount) table.checkNames(row, keyCount);
      let column = 0;
      try {
        ${this.sent.map(([name]) => `builders[column].append(row[${JSON.stringify(name)}]); column++;`).join('\n')}
      } catch (error) {
        throw table.rowError(row, column, error);
      }`,
    );
    this.compiledAppend(row, builders, this);
  }

  /** Refuses a name that is not a column, whose values would otherwise be dropped unnoticed. */
  checkNames(rowOrColumns: object, keyCount = -1): void {
    for (const [name, value] of Object.entries(rowOrColumns)) {
      if (this.columnNames.has(name) || this.isLenient) continue;
      const problem = `there is no such column for ${describeValue(value)}; the columns are ${[...this.columnNames].join(', ')}`;
      throw attribute(new ValueError(problem), `${this.functionName}, column ${name}`);
    }
    this.checkedKeyCount = keyCount;
  }

  rowError(row: object, column: number, error: unknown): Error {
    const [name, type] = this.sent[column] as NamedType;
    if (type.id === 'LIST' || type.id === 'ARRAY' || !Object.values(row).every(isVector) || !(name in row)) {
      return this.columnError(row, column, error);
    }
    const problem = `${(error as Error).message}; to yield whole columns, wrap them: batchOf({ … })`;
    return this.columnError(row, column, new ValueError(problem));
  }

  columnError(rowOrColumns: object, column: number, error: unknown): Error {
    const [name] = this.sent[column] as NamedType;
    if (name in rowOrColumns) return attribute(error, `${this.functionName}, column ${name}`);
    this.checkNames(rowOrColumns);
    const problem = `it is missing from ${describeValue(rowOrColumns)}; use null for NULL`;
    return attribute(new ValueError(problem), `${this.functionName}, column ${name}`);
  }

  /** An input column that can be sent just as it arrived, as the column at `index`. */
  passThrough(batch: InputBatch, index: number): ArrayData | undefined {
    const target = this.schema.fields[index] as Field;
    const source = InputBatch.untouched(batch, target.name);
    if (!source) return undefined;
    // DuckDB wraps an INTERVAL of too many hours as it sends it, which only reading it shows.
    const fits =
      this.passesThrough.get(source.field) ?? (sameLayout(source.field, target) && !holdsInterval(target.type));
    this.passesThrough.set(source.field, fits);
    return fits ? source.data : undefined;
  }
}

function noSuchColumn(functionName: string, index: number): never {
  throw new Error(`${functionName} has no column at position ${index}`);
}

function holdsInterval(type: DataType): boolean {
  return DataType.isInterval(type) || childFields(type).some((child) => holdsInterval(child.type));
}
