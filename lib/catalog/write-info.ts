// What DuckDB is told so that it writes to a table, and so that it refuses the statements which it would get wrong.
import type { ScanFunction, TableInfo } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { TABLE } from '../functions/arguments.js';
import { Definition, untyped } from '../functions/definition.js';
import { parseParameters } from '../functions/parameters.js';
import { sqlName } from '../quote.js';
import { VARCHAR } from '../types/sql-type.js';
import { encodeConstants } from './constants.js';
import { type Overload, overloadOf } from './overloads.js';
import { TABLE_ARGUMENT, tableReference } from './scan-functions.js';
import type { Table } from './table.js';
import { GUARD_COLUMN, type Operation } from './write-spec.js';

/** DuckDB sends the rows of every write to this function. */
export const WRITE_FUNCTION = 'vgi__write';
export const OPERATION_ARGUMENT = 'operation';

/** It is listed for the sake of `has_finalize`, without which nothing marks the end of the rows over HTTP. */
export function writeFunction(): Overload {
  const parameters = parseParameters({ rows: TABLE() }, 'constant');
  const spec = { description: 'Takes the rows of INSERT, UPDATE and DELETE' };
  const traits = { function_type: 'TABLE', has_finalize: true } as const;
  return overloadOf(WRITE_FUNCTION, untyped(new Definition('tableInOut', spec, parameters, traits)));
}

/** The fields in which a writable table's description differs. */
export function writeInfo(table: Table): Partial<Written<typeof TableInfo>> {
  const names = table.columns.map(([name]) => name);
  // An update carries all the columns that a CHECK names, added check by check. So the guard comes last.
  const checks = table.spec.update ? [naming(names), naming([...names, GUARD_COLUMN])] : [];
  return {
    // With no key, DuckDB refuses upserts, for which the extension would send the wrong values.
    primary_key_constraints: [],
    unique_constraints: [],
    check_constraints: [...checks, ...(table.spec.checks ?? [])],
    // With counts alone, it refuses RETURNING, which on a MERGE would crash it.
    write_result_modes: Object.fromEntries(table.operations.map((operation) => [operation, 'count'])),
    ...Object.fromEntries(table.operations.map((operation) => [`${operation}_function`, writeCall(table, operation)])),
  };
}

/** A condition that always holds. */
function naming(columns: readonly string[]): string {
  return ['true', ...columns.map((name) => `${sqlName(name)} IS NULL`)].join(' OR ');
}

function writeCall(table: Table, operation: Operation): Written<typeof ScanFunction> {
  return {
    function_name: WRITE_FUNCTION,
    schema_path: [table.schema],
    arguments: encodeConstants([
      [TABLE_ARGUMENT, { type: VARCHAR, value: tableReference(table) }],
      [OPERATION_ARGUMENT, { type: VARCHAR, value: operation }],
    ]),
  };
}
