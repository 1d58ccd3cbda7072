// The calls of one transaction reach any process, so all that is known of it is in the store. It is created at `begin`,
// so that one whose writes were lost or have expired cannot pass for one that only read.
import type { Auth } from '../../../protocol/call.js';
import { type DecodedBatch, decodeStream } from '../../../protocol/ipc/stream.js';
import type { Operation } from '../../catalog/write-spec.js';
import { createScope, scopeId } from '../../state/scoped-storage.js';
import type { Storage } from '../../state/storage.js';
import type { StoreSource } from '../../state/store.js';
import { Spool } from '../buffering/spool.js';
import { type Execution, joinExecution } from '../execution/execution.js';
import { newSealingId, seal, unseal } from '../execution/sealing.js';

const STATEMENTS = 'statements';

/** One stream of writes: a statement, or one action of a `MERGE`. Its rows are staged in an execution of its own. */
export interface Statement {
  /** Given at bind, so it is the same if the request that opens the stream is repeated. */
  readonly id: string;
  readonly operation: Operation;
  readonly tableName: string;
  readonly executionId: Uint8Array;
  /** The bind request, which may hold secrets. */
  readonly bindCall: Uint8Array;
  /** Set once DuckDB has said that it sent all the rows. */
  readonly rowCount?: number;
}

/** Gives the id that DuckDB sends with each call of the transaction. */
export async function beginTransaction(store: StoreSource, auth: Auth): Promise<Buffer> {
  const id = newSealingId();
  await createScope(store, id, auth);
  return id;
}

export async function withTransaction<Result>(
  store: StoreSource,
  id: Buffer,
  auth: Auth,
  use: (transaction: Transaction) => Promise<Result>,
): Promise<Result> {
  const execution = joinExecution(store, scopeId(id, auth));
  try {
    return await use(new Transaction(store, id, execution));
  } finally {
    await execution.close();
  }
}

export type { Transaction };

class Transaction {
  /** Names the transaction to authors. */
  readonly key: string;
  readonly storage: Storage;

  constructor(
    private readonly store: StoreSource,
    private readonly id: Buffer,
    private readonly execution: Execution,
  ) {
    this.key = execution.key;
    this.storage = execution.internal;
  }

  /** Notes that a statement has opened, or with its `rowCount` that it has finished. */
  record(statement: Statement): Promise<void> {
    return this.storage.append(STATEMENTS, seal(this.id, statement));
  }

  /** The latest record of each, in the order in which they opened. */
  async statements(): Promise<Statement[]> {
    const latest = new Map<string, Statement>();
    for await (const sealed of this.storage.scan(STATEMENTS)) {
      const statement = unseal(this.id, sealed as Uint8Array) as Statement;
      if (latest.get(statement.id)?.rowCount === undefined) latest.set(statement.id, statement);
    }
    return [...latest.values()];
  }

  async *stagedBatches(statement: Statement): AsyncGenerator<DecodedBatch, void> {
    const execution = this.executionOf(statement);
    try {
      for await (const bytes of new Spool(execution).read()) yield decodeStream(bytes);
    } finally {
      await execution.close();
    }
  }

  /** Deletes the staged rows. The rest stays for the store's grace, for a commit that is sent again. */
  async end(statements: readonly Statement[]): Promise<void> {
    for (const statement of statements) await this.executionOf(statement).remove();
    await this.execution.end();
  }

  private executionOf({ executionId }: Statement): Execution {
    return joinExecution(this.store, Buffer.from(executionId));
  }
}
