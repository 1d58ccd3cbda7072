// Builds dist/ from the TypeScript source. Type checks and declarations are tsc's job: see `npm run build`.
//
//   dist/bundle.cjs     all of the product; each entry point, and whatever is behind `import()`, is evaluated on use
//   dist/NAME.js, .cjs  the package's exports, as views of that bundle, so a process holds one copy of every class
//   dist/start.cjs      what the launcher runs
//   dist/import.cjs     Node's own `import()`, for the bundle to call
//   dist/licenses.txt   the versions and terms of the packages that are in the bundle, and so are not installed beside it
//   dist/modules/       one module for each source file, for unit tests
import { createHash } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { platform: 'node', target: 'node20.19', logLevel: 'warning', absWorkingDir: process.cwd() };
const publicEntries = Object.entries({
  index: './lib/index.ts',
  duckdb: './lib/duckdb/index.ts',
  testing: './lib/testing/index.ts',
});

/** What is installed beside the bundle: native packages, and those that a serving worker loads only if it needs them. */
const external = Object.keys(manifest.dependencies);
const NATIVE_IMPORT = 'lib/loader/import.cjs';

async function buildModules() {
  const sources = ['lib', 'protocol']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
    .filter((file) => file.endsWith('.ts'));
  rmSync('dist/modules', { recursive: true, force: true });
  await build({ ...common, entryPoints: sources, outbase: '.', outdir: 'dist/modules', format: 'esm' });
  copyFileSync(NATIVE_IMPORT, `dist/modules/${NATIVE_IMPORT}`);
}

/** Returns a digest of the bundle. */
async function buildBundle() {
  const contents = [...publicEntries, ['cli', './lib/cli/main.ts'], ['relay', './lib/duckdb/in-process/relay.ts']]
    .map(([name, source]) => `exports.${name} = () => require('${source}');`)
    .join('\n');
  const { outputFiles, metafile } = await build({
    ...common,
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    format: 'cjs',
    external,
    mainFields: ['module', 'main'],
    // `import()` would start Node's ES module loader, and cannot be used from cached V8 code.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'bundleUrl' },
    // `require` runs the bundle. As a script it gives a function, so start.ts need not copy it into a wrapper.
    banner: {
      js: `((run) => typeof module === 'object' ? run(exports, require, __filename) : run)(function (exports, require, __filename) {
'use strict';\nconst bundleUrl = require('node:url').pathToFileURL(__filename).href;`,
    },
    footer: { js: '});' },
    metafile: true,
    write: false,
  });
  // esbuild escapes all but comments and regular expressions. As pure ASCII, the bundle needs no decoding at start-up.
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const ascii = outputFiles[0].text.replace(/[\u0080-\uffff]/g, escaped);
  writeFileSync('dist/bundle.cjs', ascii);
  copyFileSync(NATIVE_IMPORT, 'dist/import.cjs');
  writeLicenses(packagesIn(metafile));
  return createHash('sha256').update(ascii).digest('hex').slice(0, 16);
}

async function buildStart(digest) {
  await build({
    ...common,
    entryPoints: ['bin/start.ts'],
    outfile: 'dist/start.cjs',
    bundle: true,
    format: 'cjs',
    define: { BUNDLE_DIGEST: JSON.stringify(digest) },
  });
}

async function buildExport([name, source]) {
  const { metafile } = await build({
    ...common,
    entryPoints: [source],
    bundle: true,
    packages: 'external',
    format: 'esm',
    metafile: true,
    write: false,
  });
  const names = Object.values(metafile.outputs)[0].exports.join(', ');
  const bundle = `globalThis[Symbol.for('vgi-worker.running')] ?? require('./bundle.cjs')`;
  writeFileSync(`dist/${name}.cjs`, `module.exports = (${bundle}).${name}();\n`);
  writeFileSync(`dist/${name}.js`, `import entry from './${name}.cjs';\nexport const { ${names} } = entry;\n`);
}

/** `npm audit` cannot see the packages in a bundle, so each must be pinned, and users are told its version. */
function packagesIn({ outputs }) {
  const files = Object.entries(Object.values(outputs)[0].inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  const names = new Set(files.flatMap(([path]) => /(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  return [...names].sort().map((name) => {
    const { version } = JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8'));
    if (manifest.devDependencies[name] === version) return { name, version };
    throw new Error(`${name} is bundled, so devDependencies must give exactly the installed version, ${version}`);
  });
}

function writeLicenses(bundled) {
  const texts = bundled.flatMap(({ name, version }) =>
    readdirSync(`node_modules/${name}`)
      .filter((file) => /^(LICENSE|NOTICE)/i.test(file))
      .map((file) => `${name} ${version}: ${file}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`),
  );
  writeFileSync('dist/licenses.txt', texts.join('\n\n'));
}

try {
  await buildModules();
  await buildStart(await buildBundle());
  await Promise.all(publicEntries.map(buildExport));
} catch (error) {
  if (!error.errors) throw error;
  process.exitCode = 1; // esbuild has printed its messages.
}
