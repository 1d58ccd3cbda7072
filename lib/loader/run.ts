import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { LoadedModule } from '../catalog/loaded-code.js';
import { evaluate, importDependency, importOwnEntry, type Namespace } from './dependencies.js';
import { DEPENDENCY_PREFIX, type Dependency, HOST, type Program } from './program.js';
import { mapStackTraces } from './stack-traces.js';

/** What compiled code calls in place of the module system. */
class Host {
  namespaces: readonly Namespace[] = [];

  constructor(private readonly dependencies: readonly Dependency[]) {}

  dependency(position: number): Dependency {
    return this.dependencies[position] as Dependency;
  }

  import(position: number): Promise<Namespace> {
    return importDependency(this.dependency(position));
  }

  /** An import statement: the names must exist. */
  async bind(position: number, names: readonly string[]): Promise<Namespace> {
    const namespace = await this.import(position);
    const missing = names.find((name) => !(name in namespace));
    if (missing) throw new SyntaxError(`'${this.dependency(position).specifier}' has no export named '${missing}'`);
    return namespace;
  }

  file(filename: string): { meta: object; require: NodeJS.Require } {
    const require = createRequire(filename);
    const url = pathToFileURL(filename).href;
    const resolve = (specifier: string): string =>
      /^(\.*\/|\w+:)/.test(specifier) ? new URL(specifier, url).href : pathToFileURL(require.resolve(specifier)).href;
    return { meta: { url, filename, dirname: dirname(filename), resolve }, require };
  }
}

let runs = 0;

/** Evaluates the author's code afresh. Its packages are evaluated once in a process. */
export async function run({ entries, dependencies, code, sourceMap }: Program): Promise<LoadedModule[]> {
  // Beside the first file, so that a specifier computed at run time resolves from there.
  const filename = `${entries[0]?.path}.${++runs}.compiled`;
  const host = new Host(dependencies);
  const ownEntries = new Map<string, Namespace | undefined>();
  for (const { specifier, isRequired } of dependencies) {
    if (isRequired) ownEntries.set(specifier, await importOwnEntry(specifier));
  }
  const require = (name: string): unknown => {
    const { specifier, importer } = name.startsWith(DEPENDENCY_PREFIX)
      ? host.dependency(Number(name.slice(DEPENDENCY_PREFIX.length)))
      : { specifier: name, importer: filename };
    return ownEntries.get(specifier) ?? createRequire(importer)(specifier);
  };

  mapStackTraces(filename, sourceMap);
  const body = `async function (${HOST}, require, module, exports) { 'use strict';\n${code}\n}`;
  await evaluate<(host: Host, require: unknown) => Promise<void>>(body, filename)(host, require);

  return entries.map(({ path, isCommonJs }, index) => {
    const namespace = host.namespaces[index] as Namespace;
    return { path, exports: isCommonJs ? commonJsExports(namespace.default) : { ...namespace } };
  });
}

/** `module.exports` is the default export, as in Node, and its properties are the named ones. */
function commonJsExports(exports: unknown): Namespace {
  return { default: exports, ...(exports as object) };
}
