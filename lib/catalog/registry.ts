import { attribute } from '../errors.js';
import { CopyFormat } from '../functions/copy-format.js';
import type { AnyDefinition } from '../functions/definition.js';
import { asSetting } from '../functions/environment.js';
import { hash } from '../hash.js';
import type { StoreSource } from '../state/store.js';
import { type AnyCatalogSpec, Catalog } from './catalog.js';
import type { Host } from './loaded-code.js';
import type { OpenResources } from './open-resources.js';
import type { Overload } from './overloads.js';
import { CatalogSchema, nameInSql } from './schema.js';
import type { Table } from './table.js';
import { newestFirst } from './versions.js';

export const MAIN_SCHEMA = 'main';
/** What a catalog that accepts any name is listed as. DuckDB looks it up by this to learn its attach options. */
export const DEFAULT_NAME = 'fns';

/** Something that a file exports. */
export interface Export {
  readonly path: string;
  readonly name: string;
  readonly value: unknown;
}

/** What the catalogs of a process share. */
export interface Shared {
  readonly host: Host;
  readonly resources: OpenResources;
  /** Only a process that serves DuckDB has one. */
  readonly store?: StoreSource;
  /** Whether there is more than one, counting each data version. */
  readonly isOneOfSeveral?: boolean;
}

/** Everything in one catalog, as one version of the author's code defines it. */
export class Registry implements Shared {
  readonly host: Host;
  readonly resources: OpenResources;
  readonly store: StoreSource | undefined;
  readonly isOneOfSeveral: boolean;
  /** The only name that `ATTACH` may give, if the catalog has one. */
  readonly name: string | undefined;
  readonly dataVersion: string | undefined;
  /** Tells this catalog from every other in any process, and from itself after an edit. */
  readonly fingerprint: string;
  /** When it changes, DuckDB forgets the listings and statistics that it has cached. */
  readonly version: number;
  readonly main: CatalogSchema = new CatalogSchema(MAIN_SCHEMA, this);
  /** What each `catalog()` was given. */
  readonly catalogs: AnyCatalogSpec[] = [];
  /** The formats of `COPY`, by name in lower case. */
  readonly formats = new Map<string, CopyFormat>();
  private readonly schemasByName = new Map([[MAIN_SCHEMA, this.main]]);

  constructor(codeVersion: number, exports: readonly Export[], { host, resources, store, isOneOfSeveral }: Shared) {
    this.isOneOfSeveral = isOneOfSeveral ?? false;
    this.host = host;
    this.resources = resources;
    this.store = store;
    const specs = exports.flatMap(({ value }) => (value instanceof Catalog ? [value.spec] : []));
    this.name = specs.find(({ name }) => name !== undefined)?.name;
    this.dataVersion = specs.find(({ dataVersion }) => dataVersion)?.dataVersion;
    this.fingerprint = hash(Buffer.from(`${codeVersion} ${this}`)).toString(36);
    for (const { path, name, value } of exports) {
      try {
        if (value instanceof Catalog) this.addCatalog(value.spec);
        else if (value instanceof CopyFormat) this.addFormat(nameInSql(name, value.spec), value);
        else this.main.addFunctions(name, value);
      } catch (error) {
        throw attribute(error, `Cannot load ${path}`);
      }
    }
    const digests = this.tables.map(({ digest }) => digest);
    this.version = digests.length > 0 ? hash(Buffer.from(`${codeVersion} ${digests}`)) || 1 : codeVersion;
  }

  /** The name, with the data version if there is one. */
  toString(): string {
    return [this.name ?? '', ...(this.dataVersion ? [this.dataVersion] : [])].join(' ');
  }

  /** Newest first. */
  get implementationVersions(): string[] {
    return newestFirst(this.catalogs.flatMap(({ implementationVersion }) => implementationVersion ?? []));
  }

  get globalPrefix(): string {
    return this.catalogs.find(({ globalPrefix }) => globalPrefix)?.globalPrefix ?? '';
  }

  get isListedPlainly(): boolean {
    return this.catalogs.some(({ plainListing }) => plainListing);
  }

  get schemas(): string[] {
    return [...this.schemasByName.values()].map(({ name }) => name);
  }

  get findsTables(): boolean {
    return [...this.schemasByName.values()].some(({ findsTables }) => findsTables);
  }

  /** Whether any table takes writes, or one that does may yet be found. */
  get takesWrites(): boolean {
    return this.findsTables || this.tables.some(({ operations }) => operations.length > 0);
  }

  /** Those that were given as the files loaded. */
  get tables(): Table[] {
    return [...this.schemasByName.values()].flatMap(({ tables }) => [...tables.values()]);
  }

  /** Its functions, and those that read the tables which were given as the files loaded. */
  get definitions(): AnyDefinition[] {
    return [...this.overloads(), ...this.tables.flatMap(({ branches }) => branches)].map((one) => one.definition);
  }

  /** A schema that does not exist is empty. */
  schema(name = MAIN_SCHEMA): CatalogSchema {
    return this.schemasByName.get(name.toLowerCase()) ?? new CatalogSchema(name, this);
  }

  /** Every signature that the author named, in a schema or in all of them. */
  overloads(schema?: string): Overload[] {
    return (schema === undefined ? this.schemas : [schema]).flatMap((name) => this.schema(name).overloads);
  }

  private addFormat(name: string, format: CopyFormat): void {
    const key = name.toLowerCase();
    if ((this.formats.get(key) ?? format) !== format) throw new Error(`the format ${name} is defined twice`);
    this.formats.set(key, format);
  }

  private addCatalog(spec: AnyCatalogSpec): void {
    if (this.catalogs.includes(spec)) return;
    const { settings: declared = {}, secrets, transaction, schemas = {} } = spec;
    this.catalogs.push(spec);
    const settings = Object.fromEntries(Object.entries(declared).filter((one) => asSetting(...one).isAttachOption));
    for (const [schemaName, contents] of Object.entries(schemas)) {
      const schema = this.schema(schemaName);
      this.schemasByName.set(schemaName.toLowerCase(), schema);
      schema.add(contents, { settings, secrets, transaction, fingerprint: this.fingerprint });
    }
  }
}
