import type { Stream } from '../../protocol/service.js';
import { attribute, attributed } from '../errors.js';
import type { TableInOutSpec } from '../functions/table-in-out.js';
import { argumentReader, describeRow, rowSource, type Vectors } from './batches/arguments.js';
import { compile } from './batches/codegen.js';
import { OutputBuffer } from './batches/output-buffer.js';
import { OutputTable } from './batches/output-table.js';
import { drain } from './batches/yields.js';
import { executionOf } from './execution/execution.js';
import { type RelationInit, relationContext } from './relation/relation.js';

type TransformRow = (spec: TableInOutSpec, vectors: Vectors, row: number, constants: object, ctx: object) => unknown;

/** A table-in-out whose input is its arguments. Every answer says which input row each of its rows came from. */
export function rowTransformStream({ bound, columns, request, call, store }: RelationInit<'tableInOut'>): Stream {
  const execution = executionOf(store, request.execution_id, false);
  const output = new OutputTable(bound, columns, request.projection_ids);
  const ctx = relationContext({ bound, call, output, execution });
  const { setUp, read, isSkipped, args } = rowSource(bound);
  const transform = compile<TransformRow>(
    'spec, vectors, row, constants, ctx',
    `${setUp} ${read} return ${isSkipped} ? undefined : spec.transform(${args}, ctx);`,
  );
  const where = `${bound.name} (transform)`;
  let readArguments: ReturnType<typeof argumentReader> | undefined;

  return {
    header: { execution_id: execution.id, max_workers: 1 },
    schema: output.schema,
    mode: 'exchange',
    answer: (input) =>
      attributed(where, async () => {
        readArguments ??= argumentReader(bound, input.schema.fields, 'implicit');
        const vectors = readArguments(input.columns);
        const buffer = new OutputBuffer(output);
        const add = (item: unknown): unknown => buffer.add(item);
        const parents: number[] = [];
        for (let row = 0; row < input.rowCount && !call.isAborted; row++) {
          try {
            const pending = drain(transform(bound.spec, vectors, row, bound.args, ctx), add);
            if (pending) await pending;
          } catch (error) {
            throw attribute(error, where, describeRow(bound, vectors, row));
          }
          while (parents.length < buffer.rowCount) parents.push(row);
        }
        call.throwIfAborted();
        await execution.flush();
        const provenance = Buffer.from(Int32Array.from(parents).buffer).toString('base64');
        return buffer.take(new Map([['vgi_rpc.parent_row#b64', provenance]]));
      }),
    close: () => execution.end(),
  };
}
