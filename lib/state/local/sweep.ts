import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GRACE_MS, LISTS_AGE_MS, ROSTER_AGE_MS } from '../store.js';
import type { StateDirectory } from './directory.js';
import { archiveRoster } from './roster-archive.js';

/** The file whose presence in an execution's directory says that it was released. */
export const RELEASED = 'released';

const LISTS_SWEEP_MS = 5_000;
const ROSTERS_SWEEP_MS = 15_000;
const TRANSIT_AGE_MS = 60_000;

/** Deletes what has outlived its limit. All processes together do the work at most once an interval. */
export function sweep(directory: StateDirectory): void {
  const sweepFolder = (folder: string, isStale: (path: string) => boolean): void => {
    for (const name of readdirSync(folder)) {
      if (isStale(join(folder, name))) directory.discard(join(folder, name));
    }
  };
  if (claim(directory.file('lists-swept'), LISTS_SWEEP_MS)) {
    sweepFolder(directory.lists, (path) => isOlder(path, existsSync(join(path, RELEASED)) ? GRACE_MS : LISTS_AGE_MS));
    sweepFolder(directory.transit, (path) => isOlder(path, TRANSIT_AGE_MS));
  }
  if (claim(directory.file('rosters-swept'), ROSTERS_SWEEP_MS)) {
    sweepFolder(directory.ledger, (path) => isOlder(path, ROSTER_AGE_MS));
    // Another sweep may have died half way.
    directory.putBack();
    for (const name of readdirSync(directory.rosters)) sweepRoster(directory, name);
  }
}

function sweepRoster(directory: StateDirectory, name: string): void {
  const path = join(directory.rosters, name);
  try {
    if (isOlder(path, ROSTER_AGE_MS)) directory.discard(path);
    else archiveRoster(directory, name, (file) => isOlder(file, GRACE_MS));
  } catch {
    // It is damaged, or another sweep took it, or the disk is full. That is no reason to fail the query that sweeps.
  }
}

function age(path: string): number | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && Date.now() - stats.mtimeMs;
}

function isOlder(path: string, limitMs: number): boolean {
  return (age(path) ?? 0) > limitMs;
}

function claim(stamp: string, intervalMs: number): boolean {
  if (Math.abs(age(stamp) ?? Infinity) < intervalMs) return false;
  writeFileSync(stamp, '', { mode: 0o600 });
  return true;
}
