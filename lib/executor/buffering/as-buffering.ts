// A client that reads our listing may run a table-in-out afresh for each chunk of its input, as Polars does. So one that
// must see every row is listed to other clients as a buffering function, and this runs it as one.
import type { Awaitable } from '../../../protocol/call.js';
import { attribute, attributed } from '../../errors.js';
import type { Yields } from '../../functions/batch.js';
import { Definition, type SpecOf } from '../../functions/definition.js';
import { sourceOf } from '../batches/yields.js';
import type { BoundAs } from '../binding/bind.js';

/** The input is spooled. All the callbacks then run in the one source stream, so that `ctx.state` stays in memory. */
export function asBuffering(bound: BoundAs<'tableInOut'>): BoundAs<'buffering'> {
  const { name, spec, definition } = bound;
  const buffered: SpecOf['buffering'] = {
    columns: spec.columns,
    resources: spec.resources,
    async *finalize({ input, ...source }) {
      const ctx = { ...source, isPrimary: true, state: undefined as unknown };
      await attributed(`${name} (onInit)`, () => spec.onInit?.(ctx));
      ctx.state = await attributed(`${name} (initialState)`, () => spec.initialState?.(ctx));
      for await (const batch of input) {
        const batchCtx = Object.assign(ctx, { rowCount: batch.rowCount });
        yield* yieldsOf(`${name} (process)`, () => spec.process?.(batch, batchCtx));
      }
      yield* yieldsOf(`${name} (finalize)`, () => spec.finalize?.(ctx));
    },
  };
  return {
    ...bound,
    shape: 'buffering',
    spec: buffered,
    definition: new Definition('buffering', buffered, definition.parameters, definition.traits),
  };
}

async function* yieldsOf<T>(where: string, callback: () => Yields<T> | Awaitable<void>): AsyncGenerator<T> {
  try {
    const result = (await callback()) ?? [];
    // For its clear refusal of anything that cannot be iterated.
    const { iterator } = sourceOf(result);
    yield* { [Symbol.asyncIterator]: () => iterator as AsyncIterator<T> };
  } catch (error) {
    throw attribute(error, where);
  }
}
