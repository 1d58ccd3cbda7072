import { readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { StateDirectory, unlessMissing } from '#lib/state/local/directory';
import { sweep } from '#lib/state/local/sweep';

/** Sweeps a state directory as if nothing in it had been touched for just over `elapsedMs`. */
export function sweepAfter(root, elapsedMs) {
  const then = new Date(Date.now() - elapsedMs - 1000);
  for (const path of pathsUnder(root)) unlessMissing(() => utimesSync(path, then, then));
  sweep(new StateDirectory(root));
}

/** The path of one folder of a state directory, such as `lists`. */
export const folderOf = (root, folder) => new StateDirectory(root).file(folder);

/** The paths in that folder. */
export function filesIn(root, folder) {
  const path = folderOf(root, folder);
  return (unlessMissing(() => readdirSync(path)) ?? []).map((name) => join(path, name));
}

/** The files in it, at any depth. */
export function filesUnder(root, folder) {
  return pathsUnder(folderOf(root, folder)).filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

/** Leaves out whatever a worker removes meanwhile. */
function pathsUnder(folder) {
  return (unlessMissing(() => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? [path, ...pathsUnder(path)] : [path];
  });
}
