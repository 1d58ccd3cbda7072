import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, extname, join, resolve } from 'node:path';
import { type BuildFailure, build, type Loader, type Message, type OnResolveArgs, type Plugin, stop } from 'esbuild';
import { hash } from '../hash.js';
import { DEPENDENCY_PREFIX, type Dependency, HOST, type Program } from './program.js';
import type { SourceFile } from './source-files.js';

const LOADERS: Readonly<Record<string, Loader>> = {
  '.ts': 'ts',
  '.mts': 'ts',
  '.cts': 'ts',
  '.tsx': 'tsx',
  '.js': 'js',
  '.mjs': 'js',
  '.cjs': 'js',
  '.jsx': 'jsx',
  '.json': 'json',
  '.txt': 'text',
};

/** Each file that needs it declares this variable, so that the names below stay true of that file once bundled. */
const FILE = '__vgiFile';
const PER_FILE_NAMES = {
  'import.meta': `${FILE}.meta`,
  __dirname: `${FILE}.meta.dirname`,
  __filename: `${FILE}.meta.filename`,
  'require.resolve': `${FILE}.require.resolve`,
};
const USES_PER_FILE_NAME = /import\s*\.\s*meta|__dirname|__filename|require\s*\.\s*resolve/;

/** Bundles the files with their local imports. Packages stay outside, where their own files and addons are. */
export async function compile(paths: readonly string[]): Promise<Program> {
  const sources: SourceFile[] = [];
  const dependencies: Dependency[] = [];
  const imports = paths.map((path, index) => `import * as entry${index} from ${JSON.stringify(path)};`);
  const contents = `${imports.join('')} ${HOST}.namespaces = [${paths.map((_, index) => `entry${index}`)}];`;
  try {
    const { outputFiles, metafile } = await build({
      stdin: { contents, sourcefile: 'entries.mjs', resolveDir: '/' },
      absWorkingDir: '/',
      outfile: '/program.js',
      write: false,
      bundle: true,
      platform: 'node',
      format: 'esm',
      target: `node${process.versions.node}`,
      define: PER_FILE_NAMES,
      sourcemap: 'external',
      sourcesContent: false,
      metafile: true,
      logLevel: 'silent',
      plugins: [keepDependenciesOutside(dependencies), readSources(sources)],
    });
    const output = (path: string): string => outputFiles.find((file) => file.path === path)?.text ?? '';
    const isCommonJs = (path: string): boolean => metafile.inputs[realpathSync(path).slice(1)]?.format === 'cjs';
    return {
      entries: paths.map((path) => ({ path, isCommonJs: isCommonJs(path) })),
      sources: [...sources, ...compilerSettings(paths)].sort((a, b) => (a.path < b.path ? -1 : 1)),
      dependencies,
      code: importThroughHost(output('/program.js')),
      sourceMap: output('/program.js.map'),
    };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    throw errors ? new Error(errors.map(describe).join('\n')) : error;
  } finally {
    await stop();
  }
}

function readSources(sources: SourceFile[]): Plugin {
  return {
    name: 'sources',
    setup(builder) {
      builder.onLoad({ filter: /./, namespace: 'file' }, ({ path }) => {
        const bytes = readFileSync(path);
        sources.push({ path, hash: hash(bytes) });
        const loader = LOADERS[extname(path).toLowerCase()];
        if (!loader) return undefined;
        const text = new TextDecoder().decode(bytes);
        if (loader === 'json' || loader === 'text' || !USES_PER_FILE_NAME.test(text)) return { contents: text, loader };
        // On the first line, so that every line keeps its number.
        const declaration = `var ${FILE} = ${HOST}.file(${JSON.stringify(path)});`;
        return { contents: declaration + text.replace(/^#!/, '//'), loader };
      });
    },
  };
}

function keepDependenciesOutside(dependencies: Dependency[]): Plugin {
  return {
    name: 'dependencies',
    setup(builder) {
      const isDependency = async ({ path, importer, kind, resolveDir }: OnResolveArgs): Promise<boolean> => {
        if (isBuiltin(path) || /^vgi-worker(\/|$)|\.node$/.test(path)) return true;
        if (!isInstalled(path, importer)) return false;
        // A workspace package may export TypeScript, which Node cannot run.
        const resolved = await builder.resolve(path, { kind, resolveDir, pluginData: 'probe' });
        return !/\.[cm]?tsx?$/.test(resolved.path);
      };
      builder.onResolve({ filter: /^[^./]|\.node$/ }, async (request) => {
        if (request.pluginData === 'probe' || !(await isDependency(request))) return undefined;
        const { path: specifier, importer, kind } = request;
        const position = dependencies.push({ specifier, importer, isRequired: kind === 'require-call' }) - 1;
        return { path: DEPENDENCY_PREFIX + position, external: true };
      });
    },
  };
}

/** False for the aliases of tsconfig.json and package.json, which lead to local files. */
function isInstalled(specifier: string, importer: string): boolean {
  const name = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
  const folders = createRequire(importer).resolve.paths(specifier) ?? [];
  return folders.some((folder) => existsSync(join(folder, name)));
}

/** The tsconfig.json that applies to each file, since it changes what the file compiles to. */
function compilerSettings(paths: readonly string[]): SourceFile[] {
  const nearest = (folder: string): SourceFile[] => {
    const path = join(folder, 'tsconfig.json');
    if (existsSync(path)) return [{ path, hash: hash(readFileSync(path)) }];
    return folder === dirname(folder) ? [] : nearest(dirname(folder));
  };
  return paths.flatMap((path) => nearest(dirname(path)));
}

const SPECIFIER = `"${DEPENDENCY_PREFIX}(\\d+)"`;
const IMPORT_STATEMENT = new RegExp(`^import (?:([^;]*?) from )?${SPECIFIER}[^;]*;`, 'gm');
/** For `export * from` a package, esbuild counts on hoisting: it prints the import after the line that uses it. */
const RE_EXPORT = /^(__reExport\(.*\);)\n(import \* as .*;)$/gm;
const IMPORT_CALL = new RegExp(`\\bimport\\((\\s*(?:/\\*[^]*?\\*/\\s*)*)${SPECIFIER}`, 'g');

/**
 * Turns the imports that esbuild printed into calls, line for line. The result runs as a plain function, which starts
 * faster than an ES module, can be replaced after an edit, and finds each package from the file that imported it.
 */
function importThroughHost(code: string): string {
  return code
    .replace(RE_EXPORT, '$2\n$1')
    .replace(IMPORT_CALL, `${HOST}.import($1$2`)
    .replace(IMPORT_STATEMENT, (_, clause: string | undefined, position: string) => {
      const [, defaultName, namespace, list = ''] =
        /^([^\s,{*]+)?(?:, )?(?:\* as (\S+)|\{([^}]*)\})?/.exec(clause ?? '') ?? [];
      const pattern = (defaultName ? `default: ${defaultName},` : '') + list.replaceAll(' as ', ': ');
      const names = pattern.match(/(?<=(?:^|,)\s*)[\w$]+/g) ?? [];
      const target = namespace ?? `${HOST}${position}`;
      return `var ${target} = await ${HOST}.bind(${position}, ${JSON.stringify(names)}), {${pattern}} = ${target};`;
    });
}

function describe({ text, location }: Message): string {
  if (!location) return text;
  const hint = /^Could not resolve "[^./]/.test(text) ? '. Install it with npm, beside this file or above it' : '';
  const column = location.lineText.startsWith(`var ${FILE}`) ? '' : `:${location.column + 1}`;
  return `${resolve('/', location.file)}:${location.line}${column}: ${text}${hint}`;
}
