// With its first scan's record lost, the second scan of late materialisation looks like the only scan of a join on the row id.
// A ledger tells them apart. It is written at the bind, so a missing entry is a loss too. Nothing says when a plan is
// finished with, so all the plans of an hour share one ledger, which is swept once none of them uses it.
import { EXECUTION_ID_BYTES, newExecutionId, storeNameOf } from '../../state/execution-id.js';
import type { Storage } from '../../state/storage.js';
import type { StoreSource } from '../../state/store.js';
import { startExecution } from '../execution/execution.js';

const HOUR_MS = 60 * 60 * 1000;

/** Gives the id under which a new plan's scans meet. The id of its ledger follows that. */
export async function planScans(store: StoreSource): Promise<Buffer> {
  const ledgerId = Buffer.alloc(EXECUTION_ID_BYTES);
  ledgerId.writeUInt32BE(Math.floor(Date.now() / HOUR_MS));
  const scansId = Buffer.concat([newExecutionId(), ledgerId]);
  await new LedgerEntry(store, scansId).set('no scan');
  return scansId;
}

/** What the store should have for one plan. */
type Expected = 'no scan' | 'first scan';

export class LedgerEntry {
  constructor(
    private readonly store: StoreSource,
    private readonly scansId: Buffer,
  ) {}

  /** Gives undefined if the entry was lost. */
  get(): Promise<Expected | undefined> {
    return this.use((ledger, key) => ledger.get(key) as Promise<Expected | undefined>);
  }

  set(expected: Expected): Promise<void> {
    return this.use((ledger, key) => ledger.put(key, expected));
  }

  /** A ledger that fails is removed, so that later plans have a sound one. */
  private use<Result>(action: (ledger: Storage, key: string) => Promise<Result>): Promise<Result> {
    const ledger = startExecution(this.store, { id: this.scansId.subarray(EXECUTION_ID_BYTES) });
    return ledger.setUp(() => action(ledger.internal, storeNameOf(this.scansId))).finally(() => ledger.close());
  }
}
