import type { Schema } from '../../protocol/ipc/arrow.js';
import { decodeSchemaBlob } from '../../protocol/ipc/schema.js';
import { BindRequest } from '../../protocol/messages/functions.js';
import type { Service, Stream } from '../../protocol/service.js';
import type { TableSpec } from '../functions/table.js';
import { fromField } from '../types/arrow.js';
import { relationSchema } from './batches/output-table.js';
import { type Bound, bindFunction, resultType } from './binding/bind.js';
import type { BufferingService } from './buffering/service.js';
import { isScalar, loadStatistics } from './planning.js';
import { type Opening, resultColumns } from './relation/relation.js';
import { rowTransformStream } from './relation/row-transform.js';
import { tableStream } from './relation/table.js';
import { TableInOutExecutor } from './relation/table-in-out.js';
import type { Runtime } from './runtime.js';
import { resultSchema, scalarStream } from './scalar/scalar.js';

/** Answers `init`: binds the call again, and opens the stream of its shape. */
export function streamOpener(runtime: Runtime, buffering: BufferingService): Service['init'] {
  const tableInOut = new TableInOutExecutor();

  async function openRelation(opening: Opening<never>): Promise<Stream> {
    const { bound } = opening;
    if (bound.definition.shape === 'table') return tableStream(opening);
    if (bound.definition.shape === 'buffering') return buffering.open(opening);
    return bound.table ? tableInOut.open(opening) : rowTransformStream(opening);
  }

  return async (request, call) => {
    const site = BindRequest.decode(request.bind_call);
    const bound = await bindFunction(runtime, site, call);
    if (isScalar(bound)) {
      const returns = await resultType(bound, call);
      checkUnchanged(bound, resultSchema(returns), request.output_schema);
      return scalarStream(bound, returns, call);
    }
    const columns = await resultColumns(bound as Bound<TableSpec>, call);
    checkUnchanged(bound, relationSchema(columns), request.output_schema);
    const opening = { bound: bound as Bound<never>, columns, request, call, store: runtime.store };
    const { bind_opaque_data: planned, pushdown_filters: filters } = request;
    const checks = planned?.length
      ? await (await loadStatistics()).plannedChecks(opening, planned, site.attach_opaque_data)
      : [];
    const { filter_pushdown, sampling_pushdown } = bound.definition.traits;
    if (checks.length === 0 && !filters && !filter_pushdown && !sampling_pushdown) return openRelation(opening);
    const { screenedStream } = await import('./relation/screening.js');
    return screenedStream(opening, checks, openRelation);
  };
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
