// The processes that run authors' code: a worker on stdio, and a process of a server's pool.
import { type Limits, limits } from '../../../protocol/limits.js';
import type { Service } from '../../../protocol/service.js';
import type { Host } from '../../catalog/loaded-code.js';
import { codeSource } from '../../loader/code-source.js';
import { escapeControls, filterOutput, keepSecret, redactOutput } from '../../redaction.js';
import { keepLimitersIn } from '../../state/limiter/shared-values.js';
import { MOVED_PIPES } from '../../transport/descriptors.js';
import type { GatewayOptions } from '../../transport/http/gateway.js';
import { serveStdio } from '../../transport/stdio.js';
import { createWorker, hostFromEnvironment } from '../../worker.js';

/** What the command line says of a worker, on any transport. */
export interface WorkerArguments extends Partial<Limits> {
  readonly functions: readonly string[];
  readonly store?: string;
}

export interface StdioOptions extends WorkerArguments {
  readonly record?: string;
}

/** What a supervisor tells a process of its pool. The pool and the router add the fields of `Owner`. */
export type PoolProcessOptions =
  | ({ readonly role: 'socket' } & WorkerArguments)
  | ({ readonly role: 'http'; readonly copyDirectory?: string } & WorkerArguments &
      Omit<GatewayOptions, 'replica' | 'serial'>)
  | { readonly role: 'auth'; readonly file: string };

/** Never resolves: the transport ends the process. */
export async function serveOnStdio({ record, ...options }: StdioOptions): Promise<never> {
  redactOutput();
  // The embedded engine sets this, and shows our output on its own terminal.
  if (process.env.VGI_WORKER_LOG === 'stderr') filterOutput(escapeControls);
  const recorder = record ? (await import('../recording/recorder.js')).openRecorder(record) : undefined;
  serveStdio(openWorker(options), { ...MOVED_PIPES, recorder });
  return new Promise(() => {});
}

export async function serveInPool(): Promise<void> {
  const { joinPool, takePoolOptions } = await import('../../transport/pool/member.js');
  const options = takePoolOptions() as PoolProcessOptions & GatewayOptions;
  redactOutput();
  keepSecret(process.env.VGI_WORKER_TOKEN?.trim() ?? '');
  switch (options.role) {
    case 'socket': {
      const { Connections } = await import('../../transport/socket/connections.js');
      return joinPool(new Connections(openWorker(options)));
    }
    case 'http': {
      const { Gateway } = await import('../../transport/http/gateway.js');
      return joinPool(new Gateway(openWorker(options, { copyDirectory: options.copyDirectory }), options));
    }
    case 'auth': {
      const { authFileRole } = await import('../../transport/http/auth-file.js');
      const code = codeSource([options.file]);
      return joinPool(authFileRole(options.file, async () => (await code()).modules[0]?.exports.default));
    }
  }
}

export function applyLimits({ maxFrameBytes, maxNestingDepth }: Partial<Limits>): void {
  limits.maxFrameBytes = maxFrameBytes ?? limits.maxFrameBytes;
  limits.maxNestingDepth = maxNestingDepth ?? limits.maxNestingDepth;
}

function openWorker(options: WorkerArguments, server?: Host['server']): Service {
  applyLimits(options);
  keepLimitersIn(options.store);
  return createWorker({
    code: codeSource(options.functions),
    store: options.store,
    host: { ...hostFromEnvironment(), server },
  });
}
