import Module, { createRequire, isBuiltin } from 'node:module';
import { hasCode } from '../system.js';
import type { Dependency } from './program.js';

export type Namespace = Readonly<Record<string, unknown>>;

/** The package's own entry points. They come from the running copy, whatever is installed beside the author's file. */
const OWN_ENTRIES: Readonly<Record<string, () => Promise<Namespace>>> = {
  'vgi-worker': () => import('../index.js'),
  'vgi-worker/duckdb': () => import('../duckdb/index.js'),
  'vgi-worker/testing': () => import('../testing/index.js'),
};

/** Imports that Node refuses, although TypeScript accepts them and `require` can load them. */
const NEEDS_REQUIRE = ['ERR_MODULE_NOT_FOUND', 'ERR_UNSUPPORTED_DIR_IMPORT', 'ERR_PACKAGE_PATH_NOT_EXPORTED'];

export function importOwnEntry(specifier: string): Promise<Namespace> | undefined {
  return Object.hasOwn(OWN_ENTRIES, specifier) ? OWN_ENTRIES[specifier]?.() : undefined;
}

/** Imports a package, a built-in module or an addon as the importing file would. */
export async function importDependency({ specifier, importer }: Dependency): Promise<Namespace> {
  const ownEntry = importOwnEntry(specifier);
  if (ownEntry) return ownEntry;
  const required = (): Namespace => withCommonJsNames({ default: createRequire(importer)(specifier) });
  if (isBuiltin(specifier) || /\.(node|json)$/.test(specifier)) return required();
  const importFromFile = evaluate<(specifier: string) => Promise<Namespace>>('(name) => import(name)', importer);
  try {
    const namespace = await importFromFile(specifier);
    return isCommonJs(namespace) ? withCommonJsNames(namespace) : namespace;
  } catch (error) {
    if (!hasCode(error, ...NEEDS_REQUIRE)) throw error;
    try {
      return required();
    } catch {
      throw error;
    }
  }
}

/** Evaluates an expression as if it stood in that file, which is where its `import()` calls then resolve from. */
export function evaluate<T>(expression: string, filename: string): T {
  // `node:vm` can do this only behind a flag or with a warning.
  const module = new Module(filename) as Module & { _compile(code: string, filename: string): void };
  module._compile(`module.exports = ${expression}`, filename);
  return module.exports;
}

function isCommonJs(namespace: Namespace): boolean {
  const loaded = Object.values(createRequire(import.meta.url).cache);
  return 'default' in namespace && loaded.some((module) => module?.exports === namespace.default);
}

/** Node finds only some of a CommonJS module's names by reading its source. TypeScript lets authors import them all. */
function withCommonJsNames(found: Namespace): Namespace {
  const namespace = { ...found };
  const exports: Namespace = Object(found.default);
  for (const name of Object.keys(exports).filter((name) => !Object.hasOwn(found, name))) {
    Object.defineProperty(namespace, name, { enumerable: true, get: () => exports[name] });
  }
  return namespace;
}
