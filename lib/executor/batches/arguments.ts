import { isDeepStrictEqual } from 'node:util';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { attribute } from '../../errors.js';
import type { Arguments, Vectors as ArgumentVectors, NullHandling } from '../../functions/arguments.js';
import type { Conversion } from '../../types/columns/casts/cast.js';
import { type ColumnReader, columnReader } from '../../types/columns/read.js';
import { VECTOR_CLASSES } from '../../types/columns/typed-arrays.js';
import { shortValue } from '../../types/values/describe.js';
import type { BoundAs, Input } from '../binding/bind.js';
import { compileFor, literalKey } from './codegen.js';

/** One decoded column for each of a call's inputs. */
export type Vectors = readonly ArrayLike<unknown>[];

/** What the helpers here need of a bind. An aggregate narrows `args` to the constants of one phase. */
type Signature = Pick<BoundAs, 'name' | 'definition' | 'inputs' | 'args'>;

/** Decodes the argument columns of batches whose fields are `fields`. */
export function argumentReader(
  { name, inputs, columnCount }: Pick<BoundAs, 'name' | 'inputs' | 'columnCount'>,
  fields: readonly Field[],
  conversion: Conversion = 'exact',
): (columns: readonly ArrayData[]) => Vectors {
  if (fields.length !== columnCount) {
    throw new Error(`${name} was bound to ${columnCount} columns, but got ${fields.length}`);
  }
  const readers: ColumnReader[] = [];
  return (columns) =>
    inputs.map(({ parameter, type, position }, index) => {
      try {
        readers[index] ??= columnReader(fields[position] as Field, type, conversion);
        return readers[index](columns[position] as ArrayData);
      } catch (error) {
        throw attribute(error, `${name}, argument ${parameter.name}`);
      }
    });
}

type Constants = Readonly<Record<string, unknown>>;

/**
 * Reads the constants that come with the rows, from a batch that has some. Each must be the same in every row, and the
 * same as in `expected` if that is given.
 */
export function rowConstantsReader(
  bound: Pick<BoundAs, 'name' | 'rowConstants' | 'columnCount'>,
  fields: readonly Field[],
): (columns: readonly ArrayData[], expected?: Constants) => Constants {
  const read = argumentReader({ ...bound, inputs: bound.rowConstants }, fields, 'implicit');
  return (columns, expected) =>
    Object.fromEntries(
      read(columns).map((vector, index) => {
        const { name } = (bound.rowConstants[index] as Input).parameter;
        const value = expected ? expected[name] : vector[0];
        for (let row = 0; row < vector.length; row++) {
          if (Object.is(vector[row], value) || isDeepStrictEqual(vector[row], value)) continue;
          throw attribute(new Error(`${name} must be a constant value`), bound.name);
        }
        return [name, value];
      }),
    );
}

/** Source code for a generated loop that has `vectors`, `constants` and `row` in scope. */
interface RowSource {
  /** Statements for before the loop. */
  readonly setUp: string;
  /** Statements that read one row. */
  readonly read: string;
  /** An expression: whether default NULL handling skips the row. */
  readonly isSkipped: string;
  /** An expression: the row's `args` object. */
  readonly args: string;
}

export function rowSource({ definition, inputs, args }: Signature): RowSource {
  const values = inputs.map((_, index) => `value${index}`);
  const skipsNulls = definition.spec.nullHandling !== 'special' && inputs.length > 0;
  const members = definition.parameters.flatMap((parameter) => {
    const key = literalKey(parameter.name);
    if (parameter.isConstant)
      return parameter.name in args ? `${key}: constants[${JSON.stringify(parameter.name)}]` : [];
    const own = values.filter((_, index) => inputs[index]?.parameter === parameter);
    return `${key}: ${parameter.kind === 'varargs' ? `[${own}]` : own[0]}`;
  });
  return {
    setUp: inputs.map((_, index) => `const vector${index} = vectors[${index}];`).join(' '),
    read: values.map((value, index) => `const ${value} = vector${index}[row];`).join(' '),
    isSkipped: skipsNulls ? values.map((value) => `${value} === null`).join(' || ') : 'false',
    args: `{ ${members.join(', ')} }`,
  };
}

type CallRow = (vectors: Vectors, row: number, ctx: object) => unknown;

/** Calls one of the author's callbacks for one row. For a row that NULL handling skips, it gives NULL or no rows. */
export function rowCaller(signature: Signature, callback: 'compute' | 'transform'): CallRow {
  const { setUp, read, isSkipped, args } = rowSource(signature);
  const skipped = callback === 'compute' ? 'null' : 'undefined';
  const callRow = compileFor<(constants: object, ...rest: Parameters<CallRow>) => unknown>(
    signature.definition.spec,
    'constants, vectors, row, ctx',
    `${setUp} ${read} return ${isSkipped} ? ${skipped} : spec.${callback}(${args}, ctx);`,
  );
  return (vectors, row, ctx) => callRow(signature.args, vectors, row, ctx);
}

const MAX_SHOWN_ARGUMENTS = 8;

/** One row's column arguments, for an error message. */
export function describeRow({ inputs }: Signature, vectors: Vectors, row: number): string {
  const shown = inputs.map(({ parameter }, index) => `${parameter.name} = ${shortValue(vectors[index]?.[row])}`);
  return [...shown.slice(0, MAX_SHOWN_ARGUMENTS), ...(shown.length > MAX_SHOWN_ARGUMENTS ? ['…'] : [])].join(', ');
}

/** The rows that default NULL handling keeps, or undefined if that is all of them. */
export function keptRows({ definition }: Signature, vectors: Vectors, rowCount: number): number[] | undefined {
  if (definition.spec.nullHandling === 'special') return undefined;
  const withNulls = vectors.filter((vector) => Array.isArray(vector) && vector.includes(null));
  if (withNulls.length === 0) return undefined;
  const rows: number[] = [];
  for (let row = 0; row < rowCount; row++) if (withNulls.every((vector) => vector[row] !== null)) rows.push(row);
  return rows;
}

type BatchArguments = ArgumentVectors<Arguments, NullHandling>;

/** The `columns` of a batch callback: each argument's vector, cut down to `rows` if given, and the constants. */
export function batchArguments(signature: Signature, vectors: Vectors, rows?: readonly number[]): BatchArguments {
  const { definition, inputs, args } = signature;
  const kept = rows ? pickRows(signature, vectors, rows) : vectors;
  const columns: Record<string, unknown> = { ...args };
  for (const parameter of definition.parameters) {
    if (parameter.isConstant) continue;
    const own = kept.filter((_, index) => inputs[index]?.parameter === parameter);
    columns[parameter.name] = parameter.kind === 'varargs' ? own : own[0];
  }
  return columns as BatchArguments;
}

export function pickRows({ inputs }: Signature, vectors: Vectors, rows: readonly number[]): Vectors {
  return vectors.map((vector, column) => {
    const hasNulls = Array.isArray(vector) && rows.some((row) => vector[row] === null);
    const Vector = (!hasNulls && VECTOR_CLASSES[(inputs[column] as Input).type.id]) || Array;
    const picked: { length: number; [row: number]: unknown } = new Vector(rows.length);
    for (let index = 0; index < rows.length; index++) picked[index] = vector[rows[index] as number];
    return picked;
  });
}
