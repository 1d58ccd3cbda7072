// Runs scalars as DuckDB's own functions, on the application's main thread, with no extension.
import { createRequire } from 'node:module';
import { types } from 'node:util';
import type * as nodeApi from '@duckdb/node-api';
import { Catalogs } from '../../catalog/catalogs.js';
import type { Overload } from '../../catalog/overloads.js';
import type { Registry } from '../../catalog/registry.js';
import { describeError } from '../../errors.js';
import { type Definition, isDefinition } from '../../functions/definition.js';
import { isRemote } from '../../functions/remote.js';
import { chunkFunction } from './chunk-function.js';
import { duckdbType } from './to-duckdb.js';
import type { Driver } from './vectors.js';

/** A connection of `@duckdb/node-api`, in any version from 1.5.5 on. */
export interface RegisteringConnection {
  registerScalarFunction(scalarFunction: never): void;
}

export type Scalars = Readonly<Record<string, Definition<'scalar'> | readonly Definition<'scalar'>[]>>;

/** Adds synchronous scalars to the connection's database. SQL calls each by its key in snake_case, or by its `name`. */
export async function register(connection: RegisteringConnection, scalars: Scalars): Promise<void> {
  for (const [key, value] of Object.entries(scalars)) for (const one of [value].flat()) requireSupported(key, one);
  const driver = driverOf(connection);
  const code = { version: 1, modules: [{ path: 'the definitions', exports: scalars }] };
  const registry = new Catalogs(code, { host: { logsToStderr: true } }).main;
  const functions: nodeApi.DuckDBScalarFunction[] = [];
  for (const overload of registry.overloads()) functions.push(await scalarFunction(driver, registry, overload));
  for (const made of functions) {
    connection.registerScalarFunction(made as never);
    made.destroySync();
  }
  if (registry.overloads().some(({ definition }) => definition.spec.resources))
    process.once('beforeExit', () => registry.resources.close());
}

function requireSupported(key: string, value: unknown): void {
  const refusal = (what: string): Error =>
    new TypeError(
      `register() takes only synchronous scalars, and ${key} ${what}. attach() and connect() take every function`,
    );
  if (!isDefinition(value)) throw new TypeError(`register() takes definitions made by scalar(), and ${key} is not one`);
  if (value.shape !== 'scalar') throw refusal(`is from ${value.shape}()`);
  const { spec, parameters } = value;
  if ([spec.compute, spec.computeBatch, spec.onBind].some(types.isAsyncFunction)) throw refusal('is async');
  if (isRemote(spec)) throw refusal('has a limiter, retries, a memo or a batch size');
  if (Object.keys({ ...spec.settings, ...spec.secrets }).length > 0) throw refusal('has settings or secrets');
  const isOpen = parameters.some(({ type, kind }) => type.id === 'ANY' || kind === 'varargs');
  if (typeof spec.returns === 'function' && isOpen) throw refusal('chooses its result type for each call');
}

/** Finds the packages that the connection came from. Loading ours would bring a second DuckDB into the process. */
function driverOf(connection: object): Driver {
  const modules = Object.values(createRequire(import.meta.url).cache);
  const entry = modules.find((module) => {
    if (!module?.filename?.endsWith('index.js')) return false;
    const { DuckDBConnection } = Object.getOwnPropertyDescriptors(module.exports ?? {});
    return DuckDBConnection && connection instanceof module.exports.DuckDBConnection;
  });
  if (!entry) throw new TypeError('register() takes a connection of @duckdb/node-api, which must not be bundled');
  return { api: entry.exports, bindings: createRequire(entry.filename)('@duckdb/node-bindings') };
}

async function scalarFunction(
  driver: Driver,
  registry: Registry,
  overload: Overload,
): Promise<nodeApi.DuckDBScalarFunction> {
  const { api, bindings } = driver;
  const { name, definition, parameters } = overload;
  const { returns, run } = await chunkFunction(driver, registry, overload).catch((cause) => {
    throw new Error(describeError(cause), { cause });
  });
  const made = new api.DuckDBScalarFunction();
  made.setName(name);
  made.setReturnType(duckdbType(api, returns));
  for (const { kind, type } of parameters) {
    if (kind === 'varargs') made.setVarArgs(duckdbType(api, type));
    else made.addParameter(duckdbType(api, type));
  }
  // Otherwise DuckDB answers a NULL constant with NULL, and we never see it to refuse it.
  if (definition.spec.nullHandling === 'special' || parameters.some(({ isConstant }) => isConstant))
    made.setSpecialHandling();
  if (definition.traits.stability !== 'CONSISTENT') made.setVolatile();
  bindings.scalar_function_set_function(made.scalar_function, (info, input, output) => {
    try {
      run(input, output);
    } catch (error) {
      bindings.scalar_function_set_error(info, describeError(error));
    }
  });
  return made;
}
