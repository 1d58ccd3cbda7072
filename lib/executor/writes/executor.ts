// A write is a stream of batches, each answered with a count. They are checked and staged here, and `commit.ts` delivers them.
import type { Call } from '../../../protocol/call.js';
import { isWorkerError } from '../../../protocol/errors.js';
import { Field, Int64, Schema } from '../../../protocol/ipc/arrow.js';
import { encodeSchema } from '../../../protocol/ipc/schema.js';
import { encodeStream } from '../../../protocol/ipc/stream.js';
import { BindRequest, type InitRequest } from '../../../protocol/messages/functions.js';
import type { Read } from '../../../protocol/record.js';
import type { Handlers, ReplyOf, RequestOf, Stream } from '../../../protocol/service.js';
import { usesStorage } from '../../catalog/attach.js';
import type { Table } from '../../catalog/table.js';
import { attributed } from '../../errors.js';
import { newExecutionId } from '../../state/execution-id.js';
import { buildColumn } from '../../types/columns/write.js';
import { BIGINT } from '../../types/sql-type.js';
import { secretLookups } from '../binding/secrets.js';
import { Spool } from '../buffering/spool.js';
import { startExecution } from '../execution/execution.js';
import type { Runtime } from '../runtime.js';
import { commit } from './commit.js';
import { refuseSecondUpdate, settleGuard } from './guard.js';
import { canShowOwnWrites, earlierWrites } from './own-writes.js';
import { mayWrite } from './permission.js';
import { callValues, type Target, targetOf } from './target.js';
import { beginTransaction, type Statement, type Transaction, withTransaction } from './transaction.js';
import { WrittenRows } from './written-rows.js';

const COUNT = new Schema([new Field('count', new Int64(), false)]);

/** Runs `use` on the transaction of one statement. */
type Within = (use: (transaction: Transaction) => Promise<void>) => Promise<void>;

export class WriteExecutor {
  constructor(private readonly runtime: Runtime) {}

  readonly handlers: Handlers<`catalog_transaction_${'begin' | 'commit' | 'rollback'}`> = {
    catalog_transaction_begin: async (request, { auth }) => {
      const registry = await this.runtime.registry(request);
      const isNeeded = mayWrite(registry.host, auth) || usesStorage(registry, 'transaction');
      return { transaction_opaque_data: isNeeded ? await beginTransaction(this.runtime.store, auth) : null };
    },
    catalog_transaction_commit: async ({ transaction_opaque_data: id }, call) => {
      await this.within(id, call, (transaction) => commit(transaction, this.runtime, call));
    },
    catalog_transaction_rollback: async ({ transaction_opaque_data: id }, call) => {
      await this.within(id, call, async (transaction) => transaction.end(await transaction.statements())).catch(
        (error) => {
          if (!isWorkerError(error, 'store_failed')) throw error;
        },
      );
    },
  };

  /** It is refused while planning, since DuckDB may answer from statistics and never open the scan. */
  async refuseStaleScan(table: Table, { transaction_opaque_data: id }: RequestOf<'bind'>, call: Call): Promise<void> {
    if (!id || canShowOwnWrites(table)) return;
    if ((await this.within(id, call, (transaction) => earlierWrites(transaction, table))).length === 0) return;
    throw new Error(
      `${table} has statistics, splits or sampling, so it cannot show what this transaction has written: COMMIT first`,
    );
  }

  async plan(bind: RequestOf<'bind'>, call: Call): Promise<ReplyOf<'bind'>> {
    const { table } = await targetOf(await this.runtime.registry(bind), bind, call);
    // A write is sent no secrets until it asks.
    const lookups = secretLookups(bind.resolved_secrets_provided ? {} : table.environment.secrets);
    return { output_schema: encodeSchema(COUNT), opaque_data: newExecutionId(), ...lookups };
  }

  async open(request: Read<typeof InitRequest>, call: Call): Promise<Stream> {
    const bind = BindRequest.decode(request.bind_call);
    const registry = await this.runtime.registry(bind);
    const target = await targetOf(registry, bind, call);
    const transactionId = bind.transaction_opaque_data && Buffer.from(bind.transaction_opaque_data);
    if (!transactionId) throw new Error('this catalog took no writes when it was attached: ATTACH it again');
    const within: Within = (use) => attributed(target.name, () => this.within(transactionId, call, use));

    if (request.phase !== 'FINALIZE') {
      // A missing secret should fail the statement, and not the commit.
      await attributed(target.name, () => callValues(registry, target, bind));
      return this.openInput(request, target, within);
    }
    // The input has ended, and so has every scan that chose its rows.
    await within((transaction) => settleGuard(transaction, target.operation));
    const header = { execution_id: request.execution_id ?? newExecutionId(), max_workers: 1 };
    return { header, schema: COUNT, mode: 'producer', answer: () => null };
  }

  private async openInput(
    { bind_call, bind_opaque_data }: Read<typeof InitRequest>,
    target: Target,
    within: Within,
  ): Promise<Stream> {
    const { table, operation, name } = target;
    const execution = startExecution(this.runtime.store, { isShared: true });
    const statement: Statement = {
      id: bind_opaque_data?.toString('hex') ?? execution.key,
      operation,
      tableName: String(table),
      executionId: execution.id,
      bindCall: Buffer.from(bind_call),
    };
    const begin = async (transaction: Transaction): Promise<void> => {
      if (operation === 'update') refuseSecondUpdate(statement, await transaction.statements());
      await transaction.record(statement);
    };
    await execution.setUp(() => within(begin));

    const [rows, spool] = [new WrittenRows(target), new Spool(execution)];
    let rowCount = 0;
    return {
      header: { execution_id: execution.id, max_workers: 1 },
      schema: COUNT,
      mode: 'exchange',
      answer: (batch) =>
        attributed(name, async () => {
          const count = rows.check(batch);
          if (count > 0) await spool.append(encodeStream(batch.schema, batch));
          rowCount += count;
          return { rowCount: 1, columns: [buildColumn(BIGINT, [count])] };
        }),
      close: async (ending) => {
        if (ending === 'abandoned') return execution.remove();
        await execution.close();
        // DuckDB overlooks an error here, but the commit then finds the statement unfinished.
        await within((transaction) => transaction.record({ ...statement, rowCount }));
      },
    };
  }

  private within<Result>(
    id: Buffer,
    { auth }: Call,
    use: (transaction: Transaction) => Promise<Result>,
  ): Promise<Result> {
    return withTransaction(this.runtime.store, id, auth, use);
  }
}
