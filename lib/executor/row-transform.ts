import type { Stream } from '../../protocol/service.js';
import { attribute, attributed } from '../errors.js';
import { isRemote } from '../functions/remote.js';
import { argumentReader, describeRow, rowCaller, type Vectors } from './batches/arguments.js';
import { OutputBuffer } from './batches/output-buffer.js';
import { OutputTable } from './batches/output-table.js';
import { drain } from './batches/yields.js';
import { type Execution, executionOf } from './execution/execution.js';
import { type RelationInit, relationContext } from './relation/relation.js';

/** Gives all that the rows of a batch yield. It calls `onRow` whenever the buffer has gained the output of a row. */
export type TransformBatch = (
  vectors: Vectors,
  rowCount: number,
  onRow: (row: number, buffer: OutputBuffer) => void,
) => Promise<OutputBuffer>;

/** A table-in-out whose input is its arguments. Every answer says which input row each of its rows came from. */
export async function rowTransformStream(init: RelationInit<'tableInOut'>): Promise<Stream> {
  const { bound, columns, request, call, store } = init;
  const execution = executionOf(store, request.execution_id, false);
  const output = new OutputTable(bound, columns, request.projection_ids);
  const transformBatch = isRemote(bound.spec)
    ? (await import('./remote/transform.js')).remoteTransform(init, execution)
    : rowByRow(init, execution, output);
  let readArguments: ReturnType<typeof argumentReader> | undefined;

  return {
    header: { execution_id: execution.id, max_workers: 1 },
    schema: output.schema,
    mode: 'exchange',
    answer: (input) =>
      attributed(`${bound.name} (transform)`, async () => {
        readArguments ??= argumentReader(bound, input.schema.fields, 'implicit');
        const parents: number[] = [];
        const buffer = await transformBatch(readArguments(input.columns), input.rowCount, (row, { rowCount }) => {
          while (parents.length < rowCount) parents.push(row);
        });
        call.throwIfAborted();
        await execution.flush();
        const provenance = Buffer.from(Int32Array.from(parents).buffer).toString('base64');
        return buffer.take(new Map([['vgi_rpc.parent_row#b64', provenance]]));
      }),
    close: () => execution.end(),
  };
}

function rowByRow(
  { bound, call }: RelationInit<'tableInOut'>,
  execution: Execution,
  output: OutputTable,
): TransformBatch {
  const ctx = relationContext({ bound, call, output, execution });
  const transform = rowCaller(bound, 'transform');
  return async (vectors, rowCount, onRow) => {
    const buffer = new OutputBuffer(output);
    const add = (item: unknown): unknown => buffer.add(item);
    for (let row = 0; row < rowCount && !call.isAborted; row++) {
      try {
        const pending = drain(transform(vectors, row, ctx), add);
        if (pending) await pending;
      } catch (error) {
        throw attribute(error, `${bound.name} (transform)`, describeRow(bound, vectors, row));
      }
      onRow(row, buffer);
    }
    return buffer;
  };
}
