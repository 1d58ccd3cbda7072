import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { Command, InvalidArgumentError, Option } from 'commander';
import { packageAt } from '../../loader/packages.js';
import { examples, type FormatName, formatOption, functionsOption } from '../options.js';

interface SqlOptions {
  readonly functions?: readonly string[];
  readonly format: FormatName;
  readonly file?: string;
  readonly database?: string;
  readonly shared?: boolean;
  readonly profile?: boolean;
  readonly inspectBrk?: boolean;
  readonly inspectPort?: number;
}

const NODE_DEBUG_PORT = 9229;

export function sqlCommand(): Command {
  return new Command('sql')
    .summary('run SQL in an embedded DuckDB, with the functions attached')
    .description('Runs SQL in an embedded DuckDB, where the functions can be called unqualified.')
    .argument('[sql]', 'statements to run; without them, reads stdin or shows a prompt')
    .addOption(functionsOption())
    .addOption(formatOption())
    .option('--file <file>', 'read the statements from a file')
    .option('--database <file>', 'open this DuckDB database in place of one in memory')
    .addOption(
      new Option('--shared', 'run the functions in one process that stays warm between commands').conflicts([
        'profile',
        'inspectBrk',
      ]),
    )
    .addOption(new Option('--profile', "show each function's calls, rows and time, on stderr").conflicts('inspectBrk'))
    .option('--inspect-brk', 'wait for a debugger before loading the functions')
    .addOption(
      new Option('--inspect-port <port>', `the port for the debugger (default: ${NODE_DEBUG_PORT})`)
        .argParser(parsePort)
        .implies({ inspectBrk: true }),
    )
    .addHelpText(
      'after',
      examples(
        `vgi-worker sql --functions functions.ts "SELECT shout(region) FROM 'sales.csv'"`,
        'vgi-worker sql --functions functions.ts --file report.sql --format csv > report.csv',
        'vgi-worker sql --functions functions.ts --database shop.duckdb',
      ),
    )
    .action(
      async (argument: string | undefined, { file, format, database, shared, profile, ...options }: SqlOptions) => {
        const functions = [...(options.functions ?? [])];
        // `--functions` takes every word after it, so SQL that follows the files arrives as the last of them.
        const sql = argument ?? (functions.length > 1 && isSql(functions.at(-1) ?? '') ? functions.pop() : undefined);
        if (sql !== undefined && file !== undefined) throw new Error('Give either SQL or --file, not both');
        const debugPort = options.inspectBrk ? (options.inspectPort ?? NODE_DEBUG_PORT) : undefined;
        if (options.inspectBrk && functions.length === 0) throw new Error('--inspect-brk needs --functions to debug');
        if ((shared || profile) && functions.length === 0) throw new Error('--shared and --profile need --functions');
        const script = sql ?? (await readScript(file));
        const { runSession } = await import('../shell/session.js');
        await runSession(script, { functions, format, database, shared, profile, debugPort });
      },
    );
}

function isSql(word: string): boolean {
  return !/^\S+\.\w+$/.test(word) && !existsSync(word) && !(/^\S+$/.test(word) && packageAt(resolve(word)));
}

function parsePort(word: string): number {
  if (!/^\d+$/.test(word) || Number(word) > 65535) throw new InvalidArgumentError('It must be a port, or 0 for any.');
  return Number(word);
}

async function readScript(file: string | undefined): Promise<string | undefined> {
  if (file !== undefined) return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
  return process.stdin.isTTY ? undefined : text(process.stdin);
}
