import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { openCache } from '../lib/cache.js';
import { hash } from '../lib/hash.js';
import { requireWithoutSourceMaps } from '../lib/loader/source-maps.js';

/** Filled in by the build. V8 checks cached code only against the length of its source. */
declare const BUNDLE_DIGEST: string;

interface Bundle {
  cli(): typeof import('../lib/cli/main.js');
}

/** Evaluates the bundle, with the bytecode that an earlier process left, or else leaves some for the next. */
function loadBundle(): Bundle {
  const filename = join(__dirname, 'bundle.cjs');
  const cache = openCache();
  // A serving worker runs other functions than a command does.
  const role = process.argv[2] === '--moved-stdio' ? 'worker' : 'command';
  // Bytecode remembers its file, which another installed copy would then name in its stack traces.
  const key = `${BUNDLE_DIGEST}-${hash(Buffer.from(filename))}-${role}-${process.version}-${process.arch}.v8`;
  const cachedData = cache.read(key);
  const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
  // At exit, because the bytecode then includes the functions that were compiled on first call.
  if (!cachedData || script.cachedDataRejected) process.once('exit', () => cache.write(key, script.createCachedData()));
  const bundle = {} as Bundle;
  script.runInThisContext()(bundle, (name: string) => requireWithoutSourceMaps(require, name), filename);
  return bundle;
}

const bundle = loadBundle();
// The package's exports look here first, so a dependency that imports another copy of vgi-worker still gets this one.
Reflect.set(globalThis, Symbol.for('vgi-worker.running'), bundle);
void bundle.cli().main(process.argv.slice(2));
