import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { compileOrReuse, findFile, isPipelineFile } from './code-source.js';
import { USES_PER_FILE_NAME } from './compile.js';
import { OWN_ENTRIES, type PackageImport } from './packages.js';
import { NODE_RESOLUTION } from './resolve.js';
import { BUNDLED_FILES } from './run.js';

/** A bundle is an ES module, and the CommonJS packages in it still call `require`. */
const BANNER = `// Written by vgi-worker bundle, for vgi-worker --functions.
import { createRequire as __vgiCreateRequire } from 'node:module';
const require = __vgiCreateRequire(import.meta.url);`;

export interface Bundle {
  readonly code: string;
  /** The absolute path of each file that went into it. */
  readonly inputs: readonly string[];
  /** Those that ask where they are, and will now be told where the bundle is. */
  readonly relocated: readonly string[];
}

/** The files, their local imports and their packages, as one ES module. The `external` packages are left out. */
export async function bundle(files: readonly string[], external: readonly string[]): Promise<Bundle> {
  const pipeline = files.find(isPipelineFile);
  if (pipeline) throw new Error(`Cannot bundle ${pipeline}: give a pipeline to --functions beside the bundle`);
  const paths = await Promise.all(files.map(async (file) => realpathSync.native(await findFile(resolve(file)))));
  const { entries, packages } = await compileOrReuse(paths);
  const imports = entries.map(({ path }, index) => `import * as entry${index} from ${JSON.stringify(path)};`);
  const exports = entries.map(({ isCommonJs }, index) =>
    isCommonJs ? `{ default: entry${index}.default, ...entry${index}.default }` : `entry${index}`,
  );
  const contents = `${imports.join('')} export const ${BUNDLED_FILES} = [${exports}];`;
  const { outputFiles, metafile } = await build({
    ...NODE_RESOLUTION,
    stdin: { contents, sourcefile: 'entries.mjs', resolveDir: process.cwd() },
    write: false,
    bundle: true,
    format: 'esm',
    target: 'node20.19',
    external: [...external],
    // So that the check below can name the package.
    loader: { '.node': 'empty' },
    banner: { js: BANNER },
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
    metafile: true,
    logLevel: 'silent',
    plugins: [keepOwnEntriesOutside, importAsNodeDoes(packages)],
  });
  const inputs = Object.keys(metafile.inputs)
    .map((input) => resolve(input))
    .filter(existsSync);
  inputs.forEach(refuseAddon);
  const relocated = inputs.filter((input) => USES_PER_FILE_NAME.test(readFileSync(input, 'latin1')));
  return { code: outputFiles[0]?.text ?? '', inputs, relocated };
}

/** The loader supplies them, and it sees only imports. So a `require` of one goes through a module that imports it. */
const keepOwnEntriesOutside: Plugin = {
  name: 'own entries',
  setup(builder) {
    builder.onResolve({ filter: /^vgi-worker/ }, ({ path, kind }) => {
      if (!OWN_ENTRIES.has(path)) return undefined;
      return kind === 'require-call' ? { path, namespace: 'required' } : { external: true };
    });
    builder.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({ contents: `export * from '${path}';` }));
  },
};

/**
 * To Node and to the loader, the default export of a CommonJS package is its `module.exports`. esbuild follows them
 * only in a file that is named as an ES module, so the author's imports of packages go through such a file.
 */
function importAsNodeDoes(packages: readonly PackageImport[]): Plugin {
  return {
    name: 'default exports',
    setup(builder) {
      builder.onResolve({ filter: /^[^./]/, namespace: 'file' }, ({ path, importer, kind }) => {
        const imported = packages.find((one) => one.specifier === path && one.importer === importer);
        if (!imported || kind === 'require-call') return undefined;
        return { path: `${relative('.', importer)}/${path}.mjs`, namespace: 'import', pluginData: imported };
      });
      builder.onLoad({ filter: /./, namespace: 'import' }, ({ pluginData: { specifier, importer } }) => {
        const name = JSON.stringify(specifier);
        const contents = `export * from ${name}; import * as all from ${name}; export default all.default;`;
        return { contents, resolveDir: dirname(importer) };
      });
    },
  };
}

function refuseAddon(input: string): void {
  const [folder, name] = /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input) ?? [];
  if (!input.endsWith('.node') && !(folder && existsSync(join(folder, 'binding.gyp')))) return;
  const advice = name
    ? `Leave it out with --external ${name}, and install it beside the bundle`
    : 'Put it in a package';
  throw new Error(`Cannot bundle ${name ?? input}, which is a native addon. ${advice}`);
}
