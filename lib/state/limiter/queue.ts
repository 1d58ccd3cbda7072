// One process's side of a limiter. All its processes share a schedule, which each reads, changes and writes back unless
// another has changed it first.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Awaitable } from '../../../protocol/call.js';
import { type SharedValues, sharedValues } from './shared-values.js';

/** A start is booked at most this far ahead, so a pause acts at once and a cancelled query leaves no gap. */
const BOOKING_MS = 10;
/** A call that is this late for its start books another, or it would bunch with the calls after it. */
const LATE_MS = 20;
/** A busy machine or a distant Redis may always be late. */
const MAX_REBOOKINGS = 3;
/** The second in `perSecond`, with room for that lateness and for calls that take unequal times to arrive. */
const PADDED_SECOND_MS = 1000 + LATE_MS + 50;
/** How often to look for a slot that another process has given back. */
const SLOT_POLL_MS = 20;
const DEATH_CHECK_MS = 250;
const LONGEST_SLEEP_MS = 1000;
/** A pause outlives its query, so a mistaken one must end soon by itself. */
const LONGEST_PAUSE_MS = 5 * 60_000;

interface Limits {
  readonly name: string;
  readonly perSecond?: number;
  readonly concurrent?: number;
}

interface Schedule {
  /** No call may start before this time. */
  nextStart: number;
  /** How many calls each process has in flight. */
  readonly running: Record<string, number>;
}

function parseSchedule(text: string): Schedule {
  return text ? JSON.parse(text) : { nextStart: 0, running: {} };
}

interface Waiter {
  /** `start` is by `performance.now()`. */
  resolve(start: number): void;
  reject(error: unknown): void;
}

const queues = new Map<string, Queue>();

/** If definitions with one name differ, as after an edit, the latest to be used stands. */
export function queueFor(limits: Limits): Queue {
  const queue = queues.get(limits.name) ?? new Queue(limits);
  queues.set(limits.name, queue);
  queue.limits = limits;
  return queue;
}

/** How long an error asks callers to wait. */
export function retryAfterMs(error: unknown): number {
  const wait = (error as { retryAfterMs?: unknown } | null | undefined)?.retryAfterMs;
  return typeof wait === 'number' && wait > 0 ? Math.min(wait, LONGEST_PAUSE_MS) : 0;
}

class Queue {
  private readonly waiters: Waiter[] = [];
  private running = 0;
  /** By `performance.now()`. */
  private pausedUntil = 0;
  private deathsCheckedAt = 0;
  /** Whether the schedule may not yet show this process as it is. */
  private hasNews = false;
  private isBooking = false;
  private wake: (() => void) | undefined;

  constructor(public limits: Limits) {}

  async run<Result>(task: () => Awaitable<Result>, signal?: AbortSignal): Promise<Result> {
    for (let rebookings = 0; ; rebookings++) {
      const start = await this.book(signal, rebookings > 0);
      try {
        if (start > performance.now()) await sleep(start - performance.now());
        signal?.throwIfAborted();
        const { perSecond } = this.limits;
        // Calls that are seconds apart have that much more room, and would wait long for another start.
        const isLate =
          perSecond && performance.now() > start + LATE_MS / Math.min(perSecond, 1) && rebookings < MAX_REBOOKINGS;
        if (!isLate && performance.now() >= this.pausedUntil) return await task();
      } catch (error) {
        if (retryAfterMs(error) > 0) await this.pause(retryAfterMs(error));
        throw error;
      } finally {
        this.running--;
        this.announce();
      }
    }
  }

  /** The error waits for this, since the process may end with the query that it fails. */
  private async pause(ms: number): Promise<void> {
    this.pausedUntil = Math.max(this.pausedUntil, performance.now() + ms);
    const shared = await sharedValues();
    for (let isWritten = false; !isWritten; ) {
      const { text, now } = await shared.read(this.limits.name);
      const schedule = parseSchedule(text);
      schedule.nextStart = Math.max(schedule.nextStart, now + ms);
      isWritten = await shared.replace(this.limits.name, text, JSON.stringify(schedule));
    }
  }

  private book(signal: AbortSignal | undefined, isFirstInLine: boolean): Promise<number> {
    signal?.throwIfAborted();
    let leave: () => void;
    return new Promise<number>((resolve, reject) => {
      const waiter = { resolve, reject };
      leave = (): void => {
        if (this.waiters.includes(waiter)) this.waiters.splice(this.waiters.indexOf(waiter), 1);
        reject(signal?.reason);
        this.wake?.();
      };
      signal?.addEventListener('abort', leave);
      this.waiters[isFirstInLine ? 'unshift' : 'push'](waiter);
      this.announce();
    }).finally(() => signal?.removeEventListener('abort', leave));
  }

  private announce(): void {
    this.hasNews = true;
    if (this.isBooking) this.wake?.();
    else void this.bookAll();
  }

  private async bookAll(): Promise<void> {
    this.isBooking = true;
    try {
      const shared = await sharedValues();
      while (this.hasNews || this.waiters.length > 0) {
        this.hasNews = false;
        const idleMs = await this.updateSchedule(shared);
        if (!this.hasNews && this.waiters.length > 0) await this.idle(idleMs);
      }
    } catch (error) {
      for (const waiter of this.waiters.splice(0)) waiter.reject(error);
      // Others must still learn of the slots that this process has given back.
      setTimeout(() => this.announce(), LONGEST_SLEEP_MS).unref();
    } finally {
      this.isBooking = false;
    }
  }

  private idle(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.min(ms, LONGEST_SLEEP_MS));
      this.wake = () => resolve(clearTimeout(timer));
    });
  }

  /** Books the starts that are due, and gives how long it is until more may be. */
  private async updateSchedule(shared: SharedValues): Promise<number> {
    const { name, perSecond = Infinity, concurrent = Infinity } = this.limits;
    const { text, now, self } = await shared.read(name);
    const toOwnClock = performance.now() - now;
    const schedule = parseSchedule(text);
    const { running } = schedule;
    running[self] = this.running;
    const freeSlots = (): number => Object.values(running).reduce((free, count) => free - count, concurrent);
    if (freeSlots() < this.waiters.length) await this.forgetDead(running, shared);
    const interval = PADDED_SECOND_MS / perSecond;
    // The clock may have been set back, or the limit raised.
    schedule.nextStart = Math.min(schedule.nextStart, now + BOOKING_MS + Math.max(interval, LONGEST_PAUSE_MS));

    const starts: number[] = [];
    const wanted = Math.min(freeSlots(), this.waiters.length);
    while (starts.length < wanted && schedule.nextStart <= now + BOOKING_MS) {
      const start = Math.max(schedule.nextStart, now);
      starts.push(start + toOwnClock);
      schedule.nextStart = start + interval;
    }
    running[self] += starts.length;
    if (running[self] === 0 || concurrent === Infinity) delete running[self];

    const changed = JSON.stringify(schedule);
    if (changed !== text && !(await shared.replace(name, text, changed))) {
      this.hasNews = true;
      return 0;
    }
    // Some may have left in the meantime.
    this.hasNews ||= starts.length > this.waiters.length;
    for (const [index, waiter] of this.waiters.splice(0, starts.length).entries()) {
      this.running++;
      waiter.resolve(starts[index] as number);
    }
    const untilNextStart = schedule.nextStart + toOwnClock - BOOKING_MS - performance.now();
    return Math.max(untilNextStart, freeSlots() > 0 ? 0 : SLOT_POLL_MS);
  }

  private async forgetDead(running: Schedule['running'], shared: SharedValues): Promise<void> {
    if (performance.now() < this.deathsCheckedAt + DEATH_CHECK_MS) return;
    this.deathsCheckedAt = performance.now();
    for (const process of Object.keys(running)) if (!(await shared.isRunning(process))) delete running[process];
  }
}
