// A pool process's side: it takes questions from its supervisor, and ends when the supervisor hangs up or dies.
import type { Socket } from 'node:net';
import { encodeMessage, MessageSplitter } from '../../messages.js';
import { MOVED_PIPES, readDescriptor, writeAll } from '../descriptors.js';
import { type Guarded, guardProcess, STOP_SIGNALS } from '../process-guard.js';
import { type Handover, OPTIONS_VARIABLE, type ToProcess, type ToSupervisor } from './channel.js';

/** What a pool process does for its supervisor. */
export interface Role<Question> extends Guarded {
  /** `body` is overwritten once this returns. */
  onQuestion(id: number, question: Question, body: Buffer): void;
  /** The supervisor has ended a conversation, and will hear no more of it. */
  onEnded?(id: number): void;
  /** Takes a socket that the supervisor has handed over. It may arrive before or after questions that were sent later. */
  onSocket?(id: number, socket: Socket, terms: unknown): void;
  readonly streamCount?: number;
}

let wasReporting = false;
let takenCount = 0;
/** The conversation of the messages that have been taken since the supervisor was last told their number. */
let unreportedId: number | undefined;

/** What the supervisor gave as `processOptions`, with the process's `serial`. An author's code does not see it. */
export function takePoolOptions(): unknown {
  const options = JSON.parse(process.env[OPTIONS_VARIABLE] as string);
  delete process.env[OPTIONS_VARIABLE];
  return options;
}

/** Blocks until the message is written, so it also works in a process that is exiting. */
export function tellSupervisor<Answer>(message: ToSupervisor<Answer>, body: readonly Buffer[] = []): void {
  unreportedId = undefined;
  try {
    writeAll(MOVED_PIPES.output, encodeMessage({ takenCount, ...message }, body));
  } catch {
    // The supervisor has died, and the end of our input is about to stop us.
  }
  if (wasReporting && !message.isReport) process.send?.('wake', () => {});
  wasReporting = message.isReport === true;
}

export function joinPool<Question>(role: Role<Question>): void {
  function reportGauges(): void {
    tellSupervisor({ gauges: { residentBytes: process.memoryUsage.rss(), streamCount: role.streamCount ?? 0 } });
  }

  function take({ id, data, ended = [] }: ToProcess<Question>, body: Buffer): void {
    if (unreportedId !== undefined && unreportedId !== id) tellSupervisor({});
    takenCount++;
    unreportedId = id;
    for (const endedId of ended) role.onEnded?.(endedId);
    if (id === undefined) reportGauges();
    else role.onQuestion(id, data as Question, body);
  }

  const stop = guardProcess(role, () => tellSupervisor({ isRetiring: true }));
  const onEnd = (): void => stop(0, new Error('the server was stopped'));
  const splitter = new MessageSplitter(take);
  readDescriptor(MOVED_PIPES.input, { onData: (chunk, length) => splitter.push(chunk, length), onEnd, onError: onEnd });
  // There is no socket if the supervisor closed it before its turn to be sent.
  process.on('message', ({ id, terms }: Handover, socket) => socket && role.onSocket?.(id, socket as Socket, terms));
  // A service manager signals every process of a server, and running queries must still get their time to finish.
  for (const signal of STOP_SIGNALS) process.on(signal, () => {});
  reportGauges();
}
