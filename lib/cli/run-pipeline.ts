import { connect } from '../duckdb/connect.js';
import { openEngine } from '../duckdb/engine.js';
import { aggregatesIn, hiddenNames } from '../pipeline/author-functions.js';
import { compileQuery } from '../pipeline/compile.js';
import { readPipeline } from '../pipeline/definition/pipeline.js';
import { execute } from '../pipeline/execute.js';
import { inputFileStep } from '../pipeline/nodes/file-source.js';
import { cancellable } from './interrupt.js';
import { loadHere } from './load-here.js';
import type { FormatName } from './options.js';
import { checkOutputFile, saveResult } from './output/output-file.js';
import { printQuery } from './output/print.js';
import { withProgress } from './progress.js';

export interface RunOptions {
  readonly functions: readonly string[];
  readonly format?: FormatName;
  readonly input?: string;
  readonly output?: string;
  readonly explain?: boolean;
}

export async function runPipeline(
  path: string,
  { functions, format, input, output, explain }: RunOptions,
): Promise<void> {
  const { registry } = await loadHere(functions);
  const aggregates = aggregatesIn(registry);
  const hidden = hiddenNames(registry);
  const pipeline = readPipeline(path, aggregates);
  if (pipeline.hasSource && input !== undefined)
    throw new Error(`${path} has a source of its own, so it takes no --input`);
  if (!pipeline.hasSource && input === undefined)
    throw new Error(`${path} has no source. Give it one with --input FILE`);
  if (explain && output !== undefined) throw new Error('Give either --explain or --output, not both');
  const steps = input === undefined ? pipeline.steps : [inputFileStep(input), ...pipeline.steps];
  const file =
    output === undefined
      ? undefined
      : checkOutputFile(output, format, [path, ...steps.flatMap((step) => step.path ?? [])]);

  const connection = await (aggregates.size > 0 && !explain ? connect({ functions }) : openEngine());
  try {
    await cancellable(connection, process, async (signal) => {
      if (explain) {
        process.stdout.write(`${await compileQuery(steps, { connection, survey: 'whole', hidden })};\n`);
        return;
      }
      const printed = file?.format !== 'parquet';
      const result = await withProgress(connection, () => execute(steps, { connection, printed, hidden, signal }));
      if (file) await saveResult(connection, result, file);
      else await printQuery(connection, result, { format: format ?? 'table', output: process.stdout });
    });
  } finally {
    connection.closeSync();
  }
}
