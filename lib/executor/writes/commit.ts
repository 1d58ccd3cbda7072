// DuckDB sends a commit again if its process dies or its reply is lost. Only the first attempt ever delivers. A later one
// waits for the first one's outcome, and if there will be none, works out from its progress what to tell the user.
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../../protocol/call.js';
import { isWorkerError } from '../../../protocol/errors.js';
import { describeError } from '../../errors.js';
import { isMakerRunning, newProcessFileName } from '../../state/local/processes.js';
import type { Storage } from '../../state/storage.js';
import type { Runtime } from '../runtime.js';
import { Delivery, NOTHING_DELIVERED } from './delivery.js';
import type { Transaction } from './transaction.js';

const [ATTEMPTS, PROGRESS, CRASH, GIVEN_UP, OUTCOME] = ['attempts', 'progress', 'crash', 'given up', 'outcome'];
const POLL_MS = 20;
/** How long an attempt on another machine may go without progress before it is taken for dead. */
const SILENCE_MS = 60_000;

const DIED = 'the worker died during the commit';
const NOT_COMMITTED = "Delivery stopped inside the catalog's transaction, which must roll back all that it was given";
const MAYBE_COMMITTED =
  "All rows were delivered inside the catalog's transaction, which is not known to have committed. None was sent twice";

interface Attempt {
  /** Tells this attempt from any other, and says which process made it. */
  readonly name: string;
  readonly machine: string;
  readonly at: number;
}

interface Progress {
  /** What the user must be told if the attempt gets no further. */
  readonly report: string;
  readonly at: number;
}

interface Outcome {
  readonly failure?: string;
}

export async function commit(transaction: Transaction, runtime: Runtime, call: Call): Promise<void> {
  const { storage } = transaction;
  const statements = await transaction.statements().catch(explainLoss);
  if (statements.length === 0) return transaction.end(statements);

  const prepare = async (): Promise<Delivery> => Delivery.of(transaction, statements, runtime, call);
  const attempt: Attempt = { name: newProcessFileName(), machine: hostname(), at: Date.now() };
  await storage.append(ATTEMPTS, attempt);
  const first = await firstAttempt(storage);
  const isFirst = first.name === attempt.name && first.machine === attempt.machine;
  if (isFirst) call.signal.addEventListener('abort', () => noteCrash(storage, call.signal.reason));
  const outcome = isFirst ? await deliver(storage, prepare) : await outcomeOf(first, storage, prepare, call);
  // DuckDB must hear the outcome, whatever becomes of the store.
  await storage
    .put(OUTCOME, outcome)
    .then(() => transaction.end(statements))
    .catch(() => {});
  if (outcome.failure) throw new Error(outcome.failure);
}

function explainLoss(error: unknown): never {
  if (!isWorkerError(error, 'store_failed')) throw error;
  throw new Error(
    'The transaction has expired, or cannot be read from the store. Nothing was delivered, unless DuckDB had ' +
      'already sent this commit and lost the reply',
    { cause: error },
  );
}

/** For the attempt that follows. A process that exits at once has no time to store it. */
function noteCrash(storage: Storage, reason: unknown): void {
  if (!(reason instanceof DOMException)) storage.put(CRASH, describeError(reason)).catch(() => {});
}

async function firstAttempt(storage: Storage): Promise<Attempt> {
  const { value } = await storage.scan(ATTEMPTS)[Symbol.asyncIterator]().next();
  return value as Attempt;
}

async function deliver(storage: Storage, prepare: () => Promise<Delivery>): Promise<Outcome> {
  let report = NOTHING_DELIVERED;
  /** It writes and then reads, as does an attempt that gives up on this one. So one of the two sees the other. */
  async function advance(next: string): Promise<void> {
    await storage.put(PROGRESS, { report: next, at: Date.now() } satisfies Progress);
    if (await storage.get(GIVEN_UP)) throw new Error('the commit was sent again, and this attempt was taken for dead');
    report = next;
  }
  try {
    const delivery = await prepare();
    if (delivery.hasHook) await deliverInHook(delivery, advance);
    else await delivery.run(undefined, advance);
    return {};
  } catch (error) {
    return { failure: `${describeError(error)}\n${report}` };
  }
}

/** The hook may deliver again after a failure of its own, but the last delivery must have succeeded when it returns. */
async function deliverInHook(delivery: Delivery, advance: (report: string) => Promise<void>): Promise<void> {
  let last: Promise<void> | undefined;
  let isRunning = false;
  async function run(handle: unknown): Promise<void> {
    isRunning = true;
    try {
      await delivery.run(handle, () => advance(NOT_COMMITTED));
      await advance(MAYBE_COMMITTED);
    } finally {
      isRunning = false;
    }
  }
  await delivery.runHook((handle) => {
    last = run(handle);
    last.catch(() => {});
    return last;
  });
  if (last && !isRunning) return last;
  await last?.catch(() => {});
  throw new Error("the catalog's transaction must await deliver() before it commits");
}

async function outcomeOf(
  first: Attempt,
  storage: Storage,
  prepare: () => Promise<Delivery>,
  call: Call,
): Promise<Outcome> {
  const progress = async (): Promise<Progress> =>
    ((await storage.get(PROGRESS)) as Progress | undefined) ?? { report: NOTHING_DELIVERED, at: first.at };
  const isAlive = async (): Promise<boolean> =>
    first.machine === hostname() ? isMakerRunning(first.name) : Date.now() - (await progress()).at < SILENCE_MS;
  while (!(await storage.get(OUTCOME)) && (await isAlive())) await sleep(POLL_MS, undefined, { signal: call.signal });

  await storage.put(GIVEN_UP, true);
  const outcome = (await storage.get(OUTCOME)) as Outcome | undefined;
  if (outcome) return outcome;
  const { report } = await progress();
  const isCommitted = report === MAYBE_COMMITTED && (await wasCommitted(prepare).catch(() => false));
  if (isCommitted) return {};
  const crash = await storage.get(CRASH);
  return { failure: `${DIED}${crash ? `: ${crash}` : ''}\n${report}` };
}

/** A hook that finds its own record of the idempotency key returns without delivering. Any other is refused the rows. */
async function wasCommitted(prepare: () => Promise<Delivery>): Promise<boolean> {
  const delivery = await prepare();
  let wantsRows = false;
  const refuse = (): Promise<void> => {
    wantsRows = true;
    return Promise.reject(new Error(DIED));
  };
  await delivery.runHook(refuse);
  return delivery.hasHook && !wantsRows;
}
