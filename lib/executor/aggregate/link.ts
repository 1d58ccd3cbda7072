// The connection between a peer and an owner. Both run the same release, and only their user can reach the socket.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Call, LogEntry } from '../../../protocol/call.js';
import type { PipeAddress } from '../../../protocol/pipes.js';
import { MessageSplitter, writeMessage } from '../../messages.js';
import { hasCode } from '../../system.js';
import type { Constants } from './aggregation.js';
import { type IdRange, NO_IDS } from './group-ids.js';

/** What a process asks of the owner. */
export type Task =
  /** The body is DuckDB's batch. With `mayReturn`, the peer is willing to fold the rows itself. */
  | { readonly kind: 'update'; readonly firstRow: number; readonly mayReturn: boolean }
  /** The body is a segment with a partial for each id, to follow what the id has. */
  | { readonly kind: 'merge'; readonly ids: readonly number[]; readonly constants: Constants }
  /** Removes the partials of some or all of these ids, from the first on, and gives them as a segment. */
  | { readonly kind: 'take'; readonly ids: readonly number[] }
  /** The body is DuckDB's batch. */
  | { readonly kind: 'combine' | 'chunk' }
  /** It gets a second reply when the loan ends, with the number `endNumber`. That one's body is what is unanswered. */
  | { readonly kind: 'borrow'; readonly address: PipeAddress; readonly endNumber: number }
  | { readonly kind: 'destruct' | 'close' };

export interface Request extends IdRange {
  readonly task: Task;
  readonly body?: Uint8Array;
}

export interface Reply {
  /** How many of the rows, ids or calls the owner dealt with. */
  readonly count: number;
  /** Those of the partials in the body. It is absent if the run has had no rows. */
  readonly constants?: Constants;
  readonly body?: Uint8Array;
}

/** What the owner says to a request. With a `failure`, the reply means nothing. */
export interface Outcome extends Reply {
  readonly failure?: string;
  readonly logs?: readonly LogEntry[];
}

// A reply has its request's number.
type RequestHead = readonly [number: number, pid: number, task: Task, lowest: number, highest: number];
type OutcomeHead = readonly [number: number, outcome: Omit<Outcome, 'body'>];

/** An error that some process has described already, with its place and the author's lines. */
export function describedError(description: string): Error {
  return Object.assign(new Error(description), { stack: '' });
}

/** A peer's end of the connection. It keeps the process alive only while a request or a loan is open. */
export class Link {
  private readonly waiting = new Map<number, (outcome: Outcome | undefined) => void>();
  private requestCount = 0;
  private askingCount = 0;
  readonly closed: Promise<void>;

  private constructor(private readonly socket: Socket) {
    receiveMessages<OutcomeHead>(socket, ([number, { count, constants, failure, logs }], body) =>
      this.settle(number, { count, constants, failure, logs, body }),
    );
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    this.closed.then(() => {
      for (const number of this.waiting.keys()) this.settle(number, undefined);
    });
    socket.unref();
  }

  /** Gives undefined if nobody listens there. */
  static async open(path: string): Promise<Link | undefined> {
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return new Link(socket);
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ECONNREFUSED', 'ECONNRESET')) return undefined;
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.socket.writable;
  }

  /** Whether a request is open. A loan is not one. */
  get isAsking(): boolean {
    return this.askingCount > 0;
  }

  /** Gives undefined if the connection closes first. What the owner logged goes to `call`. */
  async ask({ task, lowest, highest, body }: Request, call: Call): Promise<Reply | undefined> {
    const number = this.requestCount++;
    const answered = this.outcomeOf(number);
    writeMessage(this.socket, [number, process.pid, task, lowest, highest] satisfies RequestHead, body && [body]);
    this.askingCount++;
    const outcome = await answered;
    this.askingCount--;
    for (const { level, message } of outcome?.logs ?? []) call.log(level, message);
    if (outcome?.failure !== undefined) throw describedError(outcome.failure);
    return outcome;
  }

  /** Gives undefined if the connection closes before the owner has seen the offer. */
  async lend(address: PipeAddress, call: Call): Promise<{ ended: Promise<Reply | undefined> } | undefined> {
    const endNumber = this.requestCount++;
    const ended = this.outcomeOf(endNumber);
    return (await this.ask({ task: { kind: 'borrow', address, endNumber }, ...NO_IDS }, call)) && { ended };
  }

  /** The connection closes when the owner has seen this. */
  end(): void {
    this.socket.end();
  }

  private outcomeOf(number: number): Promise<Outcome | undefined> {
    this.socket.ref();
    return new Promise((resolve) => this.waiting.set(number, resolve));
  }

  private settle(number: number, outcome: Outcome | undefined): void {
    this.waiting.get(number)?.(outcome);
    this.waiting.delete(number);
    if (this.waiting.size === 0) this.socket.unref();
  }
}

export function receiveRequests(
  socket: Socket,
  onRequest: (number: number, pid: number, request: Request) => void,
): void {
  receiveMessages<RequestHead>(socket, ([number, pid, task, lowest, highest], body) =>
    onRequest(number, pid, { task, lowest, highest, body }),
  );
}

/** Settles when the bytes have left this process, or never can. */
export function sendOutcome(socket: Socket, number: number, outcome: Outcome): Promise<void> {
  const { count, constants, failure, logs, body } = outcome;
  const head: OutcomeHead = [number, { count, constants, failure, logs }];
  return new Promise((resolve) => writeMessage(socket, head, body && [body], () => resolve()));
}

/** A broken connection shows only as the socket's closing. */
function receiveMessages<Head>(socket: Socket, onMessage: (head: Head, body: Buffer) => void): void {
  const splitter = new MessageSplitter(onMessage);
  socket.on('error', () => {}).on('data', (chunk: Buffer) => splitter.push(chunk));
}
