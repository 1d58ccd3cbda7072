// Hands the staged rows of a transaction to the author's callbacks.
import type { Call } from '../../../protocol/call.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Deliver } from '../../catalog/write-spec.js';
import { attributed } from '../../errors.js';
import { type CallValues, createContext } from '../binding/context.js';
import type { Runtime } from '../runtime.js';
import { callValues, type Target, targetOf } from './target.js';
import type { Statement, Transaction } from './transaction.js';
import { WrittenRows } from './written-rows.js';

export const NOTHING_DELIVERED = 'Nothing was delivered';

interface BoundStatement extends Statement, Target {
  readonly values: CallValues;
}

/** Told, before each array is handed over, what the user must know if no more is heard of it. It may throw to stop. */
export type Reporter = (report: string) => Promise<void>;

export class Delivery {
  private constructor(
    private readonly transaction: Transaction,
    private readonly statements: readonly BoundStatement[],
    private readonly call: Call,
  ) {}

  /** Finds each statement's table again. Whatever can be refused is refused here, before any row is delivered. */
  static async of(
    transaction: Transaction,
    statements: readonly Statement[],
    runtime: Runtime,
    call: Call,
  ): Promise<Delivery> {
    if (statements.some(({ rowCount }) => rowCount === undefined)) {
      throw new Error('a statement of this transaction did not send all of its rows');
    }
    const bound: BoundStatement[] = [];
    for (const statement of statements.filter(({ rowCount }) => rowCount)) {
      const bind = BindRequest.decode(statement.bindCall);
      const registry = await runtime.registry(bind);
      const target = await targetOf(registry, bind, call);
      bound.push({ ...statement, ...target, values: callValues(registry, target, bind) });
    }
    if (new Set(bound.map(({ table }) => table.environment.transaction)).size > 1) {
      throw new Error('this transaction wrote to tables whose catalogs do not have the same transaction hook');
    }
    return new Delivery(transaction, bound, call);
  }

  get hasHook(): boolean {
    return this.statements[0]?.table.environment.transaction !== undefined;
  }

  /** Runs the catalog's `transaction`. */
  async runHook(deliver: Deliver<unknown>): Promise<void> {
    const [{ table, values }] = this.statements as [BoundStatement];
    const ctx = createContext({ ...values, name: 'transaction' }, this.call, { idempotencyKey: this.transaction.key });
    await attributed('the catalog (transaction)', () => table.environment.transaction?.(deliver, ctx));
  }

  /** @param handle what the callbacks get as `ctx.transaction` */
  async run(handle: unknown, report: Reporter): Promise<void> {
    const done: string[] = [];
    for (const [index, statement] of this.statements.entries()) {
      const { table, operation, name, values, rowCount } = statement;
      const rows = new WrittenRows(statement);
      let delivered = 0;
      const progress = (): string => `${delivered} of ${rowCount} rows to ${name}`;
      for await (const batch of this.transaction.stagedBatches(statement)) {
        const items = rows.items(batch);
        const idempotencyKey = `${this.transaction.key}-${index}-${delivered}`;
        await report(
          `Delivered: ${[...done, progress()].join(', then ')}. The next ${items.length}, with the idempotency key ` +
            `${idempotencyKey}, may have been applied in whole or in part. Nothing after them was delivered`,
        );
        const ctx = createContext(values, this.call, { idempotencyKey, transaction: handle });
        // Counted first, since the callback may empty its array.
        delivered += items.length;
        await attributed(name, () => table.spec[operation]?.(items as never, ctx));
      }
      if (delivered !== rowCount) throw new Error(`the store has lost rows that were staged for ${name}`);
      done.push(progress());
    }
  }
}
