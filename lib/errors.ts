import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { type ErrorCode, isWorkerError, WorkerError } from '../protocol/errors.js';
import { redact } from './redaction.js';

const MAX_FRAMES = 3;
const MAX_CAUSES = 5;
const OWN_DIRECTORY = dirname(fileURLToPath(import.meta.url));

function isAttributed(error: unknown): error is WorkerError {
  return isWorkerError(error, 'callback_failed', 'row_failed');
}

/** The arguments on which each error happened, where that is known. */
const failedRows = new WeakMap<object, string>();

/**
 * Marks anything thrown with where it happened. The innermost attribution stands.
 * @param row the arguments that the callback had, as they should be shown
 */
export function attribute(cause: unknown, where: string, row?: string): Error {
  return attributeAs('callback_failed', cause, where, row);
}

/** As {@link attribute}, for a row's own error in a scalar. `TRY` makes NULL of that, and of no other. */
export function attributeToRow(cause: unknown, where: string, row?: string): Error {
  return attributeAs('row_failed', cause, where, row);
}

function attributeAs(code: ErrorCode, cause: unknown, where: string, row: string | undefined): Error {
  if (isAttributed(cause)) return cause;
  const error = new WorkerError(code, where, { cause });
  if (row) failedRows.set(error, row);
  return error;
}

/** The places whose work has begun and not ended, the latest last. */
const unfinished: string[] = [];

/** Runs `action`, attributing whatever it throws or rejects with. */
export async function attributed<T>(where: string, action: () => T | PromiseLike<T>): Promise<T> {
  unfinished.push(where);
  try {
    return await action();
  } catch (error) {
    throw attribute(error, where);
  } finally {
    unfinished.splice(unfinished.lastIndexOf(where), 1);
  }
}

/** Attributes a fault that has no stack of its own. It is right only in a process that serves one call at a time. */
export function attributeToUnfinished(cause: Error): Error {
  const where = unfinished.at(-1);
  return where ? attribute(cause, where) : cause;
}

/** The same as {@link describeError} without the row's values, for a server, whose errors may end in the logs of proxies. */
export function describeErrorWithoutRow(thrown: unknown): string {
  // It goes by the text, because an aggregate's error may have been described in another process.
  return describeError(thrown).replace(/\n {2}with [^\n]*/g, '');
}

/** What the user reads: where, what, the row, the author's lines, and the chain of causes. Secret values are left out. */
export function describeError(thrown: unknown): string {
  const row = failedRows.get(thrown as object);
  const [prefix, error] = isAttributed(thrown) ? [`${thrown.message}: `, thrown.cause] : ['', thrown];
  const lines = [prefix + headline(error), ...(row ? [`  with ${row}`] : []), ...authorFrames(error)];
  let cause = causeOf(error);
  for (let depth = 0; cause !== undefined && depth < MAX_CAUSES; depth++, cause = causeOf(cause)) {
    lines.push(`  caused by: ${headline(cause)}`, ...authorFrames(cause).slice(0, 1));
  }
  return redact(lines.join('\n'));
}

function causeOf(error: unknown): unknown {
  if (error instanceof AggregateError) return error.cause ?? error.errors[0];
  return error instanceof Error ? error.cause : undefined;
}

function headline(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  return typeof error === 'string' ? error : inspect(error, { depth: 1, breakLength: Infinity });
}

function authorFrames(error: unknown): string[] {
  const frames = error instanceof Error ? (error.stack?.match(/^ +at .*:\d+:\d+\)?$/gm) ?? []) : [];
  return frames
    .filter((frame) => !frame.includes(OWN_DIRECTORY) && !/[ (]node:|[/\\]node_modules[/\\]|<anonymous>:/.test(frame))
    .slice(0, MAX_FRAMES)
    .map((frame) => `  ${frame.trim()}`);
}
