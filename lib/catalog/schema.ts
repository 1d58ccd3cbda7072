import type { Call } from '../../protocol/call.js';
import { isDuckDB } from '../../protocol/clients.js';
import { attributed } from '../errors.js';
import { type AnyDefinition, isDefinition } from '../functions/definition.js';
import type { Secrets, Settings } from '../functions/environment.js';
import { describeValue } from '../types/values/describe.js';
import { type Attached, readSettings } from './attachment.js';
import type { AnySchemaSpec, FindTables, TablesContext } from './catalog.js';
import { Listing } from './listing/listing.js';
import { type Overload, overloadsOf } from './overloads.js';
import { checkedMacro, checkedView, type Macro, type View } from './sql-objects.js';
import { type Environment, Table, type TableEnvironment } from './table.js';
import type { AnyCatalogTable } from './table-spec.js';

/** The contents of one schema, from any number of files. Each map is by name in lower case. */
export class CatalogSchema {
  readonly functions = new Map<string, Overload[]>();
  /** Those that were given as the files loaded. */
  readonly tables = new Map<string, Table>();
  readonly views = new Map<string, View>();
  readonly macros = new Map<string, Macro>();
  comment: string | undefined;
  readonly tags: Record<string, string> = {};
  private readonly finders: { find: FindTables<Settings, Secrets>; environment: TableEnvironment }[] = [];
  private madeListing: Listing | undefined;
  private madePlainListing: Listing | undefined;

  constructor(
    readonly name: string,
    private readonly catalog: { readonly isListedPlainly: boolean; readonly fingerprint: string },
  ) {
    if (name === '') throw new TypeError('A schema needs a name');
  }

  get overloads(): Overload[] {
    return [...this.functions.values()].flat();
  }

  /** The functions as DuckDB is told of them. Read it only once everything has been added. */
  get listing(): Listing {
    this.madeListing ??= new Listing(this.functions, {
      schemaName: this.name,
      fingerprint: this.catalog.fingerprint,
      isPlain: this.catalog.isListedPlainly,
      hasMacros: true,
      macroNames: this.macros.keys(),
    });
    return this.madeListing;
  }

  /** The functions as any other client is told of them: just as they are defined, since only DuckDB can run a macro. */
  get plainListing(): Listing {
    this.madePlainListing ??= new Listing(this.functions, {
      schemaName: this.name,
      fingerprint: this.catalog.fingerprint,
      isPlain: true,
      hasMacros: false,
      macroNames: [],
    });
    return this.madePlainListing;
  }

  /** The listing of the client that sent a request. */
  listingFor({ attach_opaque_data }: Attached, call: Call): Listing {
    return isDuckDB(attach_opaque_data, call.version) ? this.listing : this.plainListing;
  }

  /** Whether some of its tables are found at run time. */
  get findsTables(): boolean {
    return this.finders.length > 0;
  }

  /** All of its tables, as they now are for this attachment and this caller. */
  async currentTables(attached: Attached, call: Call): Promise<ReadonlyMap<string, Table>> {
    if (!this.findsTables) return this.tables;
    const tables = new Map(this.tables);
    const where = `the schema ${this.name} (tables)`;
    for (const { find, environment } of this.finders) {
      await attributed(where, async () => {
        const found = await find(tablesContext(environment, attached, call, where));
        if (typeof found !== 'object' || found === null || Symbol.iterator in found) {
          throw new TypeError(`expected an object of tables by name, but got ${describeValue(found)}`);
        }
        this.addTables(found as Record<string, AnyCatalogTable>, tables, environment);
      });
    }
    return tables;
  }

  /** Adds the definition, or each one in an array. Anything else is skipped, since a file may export what it likes. */
  addFunctions(key: string, value: unknown): void {
    for (const definition of Array.isArray(value) ? value : [value]) {
      if (isDefinition(definition)) this.addFunction(nameInSql(key, definition.spec), definition);
    }
  }

  add(spec: AnySchemaSpec, environment: TableEnvironment): void {
    this.comment ??= spec.comment;
    Object.assign(this.tags, spec.tags);
    for (const [key, value] of Object.entries(spec.functions ?? {})) {
      if (![value].flat().every((one) => isDefinition(one)))
        throw new TypeError(`${this.name}.${key} is not a function's definition`);
      this.addFunctions(key, value);
    }
    if (typeof spec.tables === 'function') this.finders.push({ find: spec.tables, environment });
    else this.addTables(spec.tables ?? {}, this.tables, environment);
    this.addEach('view', spec.views, this.views, [this.tables, this.views], checkedView);
    this.addEach('macro', spec.macros, this.macros, [this.macros, this.functions], checkedMacro);
  }

  private addTables(
    specs: Readonly<Record<string, AnyCatalogTable>>,
    tables: Map<string, Table>,
    environment: TableEnvironment,
  ): void {
    this.addEach(
      'table',
      specs,
      tables,
      [tables, this.views],
      (name, spec) => new Table(this.name, name, spec, environment),
    );
  }

  private addFunction(name: string, definition: AnyDefinition): void {
    const key = name.toLowerCase();
    const siblings = this.functions.get(key) ?? [];
    // One file may export what another already has.
    if (siblings.some((sibling) => sibling.definition === definition)) return;
    if (this.macros.has(key)) throw new Error(`${name} is both a macro and a function`);
    this.functions.set(key, [...siblings, ...overloadsOf(name, definition, siblings)]);
  }

  private addEach<Spec, Made>(
    kind: string,
    specs: Readonly<Record<string, Spec>> | undefined,
    target: Map<string, Made>,
    rivals: readonly ReadonlyMap<string, unknown>[],
    make: (name: string, spec: Spec) => Made,
  ): void {
    for (const [name, spec] of Object.entries(specs ?? {})) {
      const key = name.toLowerCase();
      try {
        if (rivals.some((taken) => taken.has(key))) throw new Error('that name is already taken');
        target.set(key, make(name, spec));
      } catch (error) {
        throw new TypeError(`The ${kind} ${this.name}.${name}: ${(error as Error).message}`);
      }
    }
  }
}

/** The `ctx` of a callback that lists tables or files. `where` names it in an error. */
export function tablesContext(
  { settings = {} }: Environment,
  attached: Attached,
  { auth, signal }: Call,
  where: string,
): TablesContext<Settings> {
  return { settings: readSettings(settings, attached, where), auth, signal };
}

/** The name of something that is exported or listed under `key`. */
export function nameInSql(key: string, { name }: { readonly name?: string }): string {
  if (name === undefined && key === 'default') throw new Error('a default export needs a name option');
  return name ?? snakeCase(key);
}

/** `parseHTTPDate` becomes `parse_http_date`, and `sha256Hex` becomes `sha256_hex`. */
function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, '_').toLowerCase();
}
