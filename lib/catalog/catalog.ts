import type { Definition, None } from '../functions/definition.js';
import type { Secrets, Settings } from '../functions/environment.js';
import { checkKeys } from '../functions/options.js';
import type { MacroSpec, ViewSpec } from './sql-objects.js';
import { ANNOTATIONS, type Annotations, type AnyCatalogTable, type CatalogTable } from './table-spec.js';

/** `Tables` holds the columns of each table, by its name. */
export interface SchemaSpec<Tables, S, K> extends Annotations {
  /** Each is named after its key in snake_case, unless it gives `name`. An array is a set of overloads. */
  readonly functions?: Readonly<Record<string, Definition | readonly Definition[]>>;
  readonly tables?: { readonly [Name in keyof Tables]: CatalogTable<Tables[Name], S, K> };
  /** One SELECT each, alone or with comments. */
  readonly views?: Readonly<Record<string, string | ViewSpec>>;
  readonly macros?: Readonly<Record<string, MacroSpec>>;
}

export interface CatalogSpec<Schemas, S, K> extends Annotations {
  /** The only name that `ATTACH` then accepts. By default it accepts any. */
  readonly name?: string;
  /**
   * Advanced: lists every function of the worker just as it is defined, with no macros or hidden functions. It is for
   * clients other than DuckDB, in which it **brings back wrong results** that the default listing prevents.
   */
  readonly plainListing?: boolean;
  /** Settings and attach options. The `rows` and `statistics` of its tables get the attach options as `ctx.settings`. */
  readonly settings?: S;
  /** Secrets, which the `rows` of its tables get as `ctx.secrets`. */
  readonly secrets?: K;
  readonly schemas?: { readonly [Name in keyof Schemas]: SchemaSpec<Schemas[Name], NoInfer<S>, NoInfer<K>> };
}

export type AnySchemaSpec = Omit<SchemaSpec<None, Settings, Secrets>, 'tables'> & {
  readonly tables?: Readonly<Record<string, AnyCatalogTable>>;
};

export type AnyCatalogSpec = Omit<CatalogSpec<None, Settings, Secrets>, 'schemas'> & {
  readonly schemas?: Readonly<Record<string, AnySchemaSpec>>;
};

/** Schemas, and what is in them. Export it from a functions file; the catalogs of several files are merged. */
export class Catalog {
  /** @internal */
  readonly spec: AnyCatalogSpec;

  /** @internal */
  constructor(spec: AnyCatalogSpec) {
    this.spec = spec;
  }
}

/** Defines tables, views and macros, and schemas to hold them. */
export function catalog<Schemas, S extends Settings = None, K extends Secrets = None>(
  spec: CatalogSpec<Schemas, S, K>,
): Catalog {
  const { schemas = {} } = spec as AnyCatalogSpec;
  checkKeys('catalog()', spec, {
    ...ANNOTATIONS,
    name: 'string',
    plainListing: 'boolean',
    settings: 'object',
    secrets: 'object',
    schemas: 'object',
  });
  for (const [name, schema] of Object.entries(schemas)) {
    checkKeys(`the schema ${name}`, schema, {
      ...ANNOTATIONS,
      functions: 'object',
      tables: 'object',
      views: 'object',
      macros: 'object',
    });
  }
  return new Catalog(spec as AnyCatalogSpec);
}
