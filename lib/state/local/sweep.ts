import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { GRACE_MS, LISTS_AGE_MS, PLAN_AGE_MS } from '../store.js';
import { type StateDirectory, unlessMissing } from './directory.js';
import { removeClaim } from './ownership.js';
import { isMakerRunning } from './processes.js';

/** The file whose presence in an execution's directory says that it was released. */
export const RELEASED = 'released';

const INTERVAL_MS = 5_000;
const TRANSIT_AGE_MS = 60_000;

/** Deletes what has outlived its limit. All processes together do the work at most once an interval. */
export function sweep(directory: StateDirectory): void {
  const stamp = directory.file('swept');
  if (Math.abs(age(stamp) ?? Infinity) < INTERVAL_MS) return;

  const { lists, transit, plans, owners, notes } = directory;
  for (const path of pathsIn(lists)) {
    if (isOlder(path, existsSync(join(path, RELEASED)) ? GRACE_MS : LISTS_AGE_MS)) directory.discard(path);
  }
  for (const path of pathsIn(transit)) if (isOlder(path, TRANSIT_AGE_MS)) directory.discard(path);
  for (const path of pathsIn(plans)) if (isOlder(path, PLAN_AGE_MS)) directory.discard(path);
  for (const path of [...pathsIn(notes), ...socketsIn(directory)]) if (isOrphaned(path)) rmSync(path, { force: true });
  for (const folder of pathsIn(owners)) {
    const [claim] = pathsIn(folder);
    if (!claim || isOrphaned(claim)) removeClaim(folder, claim && basename(claim));
  }
  writeFileSync(stamp, '', { mode: 0o600 });
}

/** A folder that cannot be trusted fails the aggregates that need it, and not whichever query is sweeping. */
function socketsIn(directory: StateDirectory): string[] {
  try {
    directory.prepareSockets();
    return pathsIn(directory.sockets);
  } catch {
    return [];
  }
}

function pathsIn(folder: string): string[] {
  return unlessMissing(() => readdirSync(folder).map((name) => join(folder, name))) ?? [];
}

/** A process in another container looks dead, so a file must have gone untouched as well. */
function isOrphaned(path: string): boolean {
  return isOlder(path, GRACE_MS) && !isMakerRunning(basename(path));
}

function age(path: string): number | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && Date.now() - stats.mtimeMs;
}

function isOlder(path: string, limitMs: number): boolean {
  return (age(path) ?? 0) > limitMs;
}
