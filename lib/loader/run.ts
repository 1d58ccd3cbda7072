import { createRequire, isBuiltin } from 'node:module';
import { dirname } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isModuleNamespaceObject } from 'node:util/types';
import { openCache } from '../cache.js';
import type { LoadedModule } from '../catalog/loaded-code.js';
import type { Program } from './compile.js';
import { OWN_ENTRIES } from './packages.js';
import { pauseSourceMaps, requireWithoutSourceMaps } from './source-maps.js';

type Namespace = Readonly<Record<string, unknown>>;

/** Compiled code finds {@link fileScope} under this global symbol. */
export const FILE_SCOPE = 'vgi-worker.fileScope';
/** Compiled code keeps the first file's scope in this variable, and puts the exports of each entry in its `namespaces`. */
export const FIRST_FILE = '__vgiFirstFile';
/** What `vgi-worker bundle` writes has just this export: an array with the exports of each file that went into it. */
export const BUNDLED_FILES = '__vgiBundledFiles';

const EXPORTED = '__vgiNamespaces';
const PATH_OR_URL = /^(\.{0,2}\/|\w+:)/;
const ownRequire = createRequire(import.meta.url);
const ownEntries = new Map<string, object | undefined>();
let runs = 0;

/** Evaluates the author's code afresh. Its packages are evaluated once in a process. */
export async function run({ entries, ownImports, code, isAsync }: Program): Promise<LoadedModule[]> {
  // Ahead of the code, since `require` cannot wait for them.
  for (const name of ownImports) ownEntries.set(name, await OWN_ENTRIES.get(name)?.());
  Reflect.set(globalThis, Symbol.for(FILE_SCOPE), fileScope);
  process.setSourceMapsEnabled(true);
  const namespaces = await evaluate((await waitForDebugger()) ? `debugger; ${code}` : code, isAsync);
  return entries.flatMap(({ path, isCommonJs }, index) => {
    const namespace = namespaces[index] as Namespace;
    // `module.exports` is the default export, as in Node, and its properties are the named ones.
    const exports = isCommonJs ? { default: namespace.default, ...(namespace.default as object) } : namespace;
    return ((namespace[BUNDLED_FILES] ?? [exports]) as Namespace[]).map((one) => ({ path, exports: { ...one } }));
  });
}

/** With `VGI_WORKER_INSPECT`, the first run waits for a debugger on that port. Says whether one has just arrived. */
async function waitForDebugger(): Promise<boolean> {
  const port = process.env.VGI_WORKER_INSPECT;
  if (!port) return false;
  const inspector = await import('node:inspector');
  if (inspector.url()) return false;
  inspector.open(Number(port), '127.0.0.1');
  if (!inspector.url()) throw new Error(`port ${port} is not free for a debugger`);
  inspector.waitForDebugger();
  return true;
}

async function evaluate(code: string, isAsync: boolean): Promise<readonly Namespace[]> {
  const path = openCache().writeModule(`${code}export const { namespaces: ${EXPORTED} } = ${FIRST_FILE};\n`);
  if (path) return (await loadModule(path, isAsync))[EXPORTED] as Namespace[];
  // With nowhere to write, a `data:` URL would do, but Node applies no source map to one.
  // biome-ignore lint/security/noGlobalEval: running this code is the loader's job
  return globalThis.eval(`(async () => { 'use strict'; ${code}return ${FIRST_FILE}.namespaces; })()`);
}

/** Node evaluates a URL only once, so each later run has its own. `require` starts several milliseconds sooner. */
function loadModule(path: string, isAsync: boolean): Namespace | Promise<Namespace> {
  const canRequire = ++runs === 1 && !isAsync && process.features.require_module;
  return canRequire ? ownRequire(path) : nativeImport(`${pathToFileURL(path)}?run=${runs}`);
}

function nativeImport(url: string): Promise<Namespace> {
  return ownRequire('./import.cjs')(url);
}

/** What depends on where a file is, and so would be lost when the file is bundled. */
function fileScope(filename: string): object {
  const url = pathToFileURL(filename).href;
  const nativeRequire = createRequire(filename);
  const require = Object.assign(
    (name: string): unknown => ownEntries.get(name) ?? requireWithoutSourceMaps(nativeRequire, name),
    nativeRequire,
  );
  const resolve = (specifier: string): string =>
    PATH_OR_URL.test(specifier) ? new URL(specifier, url).href : pathToFileURL(nativeRequire.resolve(specifier)).href;

  /** For Node's modules, and those of our own entry points that the program is known to import. */
  function importNow(specifier: string): Namespace {
    return (ownEntries.get(specifier) as Namespace | undefined) ?? withCommonJsNames({ default: require(specifier) });
  }

  async function importModule(specifier: string): Promise<Namespace> {
    const ownEntry = OWN_ENTRIES.get(specifier);
    if (ownEntry) return (await ownEntry()) as Namespace;
    if (isBuiltin(specifier)) return importNow(specifier);
    const target = PATH_OR_URL.test(specifier)
      ? new URL(specifier, url)
      : await (await import('./resolve.js')).resolveComputed(specifier, filename);
    if (target.protocol !== 'file:') return nativeImport(target.href);
    const path = fileURLToPath(target);
    if (/\.(node|json)$/.test(path)) return withCommonJsNames({ default: require(path) });
    const resumeSourceMaps = pauseSourceMaps();
    const namespace = await nativeImport(target.href).finally(resumeSourceMaps);
    const commonJs = require.cache[path];
    return commonJs && commonJs.exports === namespace.default ? withCommonJsNames(namespace) : namespace;
  }

  return {
    meta: { url, filename, dirname: dirname(filename), resolve },
    require,
    import: importModule,
    importNow,
    namesIn,
  };
}

/** What an import statement with these names gets. Those of an ES module stay live, and the others are read once, as in Node. */
function namesIn(namespace: Namespace, specifier: string, names: readonly string[]): Namespace {
  const missing = names.find((name) => !(name in namespace));
  if (missing) throw new SyntaxError(`'${specifier}' has no export named '${missing}'`);
  if (isModuleNamespaceObject(namespace)) return namespace;
  return Object.fromEntries(names.map((name) => [name, namespace[name]]));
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
