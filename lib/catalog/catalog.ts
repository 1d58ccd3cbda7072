import type { Awaitable } from '../../protocol/call.js';
import type { Definition, None } from '../functions/definition.js';
import type { Secrets, Settings } from '../functions/environment.js';
import { checkKeys } from '../functions/options.js';
import type { Columns } from '../types/sql-type.js';
import type { MacroSpec, ViewSpec } from './sql-objects.js';
import {
  ANNOTATIONS,
  type Annotations,
  type AnyCatalogTable,
  type CatalogTable,
  type StatisticsContext,
} from './table-spec.js';
import { requireVersion } from './versions.js';
import type { CommitContext, Deliver } from './write-spec.js';

/** What a function that finds a schema's tables gets. Of the settings, only the attach options are known. */
export type TablesContext<S = None> = Omit<StatisticsContext<S>, 'log'>;

/** Gives a schema's tables as they now are. A table that is made by `catalogTable` has its rows typed. */
export type FindTables<S = None, K = None, T = unknown> = (
  ctx: TablesContext<S>,
) => Awaitable<Readonly<Record<string, CatalogTable<Columns, S, K, T> | { readonly columns: Columns }>>>;

type At<Holder, Name> = Name extends keyof Holder ? Holder[Name] : unknown;

/** Infers `Keys`, which has each table's primary key as the keys of an object, by the table's schema and name. */
type PrimaryKeys<Keys, Find> = {
  readonly [Schema in keyof Keys]: {
    readonly tables?:
      | { readonly [Name in keyof Keys[Schema]]: { readonly primaryKey?: readonly (keyof Keys[Schema][Name])[] } }
      | Find;
  };
};

/** `Tables` holds the columns of each table, by its name, and `Keys` its primary key. */
export interface SchemaSpec<Tables, S, K, T = unknown, Keys = unknown> extends Annotations {
  /** Each is named after its key in snake_case, unless it gives `name`. An array is a set of overloads. */
  readonly functions?: Readonly<Record<string, Definition | readonly Definition[]>>;
  /** The tables by name, or a function that finds them. It runs several times for each statement, in any process. */
  readonly tables?:
    | { readonly [Name in keyof Tables]: CatalogTable<Tables[Name], S, K, T, keyof At<Keys, Name>> }
    | FindTables<S, K, T>;
  /** One SELECT each, alone or with comments. */
  readonly views?: Readonly<Record<string, string | ViewSpec>>;
  readonly macros?: Readonly<Record<string, MacroSpec>>;
}

export interface CatalogSpec<Schemas, S, K, T = unknown, Keys = unknown> extends Annotations {
  /** The name that `ATTACH` must give. Catalogs with different names are served side by side. By default any will do. */
  readonly name?: string;
  /** Such as `1.2.0`. Export a catalog for each version, all with one name, and `ATTACH` chooses by `data_version_spec`. */
  readonly dataVersion?: string;
  /** The version of this code, or all those that it can stand in for. `ATTACH` may ask for one by `implementation_version`. */
  readonly implementationVersion?: string | readonly string[];
  /** Goes before the name of each `global` function, with an underscore. */
  readonly globalPrefix?: string;
  /**
   * Advanced: lists every function of the worker just as it is defined, with no macros or hidden functions. In DuckDB it
   * **brings back wrong results** that the default listing prevents. Other clients always get such a listing.
   */
  readonly plainListing?: boolean;
  /** Settings and attach options. The `rows` and `statistics` of its tables get the attach options as `ctx.settings`. */
  readonly settings?: S;
  /** Secrets, which the `rows` and the writes of its tables get as `ctx.secrets`. */
  readonly secrets?: K;
  /**
   * Wraps the writes of one commit in a transaction of your own: begin, await `deliver`, and commit, or roll back and
   * throw. If the worker dies as it commits, this runs again. It should then return without delivering if it had
   * recorded `ctx.idempotencyKey`, which is how the user learns that the commit succeeded.
   */
  transaction?(deliver: Deliver<T>, ctx: CommitContext<NoInfer<S>, NoInfer<K>>): Awaitable<unknown>;
  readonly schemas?: {
    readonly [Name in keyof Schemas]: SchemaSpec<Schemas[Name], NoInfer<S>, NoInfer<K>, NoInfer<T>, At<Keys, Name>>;
  } & PrimaryKeys<Keys, FindTables<NoInfer<S>, NoInfer<K>, NoInfer<T>>>;
}

export type AnySchemaSpec = Omit<SchemaSpec<None, Settings, Secrets>, 'tables'> & {
  readonly tables?: Readonly<Record<string, AnyCatalogTable>> | FindTables<Settings, Secrets>;
};

export type AnyCatalogSpec = Omit<CatalogSpec<None, Settings, Secrets>, 'schemas'> & {
  readonly schemas?: Readonly<Record<string, AnySchemaSpec>>;
};

/** Schemas, and what is in them. Export it from a functions file; catalogs with one name are merged. */
export class Catalog {
  /** @internal */
  readonly spec: AnyCatalogSpec;

  /** @internal */
  constructor(spec: AnyCatalogSpec) {
    this.spec = spec;
  }
}

/** Defines tables, views and macros, and schemas to hold them. */
export function catalog<Schemas, S extends Settings = None, K extends Secrets = None, T = never, Keys = unknown>(
  spec: CatalogSpec<Schemas, S, K, T, Keys>,
): Catalog {
  checkKeys('catalog()', spec, {
    ...ANNOTATIONS,
    name: 'string',
    dataVersion: 'string',
    implementationVersion: 'any',
    globalPrefix: 'string',
    plainListing: 'boolean',
    settings: 'object',
    secrets: 'object',
    transaction: 'function',
    schemas: 'object',
  });
  const { schemas = {}, dataVersion, implementationVersion = [] } = spec as AnyCatalogSpec;
  for (const version of [implementationVersion].flat()) requireVersion('implementationVersion', version);
  if (dataVersion !== undefined) requireVersion('dataVersion', dataVersion);
  if (dataVersion !== undefined && !spec.name) throw new TypeError('catalog() with a dataVersion needs a name');
  for (const [name, schema] of Object.entries(schemas)) {
    checkKeys(`the schema ${name}`, schema, {
      ...ANNOTATIONS,
      functions: 'object',
      tables: typeof schema?.tables === 'function' ? 'function' : 'object',
      views: 'object',
      macros: 'object',
    });
  }
  return new Catalog(spec as AnyCatalogSpec);
}
