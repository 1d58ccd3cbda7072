// Bundles the product in parts, so that a process reads only the code that it may need. Each module is in just one part.
// A part exports a function for each module that is used from outside it, which evaluates that module and gives its exports.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** The part `core` has these files, and whatever they import without `import()`. */
const CORE_ROOTS = ['lib/cli/main.ts', 'lib/index.ts'];
/** Of the other files, these go in `tools`, and the rest in `serving`. */
const TOOLS = /^lib\/(cli|duckdb|loader|pipeline|testing)\//;

const COMMON = {
  platform: 'node',
  target: 'node20.19',
  logLevel: 'warning',
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  bundle: true,
  // What is installed beside the bundle: native packages, and those that a serving worker loads only if it needs them.
  external: Object.keys(JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8')).dependencies),
  mainFields: ['module', 'main'],
  define: { 'import.meta.url': 'bundleUrl' },
  metafile: true,
  write: false,
};

/** `require` runs a part. As a script it gives a function, so start.ts need not copy it into a wrapper. */
const BANNER = `((run) => typeof module === 'object' ? run(exports, require, __filename) : run)(function (exports, require, __filename) {
'use strict';\nconst bundleUrl = require('node:url').pathToFileURL(__filename).href;`;

/**
 * @param entries for each function that `core` is to export by name, the file whose exports it gives
 * @returns the `parts`, each with its `name`, `code` and `files`, and the `exportNames` of each entry's file
 */
export async function bundleInParts(entries) {
  const roots = Object.values(entries);
  const imports = await importsFrom(roots);
  const core = new Set(CORE_ROOTS);
  for (const file of core)
    for (const { path, kind } of imports.get(file)) if (kind !== 'dynamic-import') core.add(path);
  const partOf = (file) => (core.has(file) ? 'core' : TOOLS.test(file) ? 'tools' : 'serving');

  const crossing = [...imports].flatMap(([file, all]) => all.filter(({ path }) => partOf(path) !== partOf(file)));
  const exportNames = await exportNamesOf([...new Set([...roots, ...crossing.map(({ path }) => path)])]);
  const parts = ['core', 'serving', 'tools'].map((name) => {
    const shared = [...exportNames.keys()].filter((file) => partOf(file) === name).map((file) => [file, file]);
    const exported = name === 'core' ? [...shared, ...Object.entries(entries)] : shared;
    return bundlePart(name, exported, linkParts(name, partOf, exportNames));
  });
  return { parts: await Promise.all(parts), exportNames };
}

/** What each file imports, of all those that can be reached from the roots. */
async function importsFrom(roots) {
  const contents = roots.map((file) => `import './${file}';`).join('');
  const { inputs } = (await build({ ...COMMON, stdin: { contents, resolveDir: '.' } })).metafile;
  const files = Object.entries(inputs).filter(([file]) => file !== '<stdin>');
  return new Map(files.map(([file, { imports }]) => [file, imports.filter(({ external }) => !external)]));
}

async function exportNamesOf(files) {
  const entryPoints = files.map((file) => `./${file}`);
  const { metafile } = await build({ ...COMMON, entryPoints, format: 'esm', splitting: true, outdir: 'unwritten' });
  const outputs = Object.values(metafile.outputs);
  return new Map(files.map((file) => [file, outputs.find(({ entryPoint }) => entryPoint === file).exports]));
}

async function bundlePart(name, exported, plugin) {
  const contents = exported.map(([key, file]) => `exports['${key}'] = () => require('exports:${file}');`).join('\n');
  const { outputFiles, metafile } = await build({
    ...COMMON,
    stdin: { contents, resolveDir: '.' },
    format: 'cjs',
    // `import()` would start Node's ES module loader, and cannot be used from cached V8 code.
    supported: { 'dynamic-import': false },
    banner: { js: BANNER },
    footer: { js: '});' },
    plugins: [plugin],
  });
  // esbuild escapes all but comments and regular expressions. As pure ASCII, a part needs no decoding at start-up.
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const ascii = outputFiles[0].text.replace(/[\u0080-\uffff]/g, escaped);
  const inputs = Object.entries(Object.values(metafile.outputs)[0].inputs);
  return {
    name,
    // start.ts names the cached bytecode by this line.
    code: `// ${createHash('sha256').update(ascii).digest('hex').slice(0, 16)}\n${ascii}`,
    files: inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([file]) => file),
  };
}

/** Exports cross between parts as plain values, which are as quick to use as a part's own. So none may be reassigned. */
function linkParts(name, partOf, exportNames) {
  return {
    name: 'parts',
    setup(builder) {
      builder.onResolve({ filter: /^exports:/ }, ({ path }) => ({ path: path.split(':')[1], namespace: 'exports' }));
      builder.onLoad({ filter: /./, namespace: 'exports' }, ({ path }) => {
        if (/^export let /m.test(readFileSync(path, 'utf8'))) throw new Error(`${path} must not export a variable`);
        const members = exportNames.get(path).map((one) => `${one}: all.${one}`);
        return { contents: `import * as all from './${path}'; module.exports = { ${members} };`, resolveDir: '.' };
      });

      builder.onResolve({ filter: /^\.\/\w+\.part\.cjs$/ }, () => ({ external: true }));
      builder.onLoad({ filter: /./, namespace: 'file' }, ({ path }) => {
        const file = relative('.', path);
        if (partOf(file) === name) return undefined;
        const names = exportNames.get(file);
        const loaded = `require('./${partOf(file)}.part.cjs')['${file}']()`;
        const named = names.filter((one) => one !== 'default');
        const byDefault = named.length < names.length ? 'export default all.default;' : '';
        return { contents: `const all = ${loaded}; export const { ${named} } = all; ${byDefault}` };
      });
    },
  };
}
