import { encodeSchema } from '../../protocol/ipc/schema.js';
import { BindRequest } from '../../protocol/messages/functions.js';
import type { Handlers } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import type { ScalarSpec } from '../functions/scalar.js';
import type { TableSpec } from '../functions/table.js';
import { relationSchema } from './batches/output-table.js';
import { atBind, type Bound, bindFunction, resultType } from './binding/bind.js';
import { resultColumns } from './relation/relation.js';
import type { WithStatistics } from './relation/statistics.js';
import type { Runtime } from './runtime.js';
import { resultSchema } from './scalar/scalar.js';

type PlanningMethod =
  'bind' | 'table_function_cardinality' | 'table_function_statistics' | 'catalog_table_column_statistics_get';

/** What DuckDB asks while it plans a query: a call's result types, its size and its statistics. */
export function planningHandlers(runtime: Runtime): Handlers<PlanningMethod> {
  return {
    bind: async (request, call) => {
      const bound = await bindFunction(runtime, request, call);
      if (isScalar(bound)) return { output_schema: encodeSchema(resultSchema(await resultType(bound, call))) };
      const relation = bound as Bound<TableSpec & WithStatistics>;
      const { spec, scanned } = relation;
      const columns = await resultColumns(relation, call);
      if (scanned) await attributed(String(scanned), () => scanned.checkScanColumns(columns));
      const planning = (spec.statistics || scanned?.hasStatistics) && (await loadStatistics());
      return {
        output_schema: encodeSchema(relationSchema(columns)),
        opaque_data: planning
          ? await planning.planStatistics(relation, columns, request.attach_opaque_data, call)
          : null,
      };
    },

    table_function_cardinality: async ({ bind_call }, call) => {
      const bound = (await bindFunction(runtime, BindRequest.decode(bind_call), call)) as Bound<TableSpec>;
      const rows = Math.round(Number(await atBind<unknown>(bound, call, 'cardinality', bound.spec.cardinality)));
      const estimate = Number.isSafeInteger(rows) ? Math.max(0, rows) : null;
      // DuckDB would trust a maximum, and leave out the overflow check of a sum.
      return { estimate, max: null };
    },

    table_function_statistics: async ({ bind_opaque_data: planned }) =>
      planned?.length ? (await loadStatistics()).functionStatistics(planned) : null,

    catalog_table_column_statistics_get: async (request, call) => {
      const { tables } = (await runtime.registry()).schema(request.schema_path[0]);
      const table = tables.get(request.name.toLowerCase());
      if (!table?.hasStatistics) return null;
      return (await loadStatistics()).sendTableStatistics(table, request, call, runtime.store);
    },
  };
}

export function isScalar(bound: Bound<unknown>): bound is Bound<ScalarSpec> {
  return bound.definition.shape === 'scalar';
}

export function loadStatistics(): Promise<typeof import('./relation/statistics.js')> {
  return import('./relation/statistics.js');
}
