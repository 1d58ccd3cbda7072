// Rows must be checked against the statistics that DuckDB planned with, which those of a later moment may not be. So
// they are taken once, at bind, and DuckDB carries them to each scan. Those that it caches are kept in the store.

import type { Call } from '../../../protocol/call.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Read, Written } from '../../../protocol/record.js';
import type { RequestOf } from '../../../protocol/service.js';
import { decodeAttachment, readSettings } from '../../catalog/attachment.js';
import type { Host } from '../../catalog/loaded-code.js';
import type { Table } from '../../catalog/table.js';
import { attributed } from '../../errors.js';
import { isDefinition } from '../../functions/definition.js';
import type { Statistics } from '../../functions/table.js';
import type { Storage } from '../../state/storage.js';
import type { StoreSource } from '../../state/store.js';
import { type ColumnCheck, columnChecks } from '../../statistics/check.js';
import { encodeStatistics } from '../../statistics/encoding.js';
import { exactStatistics } from '../../statistics/exact.js';
import { readColumns } from '../../types/columns/read.js';
import type { NamedType } from '../../types/sql-type.js';
import { describeValue } from '../../types/values/describe.js';
import { OutputBuffer } from '../batches/output-buffer.js';
import { OutputTable } from '../batches/output-table.js';
import { atBind, type BoundAs } from '../binding/bind.js';
import { createContext } from '../binding/context.js';
import { startExecution } from '../execution/execution.js';
import type { Runtime } from '../runtime.js';
import type { Planned } from './planned.js';
import type { RelationInit, RelationShape } from './relation.js';

/** For each table whose statistics cannot change in this process. */
const unchanging = new WeakMap<Table, Uint8Array>();

export async function planStatistics(
  bound: BoundAs<RelationShape>,
  columns: readonly NamedType[],
  attachment: Uint8Array | null,
  call: Call,
): Promise<Written<typeof Planned>> {
  const { scanned: table, host } = bound;
  if (table?.hasStatistics && table.isUnion) {
    return { of_function: await tableStatistics(table, attachment, call, host) };
  }
  const declared = isDefinition(bound.definition, 'table') ? bound.definition.spec.statistics : undefined;
  const own = table?.spec.statistics === false ? undefined : await atBind(bound, call, 'statistics', declared);
  return {
    of_function: own && (await attributed(bound.name, () => encode(columns, own))),
    of_table: table?.hasStatistics && !isKept(table) ? await tableStatistics(table, attachment, call, host) : null,
  };
}

export async function sendTableStatistics(
  table: Table,
  { attach_opaque_data: attachment }: RequestOf<'catalog_table_column_statistics_get'>,
  call: Call,
  { store, registry }: Runtime,
): Promise<Uint8Array> {
  const { host } = await registry({ attach_opaque_data: attachment });
  const encoded = await tableStatistics(table, attachment, call, host);
  if (isKept(table)) await withKept(store, attachment, (kept) => kept.put(String(table), encoded));
  return encoded;
}

/** The checks for one stream, by the names of the function's columns. */
export async function plannedChecks(
  { bound, columns, request, call, store }: RelationInit,
  { of_function: own, of_table: atPlanning }: Read<typeof Planned>,
): Promise<ColumnCheck[]> {
  const attachment = BindRequest.decode(request.bind_call).attach_opaque_data;
  const checks = own ? columnChecks(bound.name, columns, own) : [];
  const { scanned: table, host } = bound;
  if (!table?.hasStatistics || table.isUnion) return checks;
  const sent =
    atPlanning ??
    ((await withKept(store, attachment, (kept) => kept.get(String(table)))) as Uint8Array | undefined) ??
    (await tableStatistics(table, attachment, call, host));
  const inScan = (name: string): string => columns[table.columns.findIndex(([own]) => own === name)]?.[0] ?? name;
  const ofTable = columnChecks(String(table), table.columns, sent);
  return [...checks, ...ofTable.map(({ name, check }) => ({ name: inScan(name), check }))];
}

/** Whether DuckDB may hold statistics that this process would no longer give. Declared ones are in the version. */
function isKept(table: Table): boolean {
  return typeof table.spec.statistics !== 'object' && table.statisticsMaxAge > 0;
}

async function withKept<T>(store: StoreSource, attachment: Uint8Array | null, use: (kept: Storage) => T): Promise<T> {
  const execution = startExecution(store, { id: decodeAttachment(attachment)?.id });
  try {
    return await use(execution.internal);
  } finally {
    await execution.close();
  }
}

function encode(columns: readonly NamedType[], statistics: unknown, maxAge?: number): Uint8Array {
  if (typeof statistics !== 'object' || statistics === null || Array.isArray(statistics)) {
    throw new TypeError(`expected statistics by column name, but got ${describeValue(statistics)}`);
  }
  return encodeStatistics(Object.fromEntries(columns), statistics as Statistics, maxAge);
}

function tableStatistics(table: Table, attachment: Uint8Array | null, call: Call, host: Host): Promise<Uint8Array> {
  const { statistics } = table.spec;
  const name = String(table);
  return attributed(`${name} (statistics)`, async () => {
    if (typeof statistics === 'function') {
      const settings = readSettings(table.environment.settings ?? {}, { attach_opaque_data: attachment }, name);
      const ctx = createContext({ name, args: {}, types: {}, settings, secrets: {}, resources: {}, host }, call, {});
      return encode(table.columns, await statistics(ctx), table.statisticsMaxAge);
    }
    const encoded =
      unchanging.get(table) ??
      (table.array ? statisticsOfArray(table, table.array) : encode(table.columns, statistics, table.statisticsMaxAge));
    unchanging.set(table, encoded);
    return encoded;
  });
}

/** Declared statistics are checked against the whole array, since a scan that they prune would never be. */
function statisticsOfArray(table: Table, rows: readonly object[]): Uint8Array {
  const output = new OutputTable({ name: String(table), spec: {} }, table.columns, null);
  const buffer = new OutputBuffer(output);
  for (const row of rows) buffer.add(row);
  const { columns } = buffer.take();
  const vectors = new Map(readColumns(output.schema.fields, columns));
  const declared = table.spec.statistics;
  const exact = (): Statistics =>
    Object.fromEntries(table.columns.map(([name, type]) => [name, exactStatistics(type, vectors.get(name) ?? [])]));
  const encoded = encode(table.columns, declared ?? exact(), table.statisticsMaxAge);
  const checks = declared ? columnChecks(String(table), table.columns, encoded) : [];
  for (const { name, check } of checks) check(vectors.get(name) ?? []);
  return encoded;
}
