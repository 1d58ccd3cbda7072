// A pool process's side: it takes questions from its supervisor, and ends when the supervisor hangs up or dies.
import type { Socket } from 'node:net';
import { MOVED_PIPES, readDescriptor, writeAll } from '../descriptors.js';
import { type Guarded, guardProcess, STOP_SIGNALS } from '../process-guard.js';
import { encodeMessage, MessageSplitter, OPTIONS_VARIABLE, type ToProcess, type ToSupervisor } from './channel.js';

const GAUGES_MS = 1000;

/** What a pool process does for its supervisor. */
export interface Role<Question> extends Guarded {
  onQuestion(id: number, question: Question, body: Buffer): void;
  /** Takes a socket that the supervisor has handed over. */
  onSocket?(id: number, socket: Socket): void;
  readonly streamCount?: number;
}

/** What the supervisor gave as `processOptions`, with the process's `serial`. An author's code does not see it. */
export function takePoolOptions(): unknown {
  const options = JSON.parse(process.env[OPTIONS_VARIABLE] as string);
  delete process.env[OPTIONS_VARIABLE];
  return options;
}

/** Blocks until the message is written, so it also works in a process that is exiting. */
export function tellSupervisor<Answer>(message: ToSupervisor<Answer>, body: readonly Buffer[] = []): void {
  try {
    writeAll(MOVED_PIPES.output, encodeMessage(message, body));
  } catch {
    // The supervisor has died, and the end of our input is about to stop us.
  }
}

export function joinPool<Question>(role: Role<Question>): void {
  const stop = guardProcess(role, () => tellSupervisor({ isRetiring: true }));
  const onEnd = (): void => stop(0, new Error('the server was stopped'));
  const splitter = new MessageSplitter<ToProcess<Question>>(({ id, data }, body) => role.onQuestion(id, data, body));
  readDescriptor(MOVED_PIPES.input, { onData: (chunk, length) => splitter.push(chunk, length), onEnd, onError: onEnd });
  process.on('message', (id, socket) => role.onSocket?.(id as number, socket as Socket));
  // A service manager signals every process of a server, and running queries must still get their time to finish.
  for (const signal of STOP_SIGNALS) process.on(signal, () => {});
  setInterval(() => {
    tellSupervisor({ gauges: { residentBytes: process.memoryUsage.rss(), streamCount: role.streamCount ?? 0 } });
  }, GAUGES_MS).unref();
}
