// The supervisor's side of a pool. Authors' code runs only in these processes, so nothing that it does can end a server.
import { PoolProcess, type ProcessOptions } from './pool-process.js';

/** A process that dies sooner is replaced only when there is work for it, or a broken one would be started for ever. */
const SHORTEST_LIFE_MS = 1000;
/** Processes that have had no turn for this long are equally free. The oldest is chosen, since its code is the warmest. */
const FREE_MS = 500;

export interface PoolOptions extends ProcessOptions {
  readonly size: number;
  onExit?(member: Pick<PoolProcess<unknown, unknown>, 'serial' | 'pid' | 'fate'>, status: number | string): void;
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

  /** The process with the least to do, which is `familiar` if there is a tie. Throws once the pool has been stopped. */
  pick(familiar?: PoolProcess<Question, Answer>): PoolProcess<Question, Answer> {
    const now = performance.now();
    return this.least((member) => member.load(now), familiar, now);
  }

  /**
   * As {@link pick}, for a query that will stay in its process for many turns. Nothing may say when such a query is over,
   * so the process that has gone longest without a turn is the likeliest to be free.
   */
  pickForTurns(familiar?: PoolProcess<Question, Answer>): PoolProcess<Question, Answer> {
    const now = performance.now();
    return this.least((member) => member.backlog(now), familiar?.isBetweenTurns(now) ? undefined : familiar, now);
  }

  /** Fails what still runs, and settles when every process has gone. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([...this.alive].map((member) => member.stop()));
  }

  private least(
    measure: (member: PoolProcess<Question, Answer>) => number,
    familiar: PoolProcess<Question, Answer> | undefined,
    now: number,
  ): PoolProcess<Question, Answer> {
    if (this.isStopped) throw new Error('The server is stopping');
    this.fill();
    const freeFor = ({ lastTurnAt }: PoolProcess<Question, Answer>): number => Math.min(now - lastTurnAt, FREE_MS);
    const idlest = this.processes.reduce((best, next) =>
      (measure(next) - measure(best) || freeFor(best) - freeFor(next)) < 0 ? next : best,
    );
    return familiar && this.serving.has(familiar.serial) && measure(familiar) <= measure(idlest) ? familiar : idlest;
  }

  private fill(): void {
    while (!this.isStopped && this.serving.size < this.options.size) this.add(++this.lastSerial);
  }

  private add(serial: number): void {
    const startedAt = performance.now();
    const retire = (): void => {
      if (this.serving.delete(serial) && performance.now() - startedAt > SHORTEST_LIFE_MS) this.fill();
    };
    const member = new PoolProcess<Question, Answer>(serial, this.options, retire);
    this.serving.set(serial, member);
    this.alive.add(member);
    void member.exited.then((status) => {
      this.alive.delete(member);
      if (!this.isStopped) this.options.onExit?.(member, status);
    });
  }
}
