import { attribute } from '../../errors.js';
import { withoutChecks } from '../../types/arrow.js';
import { readColumns } from '../../types/columns/read.js';
import type { NamedType } from '../../types/sql-type.js';
import { describeRow, rowCaller } from '../batches/arguments.js';
import { OutputBuffer } from '../batches/output-buffer.js';
import { OutputTable } from '../batches/output-table.js';
import { drain } from '../batches/yields.js';
import type { Execution } from '../execution/execution.js';
import { type RelationInit, relationContext } from '../relation/relation.js';
import type { TransformBatch } from '../row-transform.js';
import { RemoteCalls } from './remote-calls.js';

/** The result for a row is all that it yields, as an array for each column. Another query may need any of them. */
export function remoteTransform(
  { bound, columns, request, call }: RelationInit<'tableInOut'>,
  execution: Execution,
): TransformBatch {
  const whole = new OutputTable(bound, columns, null);
  const ctx = relationContext({ bound, call, output: whole, execution });
  const transform = rowCaller(bound, 'transform');
  const calls = new RemoteCalls(
    {
      bound,
      resultType: JSON.stringify(columns.map(([name, type]) => [name, String(type)])),
      rowsPerCall: 1,
      async call(vectors) {
        const buffer = new OutputBuffer(whole);
        await drain(transform(vectors, 0, ctx), (item) => buffer.add(item));
        return [readColumns(whole.schema.fields, buffer.take().columns).map(([, values]) => Array.from(values))];
      },
      check: (result) => result,
      errorAt: (error, vectors, row = 0) =>
        attribute(error, `${bound.name} (transform)`, describeRow(bound, vectors, row)),
    },
    call,
  );
  const checkedColumns = columns.map(([name, type]): NamedType => [name, withoutChecks(type)]);
  const output = new OutputTable({ name: bound.name, spec: {} }, checkedColumns, request.projection_ids);

  return async (vectors, rowCount, onRow) => {
    const buffer = new OutputBuffer(output);
    for (const [row, result] of (await calls.compute(vectors, rowCount)).entries()) {
      if (!Array.isArray(result)) continue;
      buffer.addColumns(Object.fromEntries(columns.map(([name], index) => [name, result[index]])));
      onRow(row, buffer);
    }
    return buffer;
  };
}
