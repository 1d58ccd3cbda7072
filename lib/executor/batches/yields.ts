import { describeValue } from '../../types/values/describe.js';

/** What a generator callback returned, ready to be stepped. */
export type Source =
  | { readonly isAsync: false; readonly iterator: Iterator<unknown> }
  | { readonly isAsync: true; readonly iterator: AsyncIterator<unknown> };

/** `result` is a generator, an array or another iterable, sync or async, with any promise around it already awaited. */
export function sourceOf(result: unknown): Source {
  if (typeof result === 'object' && result !== null) {
    if (Symbol.asyncIterator in result)
      return { isAsync: true, iterator: (result as AsyncIterable<unknown>)[Symbol.asyncIterator]() };
    if (Symbol.iterator in result)
      return { isAsync: false, iterator: (result as Iterable<unknown>)[Symbol.iterator]() };
  }
  throw new TypeError(`expected a generator or an array, but it returned ${describeValue(result)}`);
}

/** Hands every item to `consume`. It gives a promise only if `result` is asynchronous. */
export function drain(result: unknown, consume: (item: unknown) => void): Promise<void> | undefined {
  if (result instanceof Promise) return result.then((settled) => drain(settled, consume));
  // A callback that has nothing to yield may be a plain function.
  if (result === undefined) return undefined;
  const source = sourceOf(result);
  if (source.isAsync) return drainAsync({ [Symbol.asyncIterator]: () => source.iterator }, consume);
  for (const item of { [Symbol.iterator]: () => source.iterator }) consume(item);
  return undefined;
}

async function drainAsync(items: AsyncIterable<unknown>, consume: (item: unknown) => void): Promise<void> {
  for await (const item of items) consume(item);
}
