// Builds dist/ from the TypeScript source. Type checks and declarations are tsc's job: see `npm run build`.
//
//   dist/*.part.cjs     the bundle: all of the product, evaluated on use. See bundle.mjs
//   dist/NAME.js, .cjs  the package's exports, as views of that bundle, so a process holds one copy of every class
//   dist/start.cjs      what the launcher runs
//   dist/import.cjs     Node's own `import()`, for the bundle to call
//   dist/licenses.txt   the versions and terms of the packages that are in the bundle, and so are not installed beside it
//   dist/modules/       one module for each source file, for unit tests
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { bundleInParts } from './bundle.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { platform: 'node', target: 'node20.19', logLevel: 'warning', absWorkingDir: process.cwd() };
const PUBLIC_ENTRIES = { index: 'lib/index.ts', duckdb: 'lib/duckdb/index.ts', testing: 'lib/testing/index.ts' };
const PRIVATE_ENTRIES = { cli: 'lib/cli/main.ts', relay: 'lib/duckdb/in-process/relay.ts' };
const NATIVE_IMPORT = 'lib/loader/import.cjs';

async function buildModules() {
  const sources = ['lib', 'protocol']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
    .filter((file) => file.endsWith('.ts'));
  rmSync('dist/modules', { recursive: true, force: true });
  await build({ ...common, entryPoints: sources, outbase: '.', outdir: 'dist/modules', format: 'esm' });
  copyFileSync(NATIVE_IMPORT, `dist/modules/${NATIVE_IMPORT}`);
}

async function buildBundle() {
  const { parts, exportNames } = await bundleInParts({ ...PUBLIC_ENTRIES, ...PRIVATE_ENTRIES });
  for (const { name, code } of parts) writeFileSync(`dist/${name}.part.cjs`, code);
  for (const [name, file] of Object.entries(PUBLIC_ENTRIES)) writeExport(name, exportNames.get(file));
  copyFileSync(NATIVE_IMPORT, 'dist/import.cjs');
  writeLicenses(packagesIn(parts.flatMap(({ files }) => files)));
}

function writeExport(name, exportNames) {
  const bundle = `globalThis[Symbol.for('vgi-worker.running')] ?? require('./core.part.cjs')`;
  writeFileSync(`dist/${name}.cjs`, `module.exports = (${bundle}).${name}();\n`);
  writeFileSync(
    `dist/${name}.js`,
    `import entry from './${name}.cjs';\nexport const { ${exportNames.join(', ')} } = entry;\n`,
  );
}

/** `npm audit` cannot see the packages in a bundle, so each must be pinned, and users are told its version. */
function packagesIn(files) {
  const names = new Set(files.flatMap((path) => /(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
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
  await buildBundle();
  await build({ ...common, entryPoints: ['bin/start.ts'], outfile: 'dist/start.cjs', bundle: true, format: 'cjs' });
} catch (error) {
  if (!error.errors) throw error;
  process.exitCode = 1; // esbuild has printed its messages.
}
