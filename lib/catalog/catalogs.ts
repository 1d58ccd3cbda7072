import { type Attached, decodeAttachment } from './attachment.js';
import { Catalog } from './catalog.js';
import type { LoadedCode, LoadedModule } from './loaded-code.js';
import { OpenResources } from './open-resources.js';
import { type Export, Registry, type Shared } from './registry.js';
import { newestFirst } from './versions.js';

/** The catalogs that one version of the author's code defines. Each data version of one has a registry of its own. */
export class Catalogs {
  readonly resources: OpenResources;
  /** The versions of each catalog, newest first, by its name in lower case. The main catalog comes first. */
  private readonly byName = new Map<string, Registry[]>();

  constructor({ version, modules }: LoadedCode, given: Partial<Shared> = {}) {
    const shared = { host: {}, resources: new OpenResources(), ...given };
    this.resources = shared.resources;
    const mainName = modules.map(homeOf).find((name) => name !== undefined) ?? '';
    const exportsByName = new Map<string, Export[]>([[mainName, []]]);
    for (const module of modules) {
      const home = homeOf(module) ?? mainName;
      for (const one of exportsOf(module)) {
        const name = nameOf(one) ?? home;
        if (!exportsByName.has(name)) exportsByName.set(name, []);
        exportsByName.get(name)?.push(one);
      }
    }
    for (const [name, exports] of exportsByName) {
      const declared = newestFirst(exports.flatMap((one) => dataVersionOf(one) ?? []));
      const registryOf = (wanted: string | undefined): Registry =>
        new Registry(
          version,
          exports.filter((one) => (dataVersionOf(one) ?? wanted) === wanted),
          { ...shared, isOneOfSeveral: exportsByName.size > 1 || declared.length > 1 },
        );
      this.byName.set(name, declared.length > 0 ? declared.map(registryOf) : [registryOf(undefined)]);
    }
  }

  /** The one that a client gets if it does not choose. */
  get main(): Registry {
    return this.newest[0] as Registry;
  }

  /** The newest version of each catalog. */
  get newest(): Registry[] {
    return [...this.byName.values()].map(([newest]) => newest as Registry);
  }

  /** The versions of the catalog that `ATTACH` gets for this name, newest first. */
  versionsOf(name: string): Registry[] {
    const versions = this.byName.get(name.toLowerCase()) ?? this.byName.get('');
    if (versions) return versions;
    const names = this.newest.map((one) => `'${one.name}'`);
    const served = `the catalog${names.length > 1 ? 's' : ''} ${names.join(', ')}`;
    throw new Error(`This worker serves ${served}, not '${name}': ATTACH ${names[0]} AS ${name} (…)`);
  }

  /** The catalog that a request is for. */
  attachedBy({ attach_opaque_data }: Attached): Registry {
    const { catalog, data_version } = decodeAttachment(attach_opaque_data) ?? {};
    if (!catalog) return this.main;
    const found = this.versionsOf(catalog).find(({ dataVersion }) => !data_version || dataVersion === data_version);
    if (!found) throw new Error(`This worker no longer has version ${data_version} of ${catalog}: ATTACH it again`);
    return found;
  }
}

/** An array of catalogs stands for each of them. */
function exportsOf({ path, exports }: LoadedModule): Export[] {
  return Object.entries(exports).flatMap(([name, value]) =>
    Array.isArray(value) && value[0] instanceof Catalog
      ? value.map((item) => ({ path, name, value: item }))
      : [{ path, name, value }],
  );
}

function nameOf({ value }: Export): string | undefined {
  return value instanceof Catalog ? value.spec.name?.toLowerCase() : undefined;
}

function dataVersionOf({ value }: Export): string | undefined {
  return value instanceof Catalog ? value.spec.dataVersion : undefined;
}

/** The catalog that takes whatever a file exports without naming one. */
function homeOf(module: LoadedModule): string | undefined {
  const named = exportsOf(module).filter((one) => nameOf(one) !== undefined);
  const home = named.find(({ name }) => name === 'default') ?? named[0];
  return home && nameOf(home);
}
