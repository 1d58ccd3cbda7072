import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { packagePath } from '../../own-package.js';
import { shellWord } from '../../quote.js';
import { CONFIGURATION, SCRIPTS, SOURCES, TOOLS } from './templates.js';

interface Manifest {
  readonly name?: string;
  readonly version?: string;
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly devDependencies?: Readonly<Record<string, string>>;
  readonly allowScripts?: Readonly<Record<string, boolean>>;
}

/** Writes the starter project, and returns the lines that tell the user what was done and what to run next. */
export function writeProject(directory: string): string[] {
  const exists = (name: string): boolean => isThere(join(directory, name));
  const taken = Object.keys(SOURCES).filter(exists);
  if (taken.length > 0) {
    throw new Error(`${resolve(directory)} already has ${taken.join(', ')}. Give init another directory`);
  }

  const own = readManifest(packagePath('package.json'));
  const theirs = exists('package.json') ? readManifest(join(directory, 'package.json')) : undefined;
  const hasWorker = 'vgi-worker' in { ...theirs?.dependencies, ...theirs?.devDependencies };
  const tarball = `vendor/${own.name}-${own.version}.tgz`;
  const files = Object.entries({ ...SOURCES, ...CONFIGURATION, 'package.json': newManifest(own, tarball) });
  const kept = files.map(([name]) => name).filter(exists);
  const missing = files.filter(([name]) => !kept.includes(name));
  const written = missing.map(([name]) => name);

  mkdirSync(directory, { recursive: true });
  if (!hasWorker && !exists(tarball)) {
    packInto(resolve(directory, dirname(tarball)));
    written.push(tarball);
  }
  for (const [name, contents] of missing) writeFileSync(join(directory, name), contents, { flag: 'wx' });

  const commands = [
    ...(resolve(directory) === process.cwd() ? [] : [`cd ${shellWord(directory)}`]),
    ...(theirs ? adoptingCommands(own, hasWorker ? undefined : tarball) : ['npm install', 'npm test', 'npm start']),
  ];
  return [
    `Wrote ${written.join(', ')}`,
    ...(kept.length > 0 ? [`Kept your ${kept.join(', ')}`] : []),
    '\nNext:',
    ...commands.map((command) => `  ${command}`),
  ];
}

/** A link that leads nowhere counts too. */
function isThere(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function readManifest(path: string): Manifest {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${(error as Error).message}`);
  }
}

/** The project gets a copy of the running package, since no registry has it, and so installs on any machine. */
function packInto(folder: string): void {
  mkdirSync(folder, { recursive: true });
  const args = ['pack', '--ignore-scripts', '--loglevel=error', '--pack-destination', folder];
  execFileSync('npm', args, { cwd: packagePath('.'), stdio: 'pipe' });
}

function newManifest(own: Manifest, tarball: string): string {
  const manifest = {
    private: true,
    type: 'module',
    scripts: SCRIPTS,
    dependencies: { 'vgi-worker': `file:${tarball}` },
    devDependencies: Object.fromEntries(TOOLS.map((name) => [name, own.devDependencies?.[name]])),
    allowScripts: { [`file:${tarball}`]: true, ...own.allowScripts },
  };
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

/** For a project with its own package.json, whose scripts are not ours to set. */
function adoptingCommands(own: Manifest, tarball: string | undefined): string[] {
  const tools = TOOLS.map((name) => shellWord(`${name}@${own.devDependencies?.[name]}`));
  return [
    ...(tarball ? [`npm install ./${tarball}`] : []),
    `npm install --save-dev ${tools.join(' ')}`,
    `npx ${SCRIPTS.test}`,
    `npx ${SCRIPTS.start}`,
  ];
}
