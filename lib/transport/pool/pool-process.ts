// The supervisor's side of one process of a pool: the conversations with it, and the watch on its life.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { MessageSplitter, writeMessage } from '../../messages.js';
import { OUT_OF_MEMORY } from '../process-guard.js';
import { type Gauges, type Handover, OPTIONS_VARIABLE, type ToProcess, type ToSupervisor } from './channel.js';
import { stopReading } from './stop-reading.js';

/** For this long after a turn of a query, a process is taken to be waiting for the next. */
const BETWEEN_TURNS_MS = 100;
/** A callback may be blocking a process that has work and says nothing. Each stretch this long counts as one more call. */
const SILENCE_MS = 20;
/** Reports that can wait are read this often, because to wake for each would take a core from the work. */
const REPORTS_MS = 10;
const PING_MS = 1000;
/** A client that has timed out asks again within this many pings, and so has not left. */
const PINGS_OF_GRACE = 3;
/** A process that is told to stop gets this long for its clean-up. */
const STOP_MS = 1500;

const V8_FLAGS = [
  // V8 counts the buffers of requests against a heap that is only a few batches large, and would run a full collection
  // every few dozen of them. A larger growth factor would cure that too, but multiplies all that the process keeps.
  '--initial-old-space-size=48',
  // Node gives the compiler and the collector four threads. On a smaller machine they would hold up the requests.
  `--v8-pool-size=${Math.min(4, Math.max(1, availableParallelism() - 1))}`,
];

const KILLED = 'the worker process was killed or crashed before it had finished';
const STUCK = 'the worker process was replaced, because a callback went on blocking it after its own query had gone';

export interface Listener<Answer> {
  onAnswer(answer: Answer, body: Buffer): void;
  /** The process died before the conversation had ended. If it had not seen the question, another may be asked. */
  onLost(loss: ProcessLost): void;
  /** Whether anybody still wants the answer. Asked once a second, and only while the process seems to be stuck. */
  isAwaited(): boolean;
}

export interface Conversation<Question> {
  say(question: Question, body?: readonly Buffer[]): void;
  /** Says that only clean-up is left, so that the conversation no longer counts as work. */
  windDown(question: Question): void;
  /** Whether the process has answered all that was said. */
  isAnswered(): boolean;
  /** Ends it. The process is not woken for that, and hears of it with the next message. */
  end(): void;
  /** Shares a socket that the supervisor has stopped reading. It stays open until both have closed it. */
  handOver(socket: Socket, terms?: unknown): void;
}

export class ProcessLost extends Error {
  constructor(
    reason: string,
    readonly wasQuestionSeen: boolean,
  ) {
    super(reason);
  }
}

export interface ProcessOptions {
  /** Plain data, which tells each process what to do. */
  readonly processOptions: object;
  /** Seconds for which a process may be blocked by code that nobody is waiting for. */
  readonly stuckTimeout: number;
}

/** Messages to a process are numbered from 1. */
interface OpenConversation<Answer> {
  readonly listener: Listener<Answer>;
  firstUnanswered: number | undefined;
  lastSaid: number;
  /** The process then gets questions of which the supervisor knows nothing. */
  hasSocket: boolean;
}

export class PoolProcess<Question, Answer> {
  /** Gives the exit status, or the name of the signal. */
  readonly exited: Promise<number | string>;
  /** As last reported, which a process does every second unless a callback is blocking it. */
  gauges: Gauges | undefined;
  /** When it last took part in a query that has further turns for it. The supervisor sets this. */
  lastTurnAt = -Infinity;
  /** Why it has gone, once it has. */
  fate = KILLED;
  private readonly child: ChildProcess;
  private readonly input: Writable | undefined;
  private readonly conversations = new Map<number, OpenConversation<Answer>>();
  private readonly windingDown = new Set<number>();
  private ended: number[] | undefined;
  private lastId = 0;
  private sentCount = 0;
  private takenCount = 0;
  /** When it last spoke, or was last without work. */
  private silentSince = 0;
  /** Set from a ping until the process next speaks. Pings are counted, since a clock runs on while we are suspended. */
  private missed: { pings: number; pingsUnwanted: number } | undefined;

  constructor(
    readonly serial: number,
    private readonly options: ProcessOptions,
    private readonly onRetiring: () => void,
  ) {
    this.child = spawn(process.execPath, [...V8_FLAGS, process.argv[1] as string, '--pool-process'], {
      env: { ...process.env, [OPTIONS_VARIABLE]: JSON.stringify({ ...options.processOptions, serial }) },
      stdio: ['ignore', 'inherit', 'inherit', 'pipe', 'pipe', 'ipc'],
      // Out of reach of a terminal's Ctrl-C, so that only the supervisor decides when it stops.
      detached: true,
    });
    // A process that could not be started has no pipes, and is reported by `close` like any other that has gone.
    this.child.on('error', () => {});
    const [, , , input, output] = this.child.stdio ?? [];
    this.input = (input as Writable | undefined)?.on('error', () => {});
    if (output) this.readMessages(output as Readable);
    // Its first gauges say that it has started.
    const pings = setInterval(() => this.gauges && this.ping(), PING_MS).unref();
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        clearInterval(pings);
        if (signal === 'SIGABRT') this.fate = OUT_OF_MEMORY;
        onRetiring();
        const lost = [...this.conversations.values()];
        this.conversations.clear();
        for (const open of lost) open.listener.onLost(new ProcessLost(this.fate, !this.isUnseen(open)));
        resolve(signal ?? (code as number));
      });
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get isIdle(): boolean {
    return this.conversations.size === 0;
  }

  /** Stands for how long a call would wait. */
  load(now: number): number {
    return this.callCount + this.silences(now, SILENCE_MS) + Number(this.isBetweenTurns(now));
  }

  /** What is left of the load without one call that has only just begun, since that is most often a short one. */
  backlog(now: number): number {
    // A process that fell silent amid a query's turns is in an author's callback. Any other may only be planning slowly.
    const isInTurn = this.sentCount > this.takenCount && this.isBetweenTurns(this.silentSince);
    return Math.max(this.callCount - 1, 0) + this.silences(now, isInTurn ? SILENCE_MS : BETWEEN_TURNS_MS);
  }

  isBetweenTurns(now: number): boolean {
    return now - this.lastTurnAt < BETWEEN_TURNS_MS;
  }

  /** Begins a conversation, which lasts until either side ends it. */
  converse(listener: Listener<Answer>): Conversation<Question> {
    const id = ++this.lastId;
    const open: OpenConversation<Answer> = { listener, firstUnanswered: undefined, lastSaid: 0, hasSocket: false };
    if (!this.isExpectedToSpeak) this.silentSince = performance.now();
    this.conversations.set(id, open);
    const say = (data: Question, body?: readonly Buffer[]): void => {
      // If another call blocks the process, an unanswered ping will prove that this question has not been seen.
      if (this.sentCount === this.takenCount && this.mayBeRunningOtherThan(open)) this.send();
      open.lastSaid = this.send(id, data, body);
      open.firstUnanswered ??= open.lastSaid;
    };
    return {
      say,
      windDown: (data) => {
        if (!this.conversations.has(id)) return;
        this.windingDown.add(id);
        say(data);
      },
      isAnswered: () => open.firstUnanswered === undefined,
      end: () => {
        this.conversations.delete(id);
        this.ended ??= [];
        this.ended.push(id);
      },
      handOver: (socket, terms) => {
        open.hasSocket = true;
        const handover: Handover = { id, terms };
        this.child.send(handover, socket, { keepOpen: true }, (error) => error && socket.destroy());
      },
    };
  }

  /** A conversation of one question and one answer. Rejects with {@link ProcessLost} if the process dies first. */
  ask(question: Question, isAwaited: () => boolean, body?: Buffer): Promise<[answer: Answer, body: Buffer]> {
    return new Promise((resolve, onLost) => {
      this.converse({ onAnswer: (...answer) => resolve(answer), onLost, isAwaited }).say(question, body && [body]);
    });
  }

  async stop(): Promise<void> {
    const timer = setTimeout(() => this.child.kill('SIGKILL'), STOP_MS);
    this.input?.end();
    await this.exited;
    clearTimeout(timer);
  }

  private get callCount(): number {
    return this.conversations.size - this.windingDown.size;
  }

  private silences(now: number, lengthMs: number): number {
    return this.isExpectedToSpeak ? Math.floor((now - this.silentSince) / lengthMs) : 0;
  }

  private get isExpectedToSpeak(): boolean {
    return !this.isIdle || this.missed !== undefined;
  }

  private readMessages(output: Readable): void {
    let canRest = false;
    let fillerLeft = 0;
    const splitter = new MessageSplitter<ToSupervisor<Answer>>((message, body) => {
      canRest = message.isReport === true;
      this.receive(message, body);
    });
    const resume = (): unknown => output.resume();
    this.child.on('message', resume);
    output.on('error', () => {});
    output.on('data', (chunk: Buffer) => {
      const bytes = chunk.subarray(fillerLeft);
      fillerLeft -= chunk.length - bytes.length;
      canRest = false;
      splitter.push(bytes);
      if (!canRest) return;
      fillerLeft = stopReading(output);
      setTimeout(resume, REPORTS_MS);
    });
  }

  /** Gives the message's number. */
  private send(id?: number, data?: Question, body?: readonly Buffer[]): number {
    const { input, ended } = this;
    this.ended = undefined;
    if (input?.writable) writeMessage(input, { id, data, ended } satisfies ToProcess<Question>, body);
    return ++this.sentCount;
  }

  private receive(message: ToSupervisor<Answer>, body: Buffer): void {
    const { id, data, isLast, isPartial, isRetiring, gauges, takenCount = 0 } = message;
    this.silentSince = performance.now();
    this.missed = undefined;
    this.takenCount = takenCount;
    if (isRetiring) this.onRetiring();
    this.gauges = gauges ?? this.gauges;
    const open = id === undefined ? undefined : this.conversations.get(id);
    if (id === undefined || !open) return;
    if (!isPartial) open.firstUnanswered = open.lastSaid > takenCount ? takenCount + 1 : undefined;
    if (isLast) for (const ids of [this.conversations, this.windingDown]) ids.delete(id);
    open.listener.onAnswer(data as Answer, body);
  }

  /** Kills a process that has long been blocked, unless it may be in a call that somebody is waiting for. */
  private ping(): void {
    const { missed } = this;
    if (!missed) {
      if (this.isIdle) this.silentSince = performance.now();
      this.missed = { pings: 0, pingsUnwanted: 0 };
      this.send();
      return;
    }
    if (++missed.pings + PINGS_OF_GRACE <= this.options.stuckTimeout) return;
    const isWanted = [...this.conversations.values()].some(
      (open) => this.mayBeRunning(open) && open.listener.isAwaited(),
    );
    missed.pingsUnwanted = isWanted ? 0 : missed.pingsUnwanted + 1;
    if (missed.pingsUnwanted < PINGS_OF_GRACE) return;
    this.fate = STUCK;
    this.onRetiring();
    this.child.kill('SIGKILL');
  }

  private mayBeRunning(open: OpenConversation<Answer>): boolean {
    return open.hasSocket || (open.firstUnanswered !== undefined && !this.isUnseen(open));
  }

  private mayBeRunningOtherThan(conversation: OpenConversation<Answer>): boolean {
    for (const open of this.conversations.values()) if (open !== conversation && this.mayBeRunning(open)) return true;
    return false;
  }

  private isUnseen({ hasSocket, firstUnanswered = 0 }: OpenConversation<Answer>): boolean {
    return !hasSocket && firstUnanswered > this.takenCount + 1;
  }
}
