import type { Call } from '../../../protocol/call.js';
import type { BindRequest } from '../../../protocol/messages/functions.js';
import type { Read } from '../../../protocol/record.js';
import { readSettings } from '../../catalog/attachment.js';
import type { Registry } from '../../catalog/registry.js';
import { referencedTable, TABLE_ARGUMENT } from '../../catalog/scan-functions.js';
import type { Table } from '../../catalog/table.js';
import { OPERATION_ARGUMENT, WRITE_FUNCTION } from '../../catalog/write-info.js';
import type { Operation } from '../../catalog/write-spec.js';
import { cellValue } from '../../types/columns/cells.js';
import { VARCHAR } from '../../types/sql-type.js';
import { readPassed } from '../binding/bind.js';
import type { CallValues } from '../binding/context.js';
import { readSecrets } from '../binding/secrets.js';
import { requireWriter } from './permission.js';

type Bind = Read<typeof BindRequest>;

/** What a statement does, and to which table. */
export interface Target {
  readonly table: Table;
  readonly operation: Operation;
  /** The two, for errors. */
  readonly name: string;
}

export async function targetOf(registry: Registry, bind: Bind, call: Call): Promise<Target> {
  requireWriter(registry.host, call.auth);
  const { named } = readPassed(bind);
  const argument = (name: string): string => {
    const cell = named.get(name);
    if (!cell) throw new Error(`${WRITE_FUNCTION} is not for queries: write with INSERT, UPDATE or DELETE`);
    return String(cellValue(cell, VARCHAR, name));
  };
  const { table } = await referencedTable(registry, argument(TABLE_ARGUMENT), bind, call);
  const wanted = argument(OPERATION_ARGUMENT);
  const operation = table.operations.find((offered) => offered === wanted);
  if (!operation) throw new Error(`${table} no longer has ${wanted}`);
  return { table, operation, name: `${table} (${operation})` };
}

/** What the context of the table's write callbacks holds. */
export function callValues({ host }: Registry, { table, name }: Target, bind: Bind): CallValues {
  const settings = readSettings(table.environment.settings ?? {}, bind, name);
  const secrets = readSecrets(table.environment.secrets ?? {}, bind.secrets, name);
  return { name, args: {}, types: {}, settings, secrets, resources: {}, host };
}
