import type { Call } from '../../../protocol/call.js';
import type { InitRequest } from '../../../protocol/messages/functions.js';
import type { Read } from '../../../protocol/record.js';
import type { Stream } from '../../../protocol/service.js';
import { attributed } from '../../errors.js';
import type { ExecutionContext, OutputContext } from '../../functions/context.js';
import type { AnyBindContext } from '../../functions/definition.js';
import { NO_PUSHDOWN } from '../../functions/pushdown.js';
import { requireColumns } from '../../functions/relation.js';
import type { StoreSource } from '../../state/store.js';
import type { Columns, NamedType } from '../../types/sql-type.js';
import { storingBatches } from '../batches/batch-storage.js';
import type { InputTable } from '../batches/input-batch.js';
import type { OutputTable } from '../batches/output-table.js';
import { atBind, type BoundAs } from '../binding/bind.js';
import { createContext } from '../binding/context.js';
import type { Execution } from '../execution/execution.js';
import type { Producer } from './producer.js';

export type RelationShape = 'table' | 'tableInOut' | 'buffering';

/** Everything that a shape needs to open a stream of rows. */
export interface RelationInit<TShape extends RelationShape = RelationShape> {
  readonly bound: BoundAs<TShape>;
  /** The columns that the call returns, before any projection. */
  readonly columns: readonly NamedType[];
  readonly request: Read<typeof InitRequest>;
  readonly call: Call;
  readonly store: StoreSource;
}

/** The key of a batch's metadata by which DuckDB puts the batches of several streams in order. */
export const BATCH_INDEX = 'vgi_batch_index';

/** The same call, asked for these columns too. They follow those that the query reads. */
export function alsoProducing<TShape extends RelationShape>(
  init: RelationInit<TShape>,
  positions: readonly number[],
): RelationInit<TShape> {
  const { projection_ids: wanted } = init.request;
  const produced = wanted && [...wanted, ...positions.filter((position) => !wanted.includes(position))];
  return { ...init, request: { ...init.request, projection_ids: produced } };
}

/** The position of the row id, if this scan reads it and may be one of two that are checked against each other. */
export function checkedRowId(
  { scanned }: BoundAs,
  { projection_ids: wanted }: RelationInit['request'],
): number | undefined {
  if (scanned?.spec.lateMaterialization !== true) return undefined;
  const position = scanned.columns.findIndex(([name]) => name === scanned.spec.rowId);
  return !wanted || wanted.includes(position) ? position : undefined;
}

/** The columns that a table, table-in-out or buffering function returns. */
export async function resultColumns(bound: BoundAs<RelationShape>, call: Call): Promise<readonly NamedType[]> {
  const { name, spec, table = [] } = bound;
  if (!spec.columns) return table;
  const columns = await atBind<unknown>(bound, call, 'columns', spec.columns);
  const entries = await attributed(name, () => Object.entries(requireColumns(columns)));
  return keepInputOrder(entries, table);
}

/** An object lists names such as `2024` first, which would move them when the input's columns are spread into one. */
function keepInputOrder(columns: readonly NamedType[], input: readonly NamedType[]): readonly NamedType[] {
  const positions = new Map(input.map(([name], position) => [name, position]));
  if (!columns.some(([name]) => /^\d+$/.test(name) && positions.has(name))) return columns;
  const rank = ([name]: NamedType): number => positions.get(name) ?? input.length;
  return columns.toSorted((a, b) => rank(a) - rank(b));
}

export interface RelationParts {
  readonly bound: BoundAs<RelationShape>;
  readonly call: Call;
  readonly output: OutputTable;
  readonly execution: Execution;
  readonly input?: InputTable;
}

/** The `ctx` of a table, table-in-out or buffering callback. */
export function relationContext<Extra extends object>(
  { bound, call, output, execution, input }: RelationParts,
  extra?: Extra,
): AnyBindContext & OutputContext<Columns> & ExecutionContext & Extra {
  const shared = execution.context;
  const storage = input ? storingBatches(shared.storage, input) : shared.storage;
  return createContext(bound, call, {
    ...output.context,
    ...(bound.pushdown ?? NO_PUSHDOWN),
    ...shared,
    storage,
    ...(extra as Extra),
  });
}

interface ProducerStreamParts extends Pick<RelationParts, 'output' | 'execution'> {
  /** How many streams DuckDB may open for this execution. */
  readonly streamCount?: number;
  /** Runs after the producer has been closed. */
  end(): Promise<void>;
}

export function producerStream(
  producer: Pick<Producer, 'next' | 'close'>,
  { output, execution, streamCount = 1, end }: ProducerStreamParts,
): Stream {
  return {
    header: { execution_id: execution.id, max_workers: streamCount },
    schema: output.schema,
    mode: 'producer',
    async answer() {
      const batch = await producer.next();
      await execution.flush();
      return batch;
    },
    close: () => producer.close().finally(end),
  };
}
