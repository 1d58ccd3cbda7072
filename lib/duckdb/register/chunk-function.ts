import { isDeepStrictEqual } from 'node:util';
import type * as nodeBindings from '@duckdb/node-bindings';
import type { Awaitable } from '../../../protocol/call.js';
import { Call } from '../../../protocol/call.js';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { Schema } from '../../../protocol/ipc/arrow.js';
import { recycle } from '../../../protocol/ipc/memory.js';
import { chooseOverload } from '../../catalog/choose-overload.js';
import type { Overload } from '../../catalog/overloads.js';
import type { Registry } from '../../catalog/registry.js';
import { attribute } from '../../errors.js';
import { rowConstantsReader } from '../../executor/batches/arguments.js';
import { type Bound, bindMatch, resultType, withConstants } from '../../executor/binding/bind.js';
import { createContext } from '../../executor/binding/context.js';
import { type Answer, answerBatches } from '../../executor/scalar/scalar.js';
import { asChild, fromField, toField } from '../../types/arrow.js';
import { SQLNULL, type SqlType } from '../../types/sql-type.js';
import { sqlTypeOf } from '../values.js';
import { type Driver, vectorReader, vectorWriter } from './vectors.js';

interface ChunkFunction {
  readonly returns: SqlType;
  /** Computes one of DuckDB's chunks into its result vector. */
  run(input: nodeBindings.DataChunk, output: nodeBindings.Vector): void;
}

type ComputeChunk = (vectors: readonly nodeBindings.Vector[], rowCount: number) => ArrayData;

const NO_METADATA = new Map<string, string>();

/** DuckDB tells such a function nothing of its call site, so each chunk brings the constants and the types of ANY. */
export async function chunkFunction(driver: Driver, registry: Registry, overload: Overload): Promise<ChunkFunction> {
  const { api, bindings } = driver;
  const { name, definition } = overload;
  const parameters = overload.parameters.map((parameter) => ({ ...parameter, isConstant: false }));
  const resources = await registry.resources.open(name, definition.spec.resources ?? {});
  const call = new Call();

  function bind(types: readonly SqlType[]): { bound: Bound<'scalar'>; schema: Schema } {
    const columns = types.map((type, index) => toField(`col_${index}`, type));
    const passed = { constants: [], named: new Map(), columns, parameterNames: undefined };
    const match = chooseOverload([{ ...overload, parameters }], passed);
    const bound = bindMatch<'scalar'>(match, passed, { settings: {}, secrets: {}, resources, host: registry.host });
    return { bound, schema: new Schema(columns) };
  }

  // The types as DuckDB has them, without the checks that a declaration such as ENUM adds.
  const declared = parameters.map(({ type }) =>
    type.id === 'ANY' ? undefined : fromField(toField('', asChild(type))),
  );
  const returns = await resultType(bind(declared.map((type) => type ?? SQLNULL)).bound, call);
  const write = vectorWriter(driver, returns);
  const hasAny = declared.includes(undefined);
  /** Without an ANY, the number of arguments tells their types. */
  const byTypes = new Map<string | number, ComputeChunk>();

  function prepare(types: readonly SqlType[]): ComputeChunk {
    const { bound, schema } = bind(types);
    // Only `computeBatch` sees the vectors, and so could keep them.
    const readers = types.map((type) => vectorReader(driver, type, !bound.spec.computeBatch));
    const readConstants = rowConstantsReader(bound, schema.fields);
    let last: { constants: ReturnType<typeof readConstants>; answer: Answer } | undefined;
    return (vectors, rowCount) => {
      const columns = readers.map((read, index) => read(vectors[index] as nodeBindings.Vector, rowCount));
      const constants = last && bound.rowConstants.length === 0 ? last.constants : readConstants(columns);
      if (!last || (constants !== last.constants && !isDeepStrictEqual(constants, last.constants))) {
        last = { constants, answer: answerBatches(accepted(bound, constants, call), returns, schema.fields, call) };
      }
      return settled(name, last.answer({ schema, columns, rowCount, metadata: NO_METADATA })).columns[0] as ArrayData;
    };
  }

  function computerFor(vectors: readonly nodeBindings.Vector[]): ComputeChunk {
    const types = vectors.map(
      (vector, index) =>
        declared[Math.min(index, declared.length - 1)] ??
        sqlTypeOf(api.DuckDBLogicalType.create(bindings.vector_get_column_type(vector)).asType()),
    );
    const key = hasAny ? String(types) : types.length;
    const compute = byTypes.get(key) ?? prepare(types);
    byTypes.set(key, compute);
    return compute;
  }

  function run(input: nodeBindings.DataChunk, output: nodeBindings.Vector): void {
    const count = bindings.data_chunk_get_column_count(input);
    const vectors: nodeBindings.Vector[] = [];
    while (vectors.length < count) vectors.push(bindings.data_chunk_get_vector(input, vectors.length));
    const results = computerFor(vectors)(vectors, bindings.data_chunk_get_size(input));
    write(output, results);
    results.buffers.forEach(recycle);
  }
  return { returns, run };
}

function accepted(partial: Bound<'scalar'>, constants: Readonly<Record<string, unknown>>, call: Call): Bound<'scalar'> {
  try {
    const bound = withConstants(partial, constants);
    settled(bound.name, bound.spec.onBind?.(createContext(bound, call, {})));
    return bound;
  } catch (error) {
    throw attribute(error, `${partial.name} (onBind)`);
  }
}

function settled<T>(name: string, result: Awaitable<T>): T {
  if (!(result instanceof Promise)) return result as T;
  result.catch(() => {});
  throw new Error(`${name} gave a promise, and register() cannot wait for one. Use attach() or connect()`);
}
