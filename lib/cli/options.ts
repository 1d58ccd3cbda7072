import { InvalidArgumentError, Option } from 'commander';
import { limits } from '../../protocol/limits.js';

const FORMAT_NAMES = ['table', 'csv', 'json'] as const;

export type FormatName = (typeof FORMAT_NAMES)[number];

export function formatOption(): Option {
  return new Option('--format <format>', 'how to print rows').choices(FORMAT_NAMES).default('table');
}

export function functionsOption(): Option {
  return new Option(
    '--functions <file...>',
    'files of functions (.ts, .js, .mjs, .cjs), npm packages, or pipelines (.yaml, .yml)',
  );
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

/** Node's timers wait no longer. */
const MAX_SECONDS = 2_000_000;

export function parseSeconds(text: string): number {
  const seconds = /^\d/.test(text) ? Number(text) : Number.NaN;
  if (!(seconds <= MAX_SECONDS)) throw new InvalidArgumentError(`It must be a number from 0 to ${MAX_SECONDS}.`);
  return seconds;
}

/** The variable keeps a password out of the process list. */
export function storeOption(): Option {
  return new Option('--store <location>', 'keep state at a redis:// URL or in a directory').env('VGI_WORKER_STORE');
}

/** The options of a serving worker that set its {@link limits}, under the same names. */
export function limitOptions(): Option[] {
  return [
    new Option('--max-frame-bytes <bytes>', 'refuse a larger message').default(limits.maxFrameBytes),
    new Option('--max-nesting-depth <depth>', 'refuse a type nested deeper').default(limits.maxNestingDepth),
  ].map((option) => option.argParser(parseCount));
}

/** The closing section of a command's help. */
export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}
