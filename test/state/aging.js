import { readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { StateDirectory, unlessMissing } from '#lib/state/local/directory';
import { sweep } from '#lib/state/local/sweep';

/** Sweeps a state directory as if nothing in it had been touched for just over `elapsedMs`. */
export function sweepAfter(root, elapsedMs) {
  const then = new Date(Date.now() - elapsedMs - 1000);
  for (const name of namesUnder(root)) unlessMissing(() => utimesSync(join(root, name), then, then));
  sweep(new StateDirectory(root));
}

/** The paths in one folder of a state directory. */
export function filesIn(root, folder) {
  const path = new StateDirectory(root).file(folder);
  return readdirSync(path).map((name) => join(path, name));
}

export function ledgerBytes(root) {
  return filesIn(root, 'ledger').reduce((sum, path) => sum + statSync(path).size, 0);
}

/** Starts again if a worker removes a directory while it is being listed. */
function namesUnder(root) {
  return unlessMissing(() => readdirSync(root, { recursive: true })) ?? namesUnder(root);
}
