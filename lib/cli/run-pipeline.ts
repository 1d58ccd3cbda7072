import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from '../duckdb/connect.js';
import { openEngine } from '../duckdb/engine.js';
import { compile, execute } from '../pipeline/compile.js';
import { filesOf, readPipeline } from '../pipeline/definition/pipeline.js';
import { cancellable } from './interrupt.js';
import { loadHere } from './load-here.js';
import type { FormatName } from './options.js';
import { checkOutputFile, saveResult } from './output/output-file.js';
import { printQuery } from './output/print.js';
import { withProgress } from './progress.js';

export interface RunOptions {
  readonly functions: readonly string[];
  readonly format?: FormatName;
  readonly input?: readonly string[];
  readonly param?: readonly string[];
  readonly output?: string;
  readonly explain?: boolean;
}

export async function runPipeline(path: string, options: RunOptions): Promise<void> {
  const { functions, format, output, explain } = options;
  const { catalogs } = await loadHere(functions);
  const pipeline = readPipeline(path, {
    registry: catalogs.main,
    inputs: options.input,
    params: new Map(options.param?.map(splitParam)),
  });
  if (!pipeline.hasSource) throw new Error(`${path} has no source. Give it one with --input FILE`);
  if (explain && output !== undefined) throw new Error('Give either --explain or --output, not both');
  const file = output === undefined ? undefined : checkOutputFile(output, format, [path, ...filesOf(pipeline)]);

  const connection = await (pipeline.mayCallFunctions ? connect({ functions }) : openEngine());
  const copyFolder = mkdtempSync(join(tmpdir(), 'vgi-worker-'));
  try {
    // A report must not depend on the machine that makes it.
    await connection.run("SET TimeZone = 'UTC'");
    await cancellable(connection, process, async (signal) => {
      const isPrinted = file?.format !== 'parquet' && file?.format !== 'xlsx';
      const { sql, notices } = await withProgress(connection, () =>
        explain
          ? compile(pipeline, { connection, signal })
          : execute(pipeline, { connection, signal, isPrinted, copyFolder }),
      );
      for (const notice of notices) console.error(notice);
      if (explain) process.stdout.write(`${sql};\n`);
      else if (file) await saveResult(connection, sql, file);
      else await printQuery(connection, sql, { format: format ?? 'table', output: process.stdout });
    });
  } finally {
    connection.closeSync();
    rmSync(copyFolder, { recursive: true, force: true });
  }
}

function splitParam(text: string): [string, string] {
  const at = text.indexOf('=');
  if (at < 1) throw new Error(`Write --param as NAME=VALUE, not ${text}`);
  return [text.slice(0, at), text.slice(at + 1)];
}
