// Clocks and gauges. Memory is read from /proc, so on other systems it comes out as undefined.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const FEWEST_RUNS = 3;
const ENOUGH_MS = 1500;
const QUERIES_PER_START = 3;
const SAMPLE_MS = 10;
const MB = 1 << 20;

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Runs each of `{ name: action }` in turn, `runs` times over, and gives `{ name: median milliseconds }`. A slow action
 * drops out early.
 */
export async function takeTurns(actions, runs) {
  const entries = Object.entries(actions).map(([name, action]) => ({ name, action, times: [] }));
  for (let run = 0; run < runs; run++) {
    for (const { action, times } of entries) {
      if (run >= FEWEST_RUNS && times.reduce((sum, time) => sum + time) > ENOUGH_MS) continue;
      const started = performance.now();
      await action();
      times.push(performance.now() - started);
    }
  }
  return Object.fromEntries(entries.map(({ name, times }) => [name, median(times)]));
}

/**
 * Gives each of `{ name: { query, restart, scale } }` its median time, multiplied by any `scale`. They take turns, `runs`
 * times over. Each turn begins with `restart`, which ends the contender's processes, and times its first few queries.
 */
export async function timeFirstQueries(contenders, runs) {
  const entries = Object.entries(contenders).map(([name, contender]) => ({ name, ...contender, times: [] }));
  for (let run = 0; run < runs; run++) {
    for (const { query, restart, scale = 1, times } of entries) {
      await restart?.();
      for (let count = 0; count < QUERIES_PER_START; count++) {
        const started = performance.now();
        await query();
        times.push(scale * (performance.now() - started));
      }
    }
  }
  return Object.fromEntries(entries.map(({ name, times }) => [name, median(times)]));
}

/** Processes and files come and go while they are being looked at. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return fallback;
    throw error;
  }
}

function descendants(pid = process.pid) {
  const childrenOf = (task) => unlessGone(() => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8'), '');
  const children = unlessGone(() => readdirSync(`/proc/${pid}/task`), []).flatMap(
    (task) => childrenOf(task).match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendants(child)]);
}

const commandOf = (pid) => unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'), '');

/** The most that a process has had resident, in MB. */
function peakMemory(pid) {
  // Between fork and exec, a child has all of DuckDB's memory.
  if (commandOf(pid) === commandOf('self')) return 0;
  const status = unlessGone(() => readFileSync(`/proc/${pid}/status`, 'utf8'), '');
  return Number(status.match(/^VmHWM:\s*(\d+)/m)?.[1] ?? 0) / 1024;
}

/** The size of the files under a directory, in MB. */
export function directorySize(directory) {
  const sizeOf = (name) => {
    const stats = statSync(join(directory, name), { throwIfNoEntry: false });
    return stats?.isFile() ? stats.size / MB : 0;
  };
  return unlessGone(() => readdirSync(directory, { recursive: true }), []).reduce((sum, name) => sum + sizeOf(name), 0);
}

/**
 * Runs `action`, and gives in MB the peak `memory` of the largest process that it started, and the peak size of a
 * `store` directory. Frequent sampling takes CPU, so such a run is never timed.
 */
export async function watch(action, stateDir, sampleMs = SAMPLE_MS) {
  const earlier = new Set(descendants());
  let memory = 0;
  let store = 0;
  const sample = () => {
    for (const pid of descendants()) if (!earlier.has(pid)) memory = Math.max(memory, peakMemory(pid));
    if (stateDir) store = Math.max(store, directorySize(stateDir));
  };
  const timer = setInterval(sample, sampleMs);
  try {
    await action();
  } finally {
    clearInterval(timer);
  }
  sample();
  return { memory: memory || undefined, store };
}
