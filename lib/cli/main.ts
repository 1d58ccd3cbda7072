import { serveOnStdio } from './stdio.js';

/** Runs the command line. The launcher puts `--moved-stdio` first when it has moved the protocol's pipes. */
export async function main(argv: readonly string[]): Promise<void> {
  const [, flag, ...files] = argv;
  if (flag === '--functions') serveOnStdio({ functions: files.filter((file) => file !== '--functions') });
}
