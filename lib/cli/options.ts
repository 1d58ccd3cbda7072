import { Option } from 'commander';

const FORMAT_NAMES = ['table', 'csv', 'json'] as const;

export type FormatName = (typeof FORMAT_NAMES)[number];

export function formatOption(): Option {
  return new Option('--format <format>', 'how to print rows').choices(FORMAT_NAMES).default('table');
}

export function functionsOption(): Option {
  return new Option('--functions <file...>', 'files of functions (.ts, .js, .mjs, .cjs) or pipelines (.yaml, .yml)');
}

/** The closing section of a command's help. */
export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}
