import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const HISTORY_SIZE = 1000;

/** A statement that may hold a password is not saved. */
const SENSITIVE = /\bsecret\b|password|token|_key\b/i;

function historyPath(): string {
  return process.env.VGI_WORKER_HISTORY ?? join(homedir(), '.vgi_worker_history');
}

/** Earlier statements, the latest first. */
export function readHistory(): string[] {
  try {
    return readFileSync(historyPath(), 'utf8').split('\n').filter(Boolean).reverse();
  } catch {
    return [];
  }
}

/** Adds to the file as it now stands, since another prompt may be open. A prompt works without a writable home. */
export function saveToHistory(entry: string): void {
  if (SENSITIVE.test(entry)) return;
  const entries = [entry, ...readHistory().filter((other) => other !== entry)].slice(0, HISTORY_SIZE);
  try {
    writeFileSync(historyPath(), `${entries.reverse().join('\n')}\n`, { mode: 0o600 });
  } catch {}
}
