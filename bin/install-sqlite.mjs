// Makes sure that the sqlite3 addon loads. It runs after an install, and by hand when a query says so.
//
// sqlite3's own script does not try the binary that it downloads, which may need a newer C library than the system has.
// A package manager may also skip that script altogether. This one calls no package manager, so it works under any.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import './allow-spaces.mjs';

const manifest = createRequire(import.meta.url).resolve('sqlite3/package.json');

/** Runs Node in sqlite3's folder, and says whether it succeeded. A bad binary may crash the process that loads it. */
function node(args, stdio) {
  return spawnSync(process.execPath, args, { cwd: dirname(manifest), stdio }).status === 0;
}

const tool = (script) => createRequire(manifest).resolve(script);
const loads = () => node(['--eval', "new (require('./').Database)(':memory:')"], 'ignore');
const download = () => node([tool('prebuild-install/bin.js'), '--runtime=napi'], 'inherit');

function compile() {
  console.log('No sqlite3 binary loads on this system, so it is being compiled. That takes a few minutes.');
  // Most builds of Node come with their headers, which node-gyp would otherwise download.
  const prefix = dirname(dirname(process.execPath));
  const headers =
    existsSync(join(prefix, 'include/node/common.gypi')) && !/\s/.test(prefix) ? [`--nodedir=${prefix}`] : [];
  return node([tool('node-gyp/bin/node-gyp.js'), 'rebuild', '--jobs=max', ...headers], 'inherit');
}

if (loads() || (download() && loads()) || (compile() && loads())) {
  console.log('The sqlite3 addon loads.');
} else {
  console.error(`
vgi-worker keeps state with the sqlite3 addon, which has to be compiled on this system and could not be.
That needs Python, make and a C++ compiler. On Debian or Ubuntu, install them with

  apt-get install python3 make g++

and then repeat your command. Or install with --ignore-scripts, and do without the functions that keep state.`);
  process.exitCode = 1;
}
