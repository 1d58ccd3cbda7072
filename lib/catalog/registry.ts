import { attribute } from '../errors.js';
import { type AnyDefinition, Definition } from '../functions/definition.js';
import type { LoadedCode } from '../loader/loaded-code.js';
import { type Overload, overloadsOf } from './overloads.js';

export const MAIN_SCHEMA = 'main';

/** Everything that one version of the author's code defines. */
export class Registry {
  readonly version: number;
  /** By schema, then by name in lower case. */
  private readonly functions = new Map<string, Map<string, Overload[]>>([[MAIN_SCHEMA, new Map()]]);

  constructor({ version, modules }: LoadedCode) {
    this.version = version;
    for (const { path, exports } of modules) {
      try {
        for (const [exportName, value] of Object.entries(exports)) this.addExport(exportName, value);
      } catch (error) {
        throw attribute(error, `Cannot load ${path}`);
      }
    }
  }

  get schemas(): string[] {
    return [...this.functions.keys()];
  }

  /** Every signature in a schema, or in all of them. */
  overloads(schema?: string): Overload[] {
    const schemas = schema === undefined ? this.schemas : [schema];
    return schemas.flatMap((name) => [...(this.functions.get(name)?.values() ?? [])].flat());
  }

  lookUp(schema: string | undefined, name: string): readonly Overload[] {
    return this.functions.get(schema ?? MAIN_SCHEMA)?.get(name.toLowerCase()) ?? [];
  }

  private addExport(exportName: string, value: unknown): void {
    for (const definition of Array.isArray(value) ? value : [value]) {
      if (!(definition instanceof Definition)) continue;
      const { name } = (definition as AnyDefinition).spec;
      if (name === undefined && exportName === 'default') throw new Error('a default export needs a name option');
      this.addFunction(MAIN_SCHEMA, name ?? snakeCase(exportName), definition);
    }
  }

  private addFunction(schema: string, name: string, definition: AnyDefinition): void {
    const siblings = this.lookUp(schema, name);
    // One file may export what another already has.
    if (siblings.some((sibling) => sibling.definition === definition)) return;
    this.functions.get(schema)?.set(name.toLowerCase(), [...siblings, ...overloadsOf(name, definition, siblings)]);
  }
}

/** `parseHTTPDate` becomes `parse_http_date`, and `sha256Hex` becomes `sha256_hex`. */
function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, '_').toLowerCase();
}
