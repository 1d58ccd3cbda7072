// What the shapes that return rows have in common before their streams open: columns, size, statistics and pushdown.
import type { Awaitable } from '../../../protocol/call.js';
import { isDuckDB } from '../../../protocol/clients.js';
import { isWorkerError } from '../../../protocol/errors.js';
import { type Field, Schema } from '../../../protocol/ipc/arrow.js';
import { decodeSchemaBlob, encodeSchema } from '../../../protocol/ipc/schema.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Handlers, Stream } from '../../../protocol/service.js';
import { attributed } from '../../errors.js';
import { isDefinition } from '../../functions/definition.js';
import { fromField } from '../../types/arrow.js';
import type { NamedType } from '../../types/sql-type.js';
import { relationSchema } from '../batches/output-table.js';
import { atBind, type BoundAs, bindCall } from '../binding/bind.js';
import { joinExecution } from '../execution/execution.js';
import { type Runtime, requireAsPlanned, type StreamExecutor } from '../runtime.js';
import { Planned } from './planned.js';
import { type RelationInit, type RelationShape, resultColumns } from './relation.js';

const loadStatistics = (): Promise<typeof import('./statistics.js')> => import('./statistics.js');

/** @param openStream runs the shape's callbacks. Its rows are checked and filtered here, if the plan asks for that. */
export function relationExecutor<TShape extends RelationShape>(
  { store }: Runtime,
  openStream: (init: RelationInit<TShape>) => Awaitable<Stream>,
): StreamExecutor<TShape> {
  return {
    async plan(bound, { attach_opaque_data: attachment }, call) {
      const { definition, scanned } = bound;
      const columns = await resultColumns(bound, call);
      if (scanned) await attributed(String(scanned), () => scanned.checkScanColumns(columns));
      const hasStatistics = (isDefinition(definition, 'table') && definition.spec.statistics) || scanned?.hasStatistics;
      const statistics =
        hasStatistics && (await (await loadStatistics()).planStatistics(bound, columns, attachment, call));
      const mayScanTwice = scanned?.spec.lateMaterialization === true && isDuckDB(attachment, call.version);
      const planned = mayScanTwice
        ? { ...statistics, scans_id: await (await import('./scan-ledger.js')).planScans(store) }
        : statistics;
      return {
        output_schema: encodeSchema(withPartitionMarks(bound, relationSchema(withAdded(bound, columns)))),
        opaque_data: planned ? Planned.encode(planned) : null,
      };
    },

    async open(bound, request, call) {
      const ownColumns = await resultColumns(bound, call);
      const columns = withAdded(bound, ownColumns);
      requireAsPlanned(bound.name, spell(decodeSchemaBlob(request.output_schema)), spell(relationSchema(columns)));
      const init: RelationInit<TShape> = { bound, columns, request, call, store };
      const planned = request.bind_opaque_data?.length ? Planned.decode(request.bind_opaque_data) : undefined;
      const checks = planned
        ? await (await loadStatistics()).plannedChecks({ ...init, columns: ownColumns }, planned)
        : [];
      const { scanned } = bound;
      const openRows: typeof openStream = scanned?.operations.length
        ? async (seen) => (await import('../writes/scan.js')).writableScan(scanned, seen, ownColumns, openStream)
        : openStream;
      const partitionBy = partitionColumns(bound);
      const open: typeof openStream = partitionBy
        ? async (seen) => (await import('./partitions.js')).partitionedScan(seen, partitionBy, openRows)
        : openRows;
      const { filter_pushdown, sampling_pushdown } = bound.definition.traits;
      if (checks.length === 0 && !request.pushdown_filters && !filter_pushdown && !sampling_pushdown) return open(init);
      if (planned?.scans_id) return (await import('./row-ids.js')).scanWithRowIds(init, checks, open, planned.scans_id);
      return (await import('./check-and-filter.js')).checkedAndFiltered(init, checks, open);
    },
  };
}

function partitionColumns({ definition }: BoundAs): readonly string[] | undefined {
  return isDefinition(definition, 'table') ? definition.spec.partitionBy : undefined;
}

function withPartitionMarks(bound: BoundAs, schema: Schema): Schema {
  const partitionBy = partitionColumns(bound);
  const marked = (field: Field): Field =>
    field.clone({ metadata: new Map(field.metadata).set('vgi.partition_column', 'true') });
  return partitionBy
    ? new Schema(schema.fields.map((field) => (partitionBy.includes(field.name) ? marked(field) : field)))
    : schema;
}

/** The columns of a call as DuckDB sees them. A table's added columns must stand right after its own. */
function withAdded({ scanned }: BoundAs, columns: readonly NamedType[]): readonly NamedType[] {
  return scanned?.addedColumns.length
    ? [...columns.slice(0, scanned.columns.length), ...scanned.addedColumns]
    : columns;
}

function spell({ fields }: Schema): string {
  return fields.map((field) => `${field.name} ${fromField(field)}`).join(', ');
}

type RelationMethod =
  | 'table_function_cardinality'
  | 'table_function_plan'
  | 'table_function_statistics'
  | 'table_function_dynamic_to_string'
  | 'catalog_table_column_statistics_get';

/** What a client asks about a call or a table, apart from its rows. */
export function relationHandlers(runtime: Runtime): Handlers<RelationMethod> {
  return {
    async table_function_cardinality({ bind_call }, call) {
      const site = BindRequest.decode(bind_call);
      const bound = await bindCall(await runtime.registry(site), site, 'TABLE', call, 'plan');
      const rows = Math.round(Number(await atBind<unknown>(bound, call, 'cardinality', bound.spec.cardinality)));
      const estimate = Number.isSafeInteger(rows) ? Math.max(0, rows) : null;
      // DuckDB would trust a maximum, and leave out the overflow check of a sum.
      return { estimate, max: null };
    },

    table_function_plan: async (request, call) => (await import('./split-plan.js')).planSplits(runtime, request, call),

    table_function_statistics: async ({ bind_opaque_data: planned }) =>
      planned?.length ? Planned.decode(planned).of_function : null,

    async catalog_table_column_statistics_get(request, call) {
      const schema = (await runtime.registry(request)).schema(request.schema_path[0]);
      const tables = await schema.currentTables(request, call);
      const table = tables.get(request.name.toLowerCase());
      if (!table?.hasStatistics) return null;
      return (await loadStatistics()).sendTableStatistics(table, request, call, runtime);
    },

    async table_function_dynamic_to_string({ global_execution_id }) {
      const execution = joinExecution(runtime.store, global_execution_id);
      try {
        const counts = await execution.readCounts();
        await execution.end();
        return { keys: [...counts.keys()], values: [...counts.values()].map(String) };
      } catch (error) {
        // An execution that counted nothing was never stored.
        if (isWorkerError(error, 'store_failed')) return {};
        throw error;
      }
    },
  };
}
