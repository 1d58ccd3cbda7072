// The official SDK, and Bun, its faster runtime, are no dependency of this package. They go in an ignored folder, on first use.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellLocation } from '#lib/duckdb/location';
import { projectPath, temporaryDirectory } from '../../support/sql.js';

const PEER_VERSIONS = {
  '@query-farm/vgi': '0.36.1',
  '@query-farm/vgi-rpc': '0.25.4',
  '@query-farm/apache-arrow': '~21.1',
  bun: '1.5.0',
};

const folder = projectPath(`.bench/peer-${Object.values(PEER_VERSIONS).join('-')}`);
const npmEnv = { ...process.env };

/** The `LOCATION` of the SDK's worker, serving a catalog of this name. */
export function peerLocation(name) {
  if (!existsSync(join(folder, 'node_modules/.package-lock.json'))) {
    mkdirSync(folder, { recursive: true });
    const manifest = { private: true, dependencies: PEER_VERSIONS, allowScripts: { bun: true } };
    writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
    execFileSync('npm', ['install', '--no-audit', '--no-fund'], { cwd: folder, env: npmEnv, stdio: ['ignore', 2, 2] });
  }
  const functions = join(folder, 'functions.mjs');
  copyFileSync(new URL('functions.mjs', import.meta.url), functions);
  const home = temporaryDirectory();
  const env = { HOME: home, TMPDIR: home, DO_NOT_TRACK: '1', QUERY_FARM_TELEMETRY_OPT_OUT: '1' };
  return shellLocation([join(folder, 'node_modules/.bin/bun'), functions, name], env);
}
