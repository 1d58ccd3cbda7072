import type { Call } from '../../protocol/call.js';
import type { Schema } from '../../protocol/ipc/arrow.js';
import { decodeSchemaBlob, encodeSchema } from '../../protocol/ipc/schema.js';
import { BindRequest, type FUNCTION_METHODS, type InitRequest } from '../../protocol/messages/functions.js';
import type { Read } from '../../protocol/record.js';
import type { Handlers, Stream } from '../../protocol/service.js';
import type { Registry } from '../catalog/registry.js';
import { attributed } from '../errors.js';
import type { BufferingSpec } from '../functions/buffering.js';
import type { ScalarSpec } from '../functions/scalar.js';
import type { TableSpec } from '../functions/table.js';
import { StoreError, type StoreSource } from '../state/store.js';
import { fromField } from '../types/arrow.js';
import { atBind, type Bound, bindCall, resultType } from './bind.js';
import type { BufferingExecutor } from './buffering.js';
import { Execution } from './execution.js';
import { relationSchema } from './output-table.js';
import { type Opening, resultColumns } from './relation.js';
import { rowTransformStream } from './row-transform.js';
import { resultSchema, scalarStream } from './scalar.js';
import type { WithStatistics } from './statistics.js';
import { tableStream } from './table.js';
import { TableInOutExecutor } from './table-in-out.js';

/** What every executor is given. */
export interface Runtime {
  /** The author's code as it now stands. Each call checks the files for edits, so hot paths hold on to their result. */
  registry(): Promise<Registry>;
  readonly store: StoreSource;
}

const statistics = (): Promise<typeof import('./statistics.js')> => import('./statistics.js');

/** Plans and opens every shape but aggregates, which have calls of their own. */
export class FunctionExecutor {
  private readonly tableInOut = new TableInOutExecutor();
  private loadingBuffering: Promise<BufferingExecutor> | undefined;

  constructor(private readonly runtime: Runtime) {}

  readonly handlers: Handlers<keyof typeof FUNCTION_METHODS | 'catalog_table_column_statistics_get'> = {
    bind: async (request, call) => {
      const bound = await this.bind(request, call);
      if (isScalar(bound)) return { output_schema: encodeSchema(resultSchema(await resultType(bound, call))) };
      const relation = bound as Bound<TableSpec & WithStatistics>;
      const { spec, scanned } = relation;
      const columns = await resultColumns(relation, call);
      if (scanned) await attributed(String(scanned), () => scanned.checkScanColumns(columns));
      const planning = (spec.statistics || scanned?.hasStatistics) && (await statistics());
      return {
        output_schema: encodeSchema(relationSchema(columns)),
        opaque_data: planning
          ? await planning.planStatistics(relation, columns, request.attach_opaque_data, call)
          : null,
      };
    },

    table_function_cardinality: async ({ bind_call }, call) => {
      const bound = (await this.bind(BindRequest.decode(bind_call), call)) as Bound<TableSpec>;
      const rows = Math.round(Number(await atBind(bound, call, 'cardinality', bound.spec.cardinality as never)));
      const estimate = Number.isSafeInteger(rows) ? Math.max(0, rows) : null;
      // DuckDB would trust a maximum, and leave out the overflow check of a sum.
      return { estimate, max: null };
    },

    table_function_statistics: async ({ bind_opaque_data: planned }) =>
      planned?.length ? (await statistics()).functionStatistics(planned) : null,

    catalog_table_column_statistics_get: async (request, call) => {
      const { tables } = (await this.runtime.registry()).schema(request.schema_path[0]);
      const table = tables.get(request.name.toLowerCase());
      if (!table?.hasStatistics) return null;
      return (await statistics()).sendTableStatistics(table, request, call, this.runtime.store);
    },

    table_function_dynamic_to_string: async ({ global_execution_id }) => {
      const execution = new Execution(this.runtime.store, global_execution_id, true);
      try {
        const counts = await execution.readCounts();
        await execution.end('possible');
        return { keys: [...counts.keys()], values: [...counts.values()].map(String) };
      } catch (error) {
        // An execution that counted nothing was never stored.
        if (error instanceof StoreError) return {};
        throw error;
      }
    },

    table_buffering_process: async (request, call) => ({
      state_id: await (await this.buffering()).process(request, call),
    }),

    table_buffering_combine: async (request, call) => ({
      finalize_state_ids: await (await this.buffering()).combine(request, call),
    }),

    table_buffering_destructor: async ({ execution_id }) => {
      await new Execution(this.runtime.store, execution_id, true).end('none');
      return {};
    },
  };

  async init(request: Read<typeof InitRequest>, call: Call): Promise<Stream> {
    const site = BindRequest.decode(request.bind_call);
    const bound = await this.bind(site, call);
    if (isScalar(bound)) {
      const returns = await resultType(bound, call);
      checkUnchanged(bound, resultSchema(returns), request.output_schema);
      return scalarStream(bound, returns, call);
    }
    const columns = await resultColumns(bound as Bound<TableSpec>, call);
    checkUnchanged(bound, relationSchema(columns), request.output_schema);
    const opening = { bound: bound as Bound<never>, columns, request, call, store: this.runtime.store };
    const { bind_opaque_data: planned, pushdown_filters: filters } = request;
    const checks = planned?.length
      ? await (await statistics()).plannedChecks(opening, planned, site.attach_opaque_data)
      : [];
    const { filter_pushdown, sampling_pushdown } = bound.definition.traits;
    if (checks.length === 0 && !filters && !filter_pushdown && !sampling_pushdown) return this.openRelation(opening);
    const { screenedStream } = await import('./screening.js');
    return screenedStream(opening, checks, (screened) => this.openRelation(screened));
  }

  private async openRelation(opening: Opening<never>): Promise<Stream> {
    const { bound } = opening;
    if (bound.definition.shape === 'table') return tableStream(opening);
    if (bound.definition.shape === 'buffering') return (await this.buffering()).open(opening);
    return bound.table ? this.tableInOut.open(opening) : rowTransformStream(opening);
  }

  /** Loaded on first use, because it needs `node:crypto`. */
  private buffering(): Promise<BufferingExecutor> {
    this.loadingBuffering ??= import('./buffering.js').then(
      ({ BufferingExecutor }) =>
        new BufferingExecutor(this.runtime.store, async (bindCall, call) => {
          const bound = (await this.bind(BindRequest.decode(bindCall), call)) as Bound<BufferingSpec>;
          return { bound, columns: await resultColumns(bound, call) };
        }),
    );
    return this.loadingBuffering;
  }

  private async bind(request: Read<typeof BindRequest>, call: Call): Promise<Bound> {
    return bindCall(
      await this.runtime.registry(),
      request,
      request.function_type === 'SCALAR' ? 'SCALAR' : 'TABLE',
      call,
    );
  }
}

function isScalar(bound: Bound<unknown>): bound is Bound<ScalarSpec> {
  return bound.definition.shape === 'scalar';
}

/** DuckDB reads our bytes as the types that it planned with, so a plan made with other types must not run. */
function checkUnchanged(bound: Bound<unknown>, current: Schema, plannedBlob: Uint8Array): void {
  const spell = ({ fields }: Schema): string =>
    fields.map((field) => `${isScalar(bound) ? '' : `${field.name} `}${fromField(field)}`).join(', ');
  const planned = spell(decodeSchemaBlob(plannedBlob));
  if (planned === spell(current)) return;
  throw new Error(
    `${bound.name} returned (${planned}) when the query was planned, but now returns (${spell(current)}): plan it again`,
  );
}
