import type { Frame } from '../../protocol/ipc/frame.js';
import { entryName, openCache } from '../cache.js';
import { hash } from '../hash.js';

/** Far longer than DuckDB takes to end one process and start the next. */
const RETRY_WINDOW_MS = 20_000;

/**
 * Notes that a bind was refused, and says whether the same one had been refused just before it arrived. The note is a
 * file, because DuckDB ends the process that refused. Where it cannot be kept, every refusal counts as a second one.
 */
export function isRefusedAgain(request: readonly Frame[], arrivedAt: number): boolean {
  const cache = openCache();
  const name = entryName(['refused', ...request.map(({ bytes }) => hash(bytes))]);
  const refusedAt = Number(cache.read(name)?.toString());
  cache.write(name, Buffer.from(String(Date.now())));
  return arrivedAt - refusedAt < RETRY_WINDOW_MS || !cache.read(name);
}
