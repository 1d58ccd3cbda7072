import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { Command } from 'commander';
import { examples, type FormatName, formatOption, functionsOption } from '../options.js';

interface SqlOptions {
  readonly functions?: readonly string[];
  readonly format: FormatName;
  readonly file?: string;
  readonly database?: string;
}

export function sqlCommand(): Command {
  return new Command('sql')
    .summary('run SQL in an embedded DuckDB, with the functions attached')
    .description('Runs SQL in an embedded DuckDB, where the functions can be called unqualified.')
    .argument('[sql]', 'statements to run; without them, reads stdin or shows a prompt')
    .addOption(functionsOption())
    .addOption(formatOption())
    .option('--file <file>', 'read the statements from a file')
    .option('--database <file>', 'open this DuckDB database in place of one in memory')
    .addHelpText(
      'after',
      examples(
        `vgi-worker sql --functions functions.ts "SELECT shout(region) FROM 'sales.csv'"`,
        'vgi-worker sql --functions functions.ts --file report.sql --format csv > report.csv',
        'vgi-worker sql --functions functions.ts --database shop.duckdb',
      ),
    )
    .action(async (argument: string | undefined, { file, format, database, ...options }: SqlOptions) => {
      const functions = [...(options.functions ?? [])];
      // `--functions` takes every word after it, so SQL that follows the files arrives as the last of them.
      const sql = argument ?? (functions.length > 1 && isSql(functions.at(-1) ?? '') ? functions.pop() : undefined);
      if (sql !== undefined && file !== undefined) throw new Error('Give either SQL or --file, not both');
      const script = sql ?? (await readScript(file));
      const { runSession } = await import('../shell/session.js');
      await runSession(script, { functions, format, database });
    });
}

function isSql(word: string): boolean {
  return !/^\S+\.\w+$/.test(word) && !existsSync(word);
}

async function readScript(file: string | undefined): Promise<string | undefined> {
  if (file !== undefined) return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
  return process.stdin.isTTY ? undefined : text(process.stdin);
}
