import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { openCache } from '../lib/cache.js';
import { hash } from '../lib/hash.js';
import { requireWithoutSourceMaps } from '../lib/loader/source-maps.js';

interface Bundle {
  cli(): typeof import('../lib/cli/main.js');
}

/** Each kind of process runs other functions, and so has bytecode of its own. */
const ROLES: Readonly<Record<string, string>> = { '--moved-stdio': 'worker', '--pool-process': 'pool' };
const role = ROLES[process.argv[2] ?? ''] ?? 'command';

/**
 * The first process may have run little, and what it left out would be compiled at every start. So this share of later
 * ones add what they have run. Finding out whether there is anything to add takes too long for all of them to do it.
 */
const TOP_UP_SHARE = 1 / 8;
const WORTHWHILE_GROWTH = 1.01;

const parts = new Map<string, object>();

/** The `require` of the bundle, whose parts load each other with it. */
function requireFromBundle(name: string): unknown {
  if (!name.endsWith('.part.cjs')) return requireWithoutSourceMaps(require, name);
  if (!parts.has(name)) parts.set(name, loadPart(join(__dirname, name)));
  return parts.get(name);
}

/** Evaluates a part, with the bytecode that an earlier process left, or else leaves some for the next. */
function loadPart(filename: string): object {
  const cache = openCache();
  const source = readFileSync(filename, 'latin1');
  // V8 checks cached code only against the length of its source.
  const digest = source.slice('// '.length, source.indexOf('\n'));
  // Bytecode remembers its file, which another installed copy would then name in its stack traces.
  const key = `${digest}-${hash(Buffer.from(filename))}-${role}-${process.version}-${process.arch}.v8`;
  const cachedData = cache.read(key);
  const script = new Script(source, { filename, cachedData });
  const cachedBytes = script.cachedDataRejected ? 0 : (cachedData?.length ?? 0);
  if (cachedBytes === 0 || Math.random() < TOP_UP_SHARE) {
    // At exit, because the bytecode then includes the functions that were compiled on first call.
    process.once('exit', () => {
      const bytecode = script.createCachedData();
      if (bytecode.length > cachedBytes * WORTHWHILE_GROWTH) cache.write(key, bytecode);
    });
  }
  const exports = {};
  script.runInThisContext()(exports, requireFromBundle, filename);
  return exports;
}

const bundle = requireFromBundle('./core.part.cjs') as Bundle;
// The package's exports look here first, so a dependency that imports another copy of vgi-worker still gets this one.
Reflect.set(globalThis, Symbol.for('vgi-worker.running'), bundle);
void bundle.cli().main(process.argv.slice(2));
