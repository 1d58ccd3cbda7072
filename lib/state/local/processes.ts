import { readFileSync } from 'node:fs';
import { hasCode } from '../../system.js';

let ownName: string | undefined;
let namesGiven = 0;

/** A name that no other file has, from which {@link isMakerRunning} can tell this process from a later one with its pid. */
export function newProcessFileName(): string {
  ownName ??= `${process.pid}-${startTime(process.pid)}`;
  return `${ownName}-${(Date.now() + namesGiven++).toString(36)}`;
}

export function pidOfMaker(fileName: string): number {
  return Number.parseInt(fileName, 10);
}

export function isMakerRunning(fileName: string): boolean {
  const pid = pidOfMaker(fileName);
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  return fileName.startsWith(`${pid}-${startTime(pid)}-`);
}

/** It is 0 for a zombie, and where the system does not say. */
function startTime(pid: number): number {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? 0 : Number(fields[18]);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES')) return 0;
    throw error;
  }
}
