import type { EventEmitter } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { errorMessage } from '../error-message.js';
import { onOneLine, splitStatements } from './statements.js';

const PROMPT = 'vgi> ';
const CONTINUATION = '...> ';
const QUIT = /^\s*(\.quit|\.exit|\\q|quit|exit)\s*;?\s*$/i;
const HISTORY_SIZE = 1000;
/** A statement that may hold a password is not saved. */
const SENSITIVE = /\bsecret\b|password|token|_key\b/i;

/** Reads statements from the terminal until Ctrl-D. `run` is to stop when `keys` emits SIGINT. */
export async function prompt(run: (statements: readonly string[], keys: EventEmitter) => Promise<void>): Promise<void> {
  const entries = readHistory();
  const terminal = createInterface({
    input: process.stdin,
    // With stdout redirected, only rows go there.
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    history: [...entries],
    historySize: HISTORY_SIZE,
  });
  let typed = '';
  let isRunning = false;
  let isOpen = true;
  let recalled: string[] = [];
  const ask = (): void => {
    terminal.setPrompt(typed ? CONTINUATION : PROMPT);
    if (isOpen) terminal.prompt();
  };
  terminal.on('history', (history) => {
    recalled = history;
  });
  terminal.on('close', () => {
    isOpen = false;
  });
  terminal.on('SIGINT', () => {
    if (isRunning) return;
    typed = '';
    terminal.write(null, { ctrl: true, name: 'e' });
    terminal.write(null, { ctrl: true, name: 'u' });
    ask();
  });

  console.error('End a statement with a semicolon. Ctrl-C cancels, Ctrl-D leaves.');
  ask();
  for await (const line of terminal) {
    if (!typed && QUIT.test(line)) break;
    typed += `${line}\n`;
    const { statements, rest } = splitStatements(typed);
    if (!rest) {
      const entry = onOneLine(typed);
      typed = '';
      if (statements.length > 0 && !entry.includes('\n')) {
        // The up arrow recalls whole statements, in place of the lines that they were typed on.
        if (entries[0] !== entry) entries.unshift(entry);
        recalled.splice(0, recalled.length, ...entries);
        saveToHistory(entry);
      }
      isRunning = true;
      await run(statements, terminal).catch((error) => console.error(errorMessage(error)));
      isRunning = false;
    }
    ask();
  }
  terminal.close();
}

function historyPath(): string {
  return process.env.VGI_WORKER_HISTORY ?? join(homedir(), '.vgi_worker_history');
}

/** Earlier statements, the latest first. */
function readHistory(): string[] {
  try {
    return readFileSync(historyPath(), 'utf8').split('\n').filter(Boolean).reverse();
  } catch {
    return [];
  }
}

/** Adds to the file as it now stands, since another prompt may be open. A prompt works without a writable home. */
function saveToHistory(entry: string): void {
  if (SENSITIVE.test(entry)) return;
  const entries = [entry, ...readHistory().filter((other) => other !== entry)].slice(0, HISTORY_SIZE);
  try {
    writeFileSync(historyPath(), `${entries.reverse().join('\n')}\n`, { mode: 0o600 });
  } catch {}
}
