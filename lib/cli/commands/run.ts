import { Command } from 'commander';
import { isPipelineFile } from '../../loader/code-source.js';
import { examples, formatOption, functionsOption } from '../options.js';
import type { RunOptions } from '../run-pipeline.js';

function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function runCommand(): Command {
  return new Command('run')
    .summary('run a YAML pipeline')
    .description('Runs a YAML pipeline in an embedded DuckDB, and prints or saves its result.')
    .usage('[options] <pipeline>')
    .argument('[pipeline]', 'a .yaml or .yml file')
    .option('--input <[node=]file>', "replace a source's file, or give one to a pipeline with no source", collect)
    .option('--param <name=value>', 'set a parameter', collect)
    .addOption(functionsOption().default([], 'none'))
    .addOption(formatOption())
    .option('--output <file>', 'write a .csv, .json, .parquet or .xlsx file in place of printing')
    .option('--explain', 'print the SQL in place of running it')
    .addHelpText(
      'after',
      examples(
        'vgi-worker run report.yaml',
        'vgi-worker run monthly.yaml --param status=open --input sales=march.csv --output march.xlsx',
        'vgi-worker run by-region.yaml --input sales.csv --output by-region.parquet',
        'vgi-worker run latency.yaml --functions percentile.ts --format json',
      ),
    )
    .action(async (argument: string | undefined, options: RunOptions, command: Command) => {
      const functions = [...options.functions];
      // `--functions` takes every word after it, so a pipeline that follows the files arrives as the last of them.
      const path = argument ?? (isPipelineFile(functions.at(-1) ?? '') ? functions.pop() : undefined);
      if (path === undefined) throw new Error('Name the pipeline to run, as in: vgi-worker run report.yaml');
      const format = command.getOptionValueSource('format') === 'default' ? undefined : options.format;
      const { runPipeline } = await import('../run-pipeline.js');
      await runPipeline(path, { ...options, functions, format });
    });
}
