// The worker's side of the column `_guard`: a scan gives it a known value for an update, which must come back in place.
import type { DecodedBatch } from '../../../protocol/ipc/stream.js';
import { GUARD_COLUMN, type Operation } from '../../catalog/write-spec.js';
import type { Cell } from '../../types/columns/cells.js';
import { columnReader } from '../../types/columns/read.js';
import { VARCHAR } from '../../types/sql-type.js';
import type { Statement, Transaction } from './transaction.js';

export const GUARD_VALUE = 'vgi-worker guard';
const IS_SHOWN = 'guard is shown';

const DEFECTIVE_UPDATE =
  'the vgi extension sends the wrong values for SET … = DEFAULT, and for a MERGE whose UPDATE has a condition or is ' +
  `not its only action. Use a plain UPDATE, or UPDATE … FROM, that does not set the column ${GUARD_COLUMN}`;

/** Throws unless the guard's column in a batch is that of a sound insert or update. */
export function checkGuard(operation: Operation, { field, data }: Cell, { schema }: DecodedBatch): void {
  if (operation === 'update') {
    // Anywhere but just before the row id, it is there because the statement set it.
    const isInPlace = field === schema.fields.at(-2);
    const guards = Array.from(columnReader(field, VARCHAR)(data));
    if (!isInPlace || guards.some((guard) => guard !== GUARD_VALUE)) throw new Error(DEFECTIVE_UPDATE);
  } else if (data.nullCount < data.length) {
    throw new Error(`the column ${GUARD_COLUMN} takes no value. Name the other columns: INSERT INTO t (a, b) …`);
  }
}

/** The second `UPDATE` of a `MERGE` is sent the values of the first, guard and all. */
export function refuseSecondUpdate({ id }: Statement, statements: readonly Statement[]): void {
  if (statements.some((other) => other.id !== id && isOpenUpdate(other))) throw new Error(DEFECTIVE_UPDATE);
}

/** A scan cannot tell whether it serves an update, so the write that follows must answer for the value. */
export function noteGuardShown({ storage }: Transaction): Promise<void> {
  return storage.put(IS_SHOWN, true);
}

/** A write other than an update saw the value where it expected NULL, and so may have chosen the wrong rows. */
export async function settleGuard(transaction: Transaction, operation: Operation): Promise<void> {
  const { storage } = transaction;
  if (!(await storage.get(IS_SHOWN))) return;
  if (operation === 'update') return storage.put(IS_SHOWN, false);
  // The value was for another action of this `MERGE`.
  if ((await transaction.statements()).some(isOpenUpdate)) return;
  throw new Error(
    `this transaction read the column ${GUARD_COLUMN} in a DELETE or a MERGE, or along with rowid. ` +
      'Name the columns that you need, in place of * or a whole row',
  );
}

function isOpenUpdate({ operation, rowCount }: Statement): boolean {
  return operation === 'update' && rowCount === undefined;
}
