import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, extname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildFailure, build, type Loader, type Message, type Plugin, stop, transform } from 'esbuild';
import { hash } from '../hash.js';
import { orderImports } from './ordered-imports.js';
import { installationOf, OWN_ENTRIES, type PackageImport } from './packages.js';
import { resolveAsNode } from './resolve.js';
import { FILE_SCOPE, FIRST_FILE } from './run.js';
import type { SourceFile } from './source-files.js';

/** The author's script files and their local imports, compiled into one ES module. It is plain data, to be cached. */
export interface Program {
  readonly entries: readonly { readonly path: string; readonly isCommonJs: boolean }[];
  readonly sources: readonly SourceFile[];
  readonly packages: readonly PackageImport[];
  /** Which of our own entry points it imports. */
  readonly ownImports: readonly string[];
  /** The module, with its source map, but for the line that exports what it has put in {@link FIRST_FILE}. */
  readonly code: string;
  /** Whether the module awaits at its top level. */
  readonly isAsync: boolean;
}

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
const THIS_FILE = '__vgiFile';
const PER_FILE_NAMES = {
  'import.meta': `${THIS_FILE}.meta`,
  __dirname: `${THIS_FILE}.meta.dirname`,
  __filename: `${THIS_FILE}.meta.filename`,
  'require.resolve': `${THIS_FILE}.require.resolve`,
};
export const USES_PER_FILE_NAME = /import\s*\.\s*meta|__dirname|__filename|require\s*\.\s*resolve/;

const COMMON = { target: 'node20.19', sourcemap: 'inline', sourcesContent: false, logLevel: 'silent' } as const;

/** Bundles the files, given by their real paths, with their local imports. Packages stay where their own files are. */
export async function compile(paths: readonly string[]): Promise<Program> {
  const sources: SourceFile[] = [];
  const outside: Outside = { packages: [], ownImports: new Set(), specifiers: new Map() };
  const imports = paths.map((path, index) => `import * as entry${index} from ${JSON.stringify(path)};`);
  const contents = `${imports.join('')} ${FIRST_FILE}.namespaces = [${paths.map((_, index) => `entry${index}`)}];`;
  try {
    const { outputFiles, metafile } = await build({
      ...COMMON,
      stdin: { contents, sourcefile: 'entries.mjs', resolveDir: '/' },
      absWorkingDir: '/',
      outfile: '/program.js',
      write: false,
      bundle: true,
      platform: 'node',
      format: 'esm',
      define: PER_FILE_NAMES,
      metafile: true,
      plugins: [keepPackagesOutside(outside), readSources(sources)],
    });
    const ordered = orderImports(outputFiles[0]?.text ?? '', FIRST_FILE, outside.specifiers);
    const { code } = await transform(ordered.code, {
      ...COMMON,
      banner: `${declareScope(FIRST_FILE, paths[0] ?? '')} var { require } = ${FIRST_FILE};`,
      define: ordered.bindings,
      sourceRoot: 'file:///',
    });
    return {
      entries: paths.map((path) => ({ path, isCommonJs: metafile.inputs[path.slice(1)]?.format === 'cjs' })),
      sources: [...sources, ...compilerSettings(paths)].sort((a, b) => (a.path < b.path ? -1 : 1)),
      packages: outside.packages,
      ownImports: [...outside.ownImports],
      code: `${code}//# sourceURL=${nameInProject(paths[0] ?? '', code)}\n`,
      isAsync: ordered.isAsync,
    };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    throw errors ? new Error(errors.map(describe).join('\n')) : error;
  } finally {
    await stop();
  }
}

/** What a debugger takes for the compiled file. By default an editor ignores the source maps of files outside the project. */
function nameInProject(firstFile: string, code: string): string {
  return pathToFileURL(`${firstFile}.${hash(Buffer.from(code))}.compiled`).href.replaceAll("'", '%27');
}

function declareScope(variable: string, path: string): string {
  return `var ${variable} = globalThis[Symbol.for('${FILE_SCOPE}')](${JSON.stringify(path)});`;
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
        // On the first line, so that every line keeps its number. A hashbang there becomes a comment.
        return { contents: declareScope(THIS_FILE, path) + (text.startsWith('#!') ? '//' : '') + text, loader };
      });
    },
  };
}

/** What the bundle imports. */
interface Outside {
  readonly packages: PackageImport[];
  readonly ownImports: Set<string>;
  /** What the author wrote for each URL. */
  readonly specifiers: Map<string, string>;
}

function keepPackagesOutside({ packages, ownImports, specifiers }: Outside): Plugin {
  return {
    name: 'packages',
    setup(builder) {
      builder.onResolve({ filter: /^[^./]|\.node$/ }, async ({ path: specifier, importer, kind }) => {
        if (OWN_ENTRIES.has(specifier)) ownImports.add(specifier);
        if (OWN_ENTRIES.has(specifier) || isBuiltin(specifier)) return { external: true };
        const installation = /^[./]/.test(specifier) ? undefined : installationOf(specifier, importer);
        if (installation) packages.push({ specifier, importer, installation });
        else if (!specifier.endsWith('.node')) return undefined;
        const file = await resolveAsNode(specifier, importer, kind);
        // A workspace package may export TypeScript, which Node cannot run.
        if (!file || /\.[cm]?tsx?$/.test(file)) return undefined;
        const path = kind === 'require-call' ? file : pathToFileURL(file).href;
        specifiers.set(path, specifier);
        return { path, external: true };
      });
    },
  };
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

function describe({ text, location }: Message): string {
  if (!location) return text;
  const hint = /^Could not resolve "[^./]/.test(text) ? '. Install it with npm, beside this file or above it' : '';
  const column = location.lineText.startsWith(`var ${THIS_FILE}`) ? '' : `:${location.column + 1}`;
  return `${resolve('/', location.file)}:${location.line}${column}: ${text}${hint}`;
}
