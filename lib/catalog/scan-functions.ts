import type { Call } from '../../protocol/call.js';
import type { ScanBranch, ScanFunction } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { attributed } from '../errors.js';
import { VARCHAR } from '../types/sql-type.js';
import type { Attached } from './attachment.js';
import { type Constant, encodeConstants } from './constants.js';
import type { Signature } from './listing/entry.js';
import { withSafePartitions } from './listing/partitions.js';
import { type Overload, overloadOf, overloadsOf } from './overloads.js';
import type { Registry } from './registry.js';
import type { Scan } from './scan.js';
import { tablesContext } from './schema.js';
import type { At, Table } from './table.js';

/**
 * DuckDB reads a table by calling a table function, and does not say which table it is reading. This extra named
 * argument does, so that the scan can be held to that table's types and statistics.
 */
export const TABLE_ARGUMENT = 'vgi_table';

type TableReference = readonly [schema: string, table: string, branch: number, digest: number, ...([] | At)];

/** The function of one branch of a table, as DuckDB is told of it. */
interface BranchFunction {
  readonly schema: string;
  readonly name: string;
  /** False for a function that the author did not name, which is listed only so that DuckDB knows its pushdown. */
  readonly isNamed: boolean;
}

function branchFunction(registry: Registry, table: Table, branch: number): BranchFunction {
  const { definition } = table.branches[branch] as Scan;
  for (const schema of table.spec.scan && !table.spec.lateMaterialization
    ? [registry.schema(table.schema), registry.main]
    : []) {
    const found = schema.overloads.find((overload) => overload.definition === definition);
    if (!found) continue;
    // DuckDB takes the pushdown flags from the first function of that name, looking in the table's schema first.
    const listed = [registry.schema(table.schema), schema].flatMap(({ listing }) =>
      listing.ofKind('TABLE').filter(({ name }) => name.toLowerCase() === found.name.toLowerCase()),
    );
    if (listed[0]?.signatures[0]?.definition === definition)
      return { schema: schema.name, name: found.name, isNamed: true };
  }
  // The past may be read by another function, to which the present's flags must not be applied.
  const suffix = `${table.at ? '_past' : ''}${branch > 0 ? `_${branch + 1}` : ''}`;
  return { schema: table.schema, name: `${table.name}__scan${suffix}`, isNamed: false };
}

/** The functions that read the tables, less those that are listed under the author's own names. */
export function unnamedScanFunctions(registry: Registry, tables: readonly Table[]): Signature[] {
  return tables.flatMap((table) =>
    table.branches.flatMap(({ definition }, branch) => {
      const { name, isNamed } = branchFunction(registry, table, branch);
      const traits = table.spec.lateMaterialization ? { late_materialization: true } : {};
      const signature = { ...overloadOf(name, definition), traits };
      return isNamed ? [] : [table.isUnion ? withSafePartitions(signature) : signature];
    }),
  );
}

/** The call that reads each branch of a table. */
export function scanCalls(registry: Registry, table: Table): Written<typeof ScanFunction>[] {
  return table.branches.map(({ positional, named }, branch) => {
    const { schema, name } = branchFunction(registry, table, branch);
    const constants: (readonly [string, Constant])[] = [
      ...positional.map((constant, index) => [`arg_${index}`, constant] as const),
      ...named,
      [TABLE_ARGUMENT, { type: VARCHAR, value: tableReference(table, branch) }],
    ];
    return { function_name: name, schema_path: [schema], arguments: encodeConstants(constants) };
  });
}

/** The same for one query, with DuckDB's own reader for each branch that now has files. */
export function scanBranches(
  registry: Registry,
  table: Table,
  attached: Attached,
  call: Call,
): Promise<Written<typeof ScanBranch>[]> {
  // A lone branch is read as a union only if it has a filter.
  const always = table.isUnion && table.branches.length === 1 ? '1 = 1' : null;
  const subject = `${table} (scanFiles)`;
  const branches = scanCalls(registry, table).map(async (own, index) => {
    const { files, where } = table.branches[index] as Scan;
    const native = await attributed(subject, () =>
      files?.branch(tablesContext(table.environment, attached, call, subject), table.isUnion),
    );
    return { ...(native ?? own), branch_filter: where || always };
  });
  return Promise.all(branches);
}

/** A value for {@link TABLE_ARGUMENT}. */
export function tableReference({ schema, name, digest, at }: Table, branch = 0): string {
  return JSON.stringify([schema, name, branch, digest, ...(at ?? ([] as const))] satisfies TableReference);
}

/** Finds the table and the function that a value of {@link TABLE_ARGUMENT} stands for. */
export async function referencedTable(
  registry: Registry,
  reference: string,
  attached: Attached,
  call: Call,
): Promise<{ table: Table; overloads: Overload[] }> {
  const [schema, name, branch, digest, ...at] = JSON.parse(reference) as TableReference;
  const present = (await registry.schema(schema).currentTables(attached, call)).get(name.toLowerCase());
  const table = await present?.asOf(at.length === 2 ? at : undefined);
  const scan = table?.branches[branch];
  if (!table || !scan) throw new Error(`this worker no longer has the table ${schema}.${name}`);
  if (table.digest !== digest)
    throw new Error(`the columns or declared statistics of ${table} changed after planning: run the query again`);
  return { table, overloads: overloadsOf(String(table), scan.definition, []) };
}
