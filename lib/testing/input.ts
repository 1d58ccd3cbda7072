import { Schema } from '../../protocol/ipc/arrow.js';
import { encodeStream } from '../../protocol/ipc/stream.js';
import { attribute } from '../errors.js';
import type { AnyDefinition } from '../functions/definition.js';
import type { Parameter } from '../functions/parameters.js';
import { toField } from '../types/arrow.js';
import { buildColumn } from '../types/columns/write.js';
import { ANY, type Columns, type SqlType } from '../types/sql-type.js';
import { typeOf, varargsOf, withKnownNames } from './given.js';
import type { AnyRunOptions, Fields } from './options.js';

const DUCKDB_BATCH_ROWS = 2048;

interface Column {
  readonly name: string;
  readonly type: SqlType;
  readonly values: readonly unknown[];
}

/** A test's rows, as the batches that DuckDB would send for them. */
export class Input {
  readonly schema: Schema;
  private readonly columns: readonly Column[];
  private readonly batchSize: number;

  constructor(
    { parameters }: AnyDefinition,
    readonly rows: readonly Fields[],
    options: AnyRunOptions,
  ) {
    const declared = parameters.find(({ kind }) => kind === 'table')?.columns;
    this.columns = declared ? tableColumns(declared, rows, options) : argumentColumns(parameters, rows, options);
    this.schema = new Schema(this.columns.map(({ name, type }) => toField(name, type)));
    this.batchSize = options.batchSize ?? DUCKDB_BATCH_ROWS;
    if (!Number.isInteger(this.batchSize) || this.batchSize < 1) {
      throw new RangeError('batchSize must be a whole number above 0');
    }
  }

  /** An Arrow stream for each batch of the rows at `indexes`: by default, all. */
  *batches(indexes: readonly number[] = [...this.rows.keys()]): Generator<Buffer> {
    for (let start = 0; start < indexes.length; start += this.batchSize) {
      const chosen = indexes.slice(start, start + this.batchSize);
      const columns = this.columns.map(({ name, type, values }) => {
        try {
          return buildColumn(
            type,
            chosen.map((index) => values[index]),
          );
        } catch (error) {
          throw attribute(error, `The input column ${name}`);
        }
      });
      yield encodeStream(this.schema, { rowCount: chosen.length, columns });
    }
  }
}

function tableColumns(declared: Columns, rows: readonly Fields[], options: AnyRunOptions): Column[] {
  const names = new Set([...rows.flatMap(Object.keys), ...Object.keys(declared)]);
  return Array.from(names, (name) => {
    const values = rows.map((row) => row[name]);
    const type = Object.hasOwn(declared, name) ? (declared[name] as SqlType) : ANY;
    return { name, type: typeOf(name, type, values, options), values };
  });
}

function argumentColumns(all: readonly Parameter[], rows: readonly Fields[], options: AnyRunOptions): Column[] {
  const parameters = all.filter(({ isConstant }) => !isConstant);
  const names = parameters.map(({ name }) => name);
  for (const row of rows) withKnownNames(row, names, 'A row');
  return parameters.flatMap(({ name, kind, type }) => {
    const given = rows.map((row) => row[name]);
    const columns = kind === 'varargs' ? transpose(name, given) : [given];
    return columns.map((values) => ({ name, type: typeOf(name, type, values, options), values }));
  });
}

function transpose(name: string, given: readonly unknown[]): unknown[][] {
  const lists = given.map((value) => varargsOf(name, value));
  const width = lists[0]?.length ?? 1;
  if (lists.some((list) => list.length !== width)) {
    throw new TypeError(`${name} must have the same length in every row, since each place in it is a column`);
  }
  return Array.from({ length: width }, (_, place) => lists.map((list) => list[place]));
}
