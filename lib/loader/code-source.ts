import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { cachedJson, entryName, openCache } from '../cache.js';
import type { CodeSource, LoadedCode, LoadedModule } from '../catalog/loaded-code.js';
import { hash } from '../hash.js';
import type { Program } from './compile.js';
import { installationOf, packageAt } from './packages.js';
import { run } from './run.js';
import { areUnchanged, currentHash, type SourceFile } from './source-files.js';

interface Loaded {
  readonly code: LoadedCode;
  readonly sources: readonly SourceFile[];
}

const SCRIPT = /\.[cm]?[jt]s$/i;

/** Changes whenever a cached program would no longer run as it should. */
const PROGRAM_FORMAT = 3;

export function isPipelineFile(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** The code in the given files or packages, loaded on first use and again after an edit to one of them or to a local import. */
export function codeSource(files: readonly string[]): CodeSource {
  const paths = [...new Set(files.map((file) => resolve(file)))];
  let loaded: Loaded | undefined;
  let loading: Promise<Loaded> | undefined;
  return async () => {
    if (!loaded || !areUnchanged(loaded.sources)) {
      loading ??= load(paths).finally(() => {
        loading = undefined;
      });
      loaded = await loading;
    }
    return loaded.code;
  };
}

async function load(given: readonly string[]): Promise<Loaded> {
  const paths = await Promise.all(given.map(findFile));
  const modules: LoadedModule[] = [];
  // By the names given, since a link may come to point elsewhere.
  const sources: SourceFile[] = paths.map((path) => ({ path, hash: currentHash(path) ?? 0 }));
  const scripts = paths.filter((path) => !isPipelineFile(path));
  if (scripts.length > 0) {
    const program = await compileOrReuse(scripts.map((path) => realpathSync.native(path)));
    modules.push(...(await run(program).catch((error) => Promise.reject(loadFailure(error, program)))));
    sources.push(...program.sources);
  }
  // Of content alone, so that replicas agree wherever their files are.
  const version = hash(Buffer.from(String(sources.map((source) => source.hash)))) || 1;
  if (scripts.length < paths.length) {
    const { loadPipelines } = await import('../pipeline/module.js');
    modules.push(...(await loadPipelines(paths.filter(isPipelineFile), { version, modules })));
  }
  // Each is looked at before most requests, and a file is usually listed both as given and as compiled.
  const distinct = new Map(sources.map((source) => [`${source.hash} ${source.path}`, source]));
  return { code: { version, modules }, sources: [...distinct.values()] };
}

/** The file that an argument of `--functions` stands for, given as an absolute path: itself, or a package's entry. */
export async function findFile(path: string): Promise<string> {
  const stats = statSync(path, { throwIfNoEntry: false });
  const file = stats?.isFile() ? path : await findPackageEntry(path);
  if (!file) throw new Error(`Cannot load ${path}: ${stats ? 'it is not a file' : 'there is no such file or package'}`);
  if (SCRIPT.test(file) || isPipelineFile(file)) return file;
  throw new Error(`Cannot load ${file}: expected a .ts, .js, .mjs or .cjs file, or a .yaml pipeline`);
}

async function findPackageEntry(path: string): Promise<string | undefined> {
  const found = packageAt(path);
  if (!found) return undefined;
  return cachedJson(openCache(), found, async () => {
    const { resolveAsNode } = await import('./resolve.js');
    const entry = await resolveAsNode(found.specifier, found.importer, 'import-statement');
    // Thrown, and so not cached: the package may only be waiting for its build.
    if (!entry) throw new Error(`Cannot load ${found.specifier}: the package has no file for that name`);
    return entry;
  });
}

export async function compileOrReuse(paths: readonly string[]): Promise<Program> {
  const cache = openCache((message) => console.error(`vgi-worker: ${message}`));
  const name = entryName([PROGRAM_FORMAT, paths]);
  const cached = cache.read(name);
  if (cached) {
    const program: Program = JSON.parse(cached.toString());
    const isInstalledAsBefore = program.packages.every(
      ({ specifier, importer, installation }) => installationOf(specifier, importer) === installation,
    );
    if (isInstalledAsBefore && areUnchanged(program.sources)) return program;
  }
  const { compile } = await import('./compile.js');
  const program = await compile(paths).catch((error: Error) =>
    Promise.reject(new Error(`Cannot load ${error.message}`)),
  );
  cache.write(name, Buffer.from(JSON.stringify(program)));
  return program;
}

/** Names the author's innermost line, in the form that a compile error has. */
function loadFailure(thrown: unknown, { entries, sources }: Program): Error {
  const frames = thrown instanceof Error ? (thrown.stack?.match(/^ +at .*/gm) ?? []) : [];
  const positions = frames.flatMap((frame) =>
    sources
      .filter(({ path }) => frame.includes(`${path}:`))
      .map(({ path }) => frame.slice(frame.indexOf(path)).replace(/\)$/, '')),
  );
  const where = positions[0] ?? entries.map(({ path }) => path).join(', ');
  return new Error(`Cannot load ${where}: ${String(thrown)}`, thrown instanceof Error ? { cause: thrown.cause } : {});
}
