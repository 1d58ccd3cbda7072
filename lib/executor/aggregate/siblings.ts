// When a SELECT has several streaming calls, the extension sorts for the first alone, and does not say how the others
// wanted their rows. It opens them back to back, which is how they are recognised here.
import { isDeepStrictEqual } from 'node:util';
import { streamingRefusal } from './key-order.js';
import type { Chunk } from './running.js';

/** The streaming sessions of one SELECT, as far as this process has seen them. */
export class Siblings {
  private readonly firstChunks: { readonly name: string; readonly chunk: Chunk }[] = [];

  checkFirstChunk(name: string, chunk: Chunk): void {
    for (const earlier of this.firstChunks) {
      const keysOf = ({ partitionKeys, orderKeys }: Chunk): unknown => [partitionKeys, orderKeys];
      if (!isDeepStrictEqual(keysOf(earlier.chunk), keysOf(chunk))) throw differentWindows();
      // DuckDB computes equal expressions once, so two that look alike differ in what was not sent.
      if (earlier.name === name && isDeepStrictEqual(earlier.chunk.vectors, chunk.vectors)) throw differentWindows();
    }
    this.firstChunks.push({ name, chunk });
  }
}

function differentWindows(): Error {
  return streamingRefusal('its SELECT has streaming calls over different windows, and DuckDB sorts for only the first');
}
