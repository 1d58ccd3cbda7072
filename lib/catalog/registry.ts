import { attribute } from '../errors.js';
import { CopyFormat } from '../functions/copy-format.js';
import { asSetting } from '../functions/environment.js';
import { hash } from '../hash.js';
import { type AnyCatalogSpec, Catalog } from './catalog.js';
import type { Host, LoadedCode } from './loaded-code.js';
import { OpenResources } from './open-resources.js';
import type { Overload } from './overloads.js';
import { CatalogSchema, nameInSql } from './schema.js';
import type { Table } from './table.js';

export const MAIN_SCHEMA = 'main';
/** What a catalog that accepts any name is listed as. DuckDB looks it up by this to learn its attach options. */
export const DEFAULT_NAME = 'fns';

/** Everything that one version of the author's code defines. */
export class Registry {
  /** When it changes, DuckDB forgets the listings and statistics that it has cached. */
  readonly version: number;
  readonly main: CatalogSchema = new CatalogSchema(MAIN_SCHEMA, this);
  /** What each `catalog()` was given. */
  readonly catalogs: AnyCatalogSpec[] = [];
  /** The formats of `COPY`, by name in lower case. */
  readonly formats = new Map<string, CopyFormat>();
  private readonly schemasByName = new Map([[MAIN_SCHEMA, this.main]]);

  constructor(
    { version, modules }: LoadedCode,
    readonly host: Host = {},
    readonly resources = new OpenResources(),
  ) {
    for (const { path, exports } of modules) {
      try {
        for (const [exportName, value] of Object.entries(exports)) {
          if (value instanceof Catalog) this.addCatalog(value.spec);
          else if (value instanceof CopyFormat) this.addFormat(nameInSql(exportName, value.spec), value);
          else this.main.addFunctions(exportName, value);
        }
      } catch (error) {
        throw attribute(error, `Cannot load ${path}`);
      }
    }
    const digests = this.tables.map(({ digest }) => digest);
    this.version = digests.length > 0 ? hash(Buffer.from(`${version} ${digests}`)) || 1 : version;
  }

  /** The only name that `ATTACH` may give, if a catalog has one. */
  get name(): string | undefined {
    return this.catalogs.find(({ name }) => name !== undefined)?.name;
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
    const { name, settings: declared = {}, secrets, transaction, schemas = {} } = spec;
    if (name !== undefined && name !== (this.name ?? name)) {
      throw new Error(`one worker serves one catalog, but the files name both ${this.name} and ${name}`);
    }
    this.catalogs.push(spec);
    const settings = Object.fromEntries(Object.entries(declared).filter((one) => asSetting(...one).isAttachOption));
    for (const [schemaName, contents] of Object.entries(schemas)) {
      const schema = this.schema(schemaName);
      this.schemasByName.set(schemaName.toLowerCase(), schema);
      schema.add(contents, { settings, secrets, transaction });
    }
  }
}
