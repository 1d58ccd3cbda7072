import { serveInPool, serveOnStdio } from './serving/worker.js';

/** Runs the command line. The launcher puts `--moved-stdio` first when it has moved the protocol's pipes. */
export async function main(argv: readonly string[]): Promise<void> {
  if (argv[0] === '--pool-process') return serveInPool();
  const hasMovedStdio = argv[0] === '--moved-stdio';
  const args = argv.slice(hasMovedStdio ? 1 : 0);
  const files = args.filter((arg) => arg !== '--functions');
  // DuckDB starts this form on most queries, so it does without the argument parser's start-up.
  if (hasMovedStdio && args[0] === '--functions' && files.length > 0 && !files.some((file) => file.startsWith('-'))) {
    return serveOnStdio({ functions: files, store: process.env.VGI_WORKER_STORE });
  }
  const { runProgram } = await import('./program.js');
  await runProgram(args, hasMovedStdio);
}
