import { readFileSync } from 'node:fs';
import { hasCode } from '../../system.js';

/** How long a process that passed the full check is taken on its pid alone. A new process trusts nobody yet. */
const TRUST_MS = 100;
const trusted = new Set<number>();

/** Tells a process from a later one with its pid. It is 0 for a zombie, and where the system does not say. */
export function startTime(pid: number): number {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? 0 : Number(fields[18]);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES')) return 0;
    throw error;
  }
}

export function isRunning(pid: number, startedAt: number): boolean {
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  if (trusted.has(pid)) return true;
  if (startTime(pid) !== startedAt) return false;
  if (trusted.size === 0) setTimeout(() => trusted.clear(), TRUST_MS).unref();
  trusted.add(pid);
  return true;
}
