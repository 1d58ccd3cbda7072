import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { Command } from 'commander';
import { isWorkerError } from '../../protocol/errors.js';
import { DEFAULT_NAME } from '../catalog/registry.js';
import { attachStatement } from '../duckdb/attach.js';
import { shellLocation, workerCommand } from '../duckdb/location.js';
import { hasCode } from '../system.js';
import { attachSqlCommand } from './commands/attach-sql.js';
import { bundleCommand } from './commands/bundle.js';
import { initCommand } from './commands/init.js';
import { inspectCommand } from './commands/inspect.js';
import { listCommand } from './commands/list.js';
import { memoCommand } from './commands/memo.js';
import { runCommand } from './commands/run.js';
import { serveCommand } from './commands/serve.js';
import { sqlCommand } from './commands/sql.js';
import { errorMessage } from './error-message.js';
import { loadHere } from './load-here.js';
import { examples, functionsOption, limitOptions, parseCount, parseSeconds, storeOption } from './options.js';
import { serveOnSocket } from './serving/supervisor.js';
import { type StdioOptions, serveOnStdio } from './serving/worker.js';

const COMMANDS = [
  initCommand,
  sqlCommand,
  runCommand,
  listCommand,
  attachSqlCommand,
  bundleCommand,
  memoCommand,
  inspectCommand,
  serveCommand,
];

interface ProgramOptions extends Partial<StdioOptions> {
  readonly unix?: string;
  readonly idleTimeout: number;
  readonly workers?: number;
}

/** What a shell reports for a command that SIGINT ended. */
const EXIT_CANCELLED = 130;

/**
 * Parses the arguments, runs their command, and exits when it settles. A failure becomes one message on stderr and a
 * non-zero status.
 */
export async function runProgram(args: readonly string[], hasMovedStdio: boolean): Promise<void> {
  const { version } = createRequire(import.meta.url)('vgi-worker/package.json');
  const program = new Command('vgi-worker')
    .description('Runs TypeScript inside DuckDB queries. With no command, serves DuckDB on stdin and stdout.')
    .version(version)
    .enablePositionalOptions()
    .helpCommand(true)
    .addOption(functionsOption())
    .option('--record <directory>', "save each process's requests and replies, for `inspect`")
    .addOption(storeOption())
    .option('--unix <path>', "serve on a Unix socket. DuckDB passes this for a LOCATION of 'launch:…'")
    .option('--idle-timeout <seconds>', 'with --unix, exit after this long unused (0: never)', parseSeconds, 300)
    .option('--workers <count>', 'with --unix, how many processes run the functions (default: 1)', parseCount)
    .addHelpText(
      'after',
      examples(
        `vgi-worker sql --functions functions.ts "SELECT shout('hello')"`,
        'vgi-worker list --functions functions.ts',
        'vgi-worker --functions functions.ts    # prints the ATTACH line for your own DuckDB',
      ),
    )
    .allowExcessArguments()
    .action(async ({ functions, unix, idleTimeout, ...options }: ProgramOptions) => {
      if (program.args[0]) throw new Error(`There is no command '${program.args[0]}'. See vgi-worker --help`);
      if (!functions) return program.help({ error: true });
      if (unix && options.record) throw new Error('--record works only on stdin and stdout, not with --unix');
      if (!unix && options.workers) throw new Error("--workers needs a LOCATION of 'launch:…', or vgi-worker serve");
      if (unix) return serveOnSocket({ functions, unix, idleTimeout, ...options });
      if (hasMovedStdio) return serveOnStdio({ functions, ...options });
      const { catalogs } = await loadHere(functions);
      // The same arguments, with the files made absolute.
      printAttachLine(
        catalogs.main.name ?? DEFAULT_NAME,
        args.map((arg) => (functions.includes(arg) ? resolve(arg) : arg)),
      );
    });
  for (const option of limitOptions()) program.addOption(option);
  for (const command of COMMANDS) program.addCommand(command());

  // A failed write is reported to the code that made it.
  process.stdout.on('error', () => {});
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    report(error);
  }
  // An author's timer or open socket would otherwise keep the process alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

function report(error: unknown): void {
  // The reader has seen enough, as `head` does.
  if (hasCode(error, 'EPIPE')) return;
  console.error(errorMessage(error));
  process.exitCode = isWorkerError(error, 'cancelled') ? EXIT_CANCELLED : 1;
}

function printAttachLine(name: string, args: readonly string[]): void {
  const location = shellLocation([...workerCommand([]), ...args]);
  console.error('DuckDB starts this worker itself. In a DuckDB that has loaded the vgi extension, run:\n');
  process.stdout.write(`${attachStatement({ name, location })};\n`);
}
