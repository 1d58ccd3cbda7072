// The supervisor's side of a pool. Authors' code runs only in these processes, so nothing that it does can end a server.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { OUT_OF_MEMORY } from '../process-guard.js';
import { encodeMessage, type Gauges, MessageSplitter, OPTIONS_VARIABLE, type ToSupervisor } from './channel.js';

/** For this long after a turn of a query, a process is taken to be waiting for the next. */
const BETWEEN_TURNS_MS = 100;
/** A callback may be blocking a process that has work and says nothing. Each stretch this long counts as one more call. */
const SILENCE_MS = 20;
/** A process that dies sooner is replaced only when there is work for it, or a broken one would be started for ever. */
const SHORTEST_LIFE_MS = 1000;
/** A process that is told to stop gets this long for its clean-up. */
const STOP_MS = 1500;
const KILLED = 'the worker process was killed or crashed before it had finished';

export interface Listener<Answer> {
  onAnswer(answer: Answer, body: Buffer): void;
  /** The process died before it had ended the conversation. */
  onLost(reason: string): void;
}

export interface Conversation<Question> {
  say(question: Question, body?: Buffer): void;
  /** Says that only clean-up is left, so that the conversation no longer counts as work. */
  windDown(question: Question): void;
  /** Gives the process a socket on which nothing is under way. The supervisor has no use of it afterwards. */
  handOver(socket: Socket): void;
}

export interface PoolOptions {
  readonly size: number;
  /** Plain data, which tells each process what to do. */
  readonly processOptions: object;
  onExit?(pid: number | undefined, status: number | string): void;
}

/** A fixed number of processes, which take `Question`s and give `Answer`s. */
export class Pool<Question, Answer> {
  /** Those that take work, by serial number. */
  private readonly serving = new Map<number, PoolProcess<Question, Answer>>();
  private readonly alive = new Set<PoolProcess<Question, Answer>>();
  private lastSerial = 0;
  isStopped = false;

  constructor(private readonly options: PoolOptions) {
    this.fill();
  }

  get processes(): PoolProcess<Question, Answer>[] {
    return [...this.serving.values()];
  }

  find(serial: number): PoolProcess<Question, Answer> | undefined {
    return this.serving.get(serial);
  }

  /** The process with the least to do. Throws once the pool has been stopped. */
  pick(): PoolProcess<Question, Answer> {
    if (this.isStopped) throw new Error('The server is stopping');
    this.fill();
    const now = performance.now();
    return this.processes.reduce((best, next) =>
      (next.load(now) - best.load(now) || next.lastTurnAt - best.lastTurnAt) < 0 ? next : best,
    );
  }

  /** Fails what still runs, and settles when every process has gone. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([...this.alive].map((member) => member.stop()));
  }

  private fill(): void {
    while (!this.isStopped && this.serving.size < this.options.size) this.add(++this.lastSerial);
  }

  private add(serial: number): void {
    const startedAt = performance.now();
    const retire = (): void => {
      if (this.serving.delete(serial) && performance.now() - startedAt > SHORTEST_LIFE_MS) this.fill();
    };
    const member = new PoolProcess<Question, Answer>(serial, this.options.processOptions, retire);
    this.serving.set(serial, member);
    this.alive.add(member);
    void member.exited.then((status) => {
      this.alive.delete(member);
      if (!this.isStopped) this.options.onExit?.(member.pid, status);
    });
  }
}

export class PoolProcess<Question, Answer> {
  /** Gives the exit status, or the name of the signal. */
  readonly exited: Promise<number | string>;
  /** As last reported, which a process does every second unless a callback is blocking it. */
  gauges: Gauges | undefined;
  /** When it last took part in a query that has further turns for it. The supervisor sets this. */
  lastTurnAt = 0;
  private readonly child: ChildProcess;
  private readonly input: Writable | undefined;
  private readonly listeners = new Map<number, Listener<Answer>>();
  private readonly windingDown = new Set<number>();
  private lastId = 0;
  /** When it last spoke, or was last without work. */
  private silentSince = 0;

  constructor(
    readonly serial: number,
    options: object,
    private readonly onRetiring: () => void,
  ) {
    this.child = spawn(process.execPath, [process.argv[1] as string, '--pool-process'], {
      env: { ...process.env, [OPTIONS_VARIABLE]: JSON.stringify({ ...options, serial }) },
      stdio: ['ignore', 'inherit', 'inherit', 'pipe', 'pipe', 'ipc'],
      // Out of reach of a terminal's Ctrl-C, so that only the supervisor decides when it stops.
      detached: true,
    });
    // A process that could not be started has no pipes, and is reported by `close` like any other that has gone.
    this.child.on('error', () => {});
    const [, , , input, output] = this.child.stdio ?? [];
    this.input = (input as Writable | undefined)?.on('error', () => {});
    const splitter = new MessageSplitter<ToSupervisor<Answer>>((message, body) => this.receive(message, body));
    (output as Readable | undefined)?.on('data', (chunk) => splitter.push(chunk)).on('error', () => {});
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        onRetiring();
        for (const listener of this.listeners.values()) listener.onLost(signal === 'SIGABRT' ? OUT_OF_MEMORY : KILLED);
        this.listeners.clear();
        resolve(signal ?? (code as number));
      });
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  load(now: number): number {
    const silence = this.listeners.size > 0 ? Math.floor((now - this.silentSince) / SILENCE_MS) : 0;
    return this.listeners.size - this.windingDown.size + silence + Number(now - this.lastTurnAt < BETWEEN_TURNS_MS);
  }

  /** Begins a conversation, which lasts until the process ends it. */
  converse(listener: Listener<Answer>): Conversation<Question> {
    const { child, input } = this;
    const id = ++this.lastId;
    if (this.listeners.size === 0) this.silentSince = performance.now();
    this.listeners.set(id, listener);
    const say = (data: Question, body?: Buffer): void => {
      if (!input?.writable) return;
      input.cork();
      for (const part of encodeMessage({ id, data }, body ? [body] : [])) input.write(part);
      input.uncork();
    };
    return {
      say,
      windDown: (data) => {
        this.windingDown.add(id);
        say(data);
      },
      handOver: (socket) => void child.send(id, socket, (error) => error && socket.destroy()),
    };
  }

  /** A conversation of one question and one answer. Rejects if the process dies first. */
  ask(question: Question, body?: Buffer): Promise<[answer: Answer, body: Buffer]> {
    return new Promise((resolve, reject) => {
      const onLost = (reason: string): void => reject(new Error(reason));
      this.converse({ onAnswer: (...answer) => resolve(answer), onLost }).say(question, body);
    });
  }

  async stop(): Promise<void> {
    const timer = setTimeout(() => this.child.kill('SIGKILL'), STOP_MS);
    this.input?.end();
    await this.exited;
    clearTimeout(timer);
  }

  private receive({ id, data, isLast, isRetiring, gauges }: ToSupervisor<Answer>, body: Buffer): void {
    this.silentSince = performance.now();
    if (isRetiring) this.onRetiring();
    this.gauges = gauges ?? this.gauges;
    if (id === undefined) return;
    const listener = this.listeners.get(id);
    if (isLast) for (const ids of [this.listeners, this.windingDown]) ids.delete(id);
    listener?.onAnswer(data as Answer, body);
  }
}
