import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { makeNamedPipe } from './named-pipe.js';

let relay: string | undefined;

/**
 * A path whose writers appear on this process's stderr. A worker cannot simply inherit that: Node marks it
 * close-on-exec. The copying is a child's job, so that it goes on while our thread waits for DuckDB, and cleans up
 * however we end.
 */
export function stderrRelay(): string {
  if (relay) return relay;
  const pipe = makeNamedPipe();
  // Never closed, so that the pipe outlasts each worker and ends with this process.
  openSync(pipe, 'r+');
  const reader = openSync(pipe, 'r');
  const script = `trap '' INT TERM HUP; cat 2>/dev/null || cat >/dev/null; rm -r "$0"`;
  spawn('/bin/sh', ['-c', script, dirname(pipe)], { stdio: [reader, process.stderr.fd ?? 2, 'ignore'] }).unref();
  closeSync(reader);
  relay = pipe;
  return pipe;
}
