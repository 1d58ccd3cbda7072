import { readFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { Command } from 'commander';
import { errorMessage } from '../error-message.js';
import { examples, parseCount } from '../options.js';
import { describeEntries } from '../recording/describe.js';
import { type RecordedFrame, readEntries, SENT } from '../recording/file.js';

export function inspectCommand(): Command {
  return new Command('inspect')
    .summary('decode what --record saved')
    .description('Decodes a file that --record saved, or bare Arrow IPC streams. > marks DuckDB, and < the worker.')
    .argument('<file>')
    .option('--rows <count>', 'how many rows of each batch to show', parseCount, 3)
    .option('--requests', "write DuckDB's bytes as they are, to replay them")
    .addHelpText(
      'after',
      examples(
        'vgi-worker inspect frames/20270101T120000000Z-4242.vgi --rows 10',
        'vgi-worker inspect frames/20270101T120000000Z-4242.vgi --requests | vgi-worker --functions f.ts > replies',
      ),
    )
    .action(async (file: string, { rows, requests }: { rows: number; requests?: boolean }) => {
      const entries = entriesOf(file, await readFile(file));
      await pipeline(requests ? requestBytes(entries) : describeEntries(entries, rows), process.stdout, { end: false });
    });
}

function* entriesOf(file: string, bytes: Buffer): Generator<RecordedFrame> {
  try {
    yield* readEntries(bytes);
  } catch (error) {
    throw new Error(`Cannot read ${file}: ${errorMessage(error)}`);
  }
}

function* requestBytes(entries: Iterable<RecordedFrame>): Generator<Buffer> {
  for (const { direction, frame } of entries) if (direction !== SENT) yield frame.bytes;
}
