import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { Mistake, nearestName, type Place } from '../mistake.js';
import { readCsv } from '../sources/csv.js';
import { readJson } from '../sources/json.js';
import { readParquet } from '../sources/parquet.js';
import { formatOf, readOptions, SOURCE_SETTINGS, type SourceFile } from '../sources/source-file.js';
import type { NodeType, Step } from './node-type.js';

const READERS = { csv: readCsv, tsv: readCsv, json: readJson, ndjson: readJson, parquet: readParquet };

/** `file.source`: the rows of one file. */
export const fileSource: NodeType<(typeof SOURCE_SETTINGS)[number]> = {
  output: 'data',
  settings: SOURCE_SETTINGS,
  read(settings, { directory }) {
    const place = settings.required('path');
    const name = place.text();
    return sourceStep({ name, path: resolve(directory, name), place, ...readOptions(settings, name, place) });
  },
};

/** A source for a file that the command line names. */
export function inputFileStep(name: string): Step {
  const place: Place = { mistake: (message) => new Mistake(`--input: ${message}`) };
  return sourceStep({ name, path: resolve(name), place, format: formatOf(name, place), nullText: [], types: [] });
}

function sourceStep(file: SourceFile): Step {
  return {
    fields: [],
    path: file.path,
    async compile(_input, query) {
      checkExists(file);
      try {
        return await READERS[file.format](file, query);
      } catch (error) {
        throw error instanceof Mistake ? error : unreadable(file, error as Error);
      }
    },
  };
}

function checkExists({ name, path, place }: SourceFile): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) return;
  if (stats) throw place.mistake(`${name} is not a regular file`);
  const folder = dirname(path);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw place.mistake(`cannot find ${name}: there is no folder ${folder}`);
  }
  const neighbours = readdirSync(folder).filter((file) => !/^\.|\.ya?ml$/i.test(file));
  const nearest = nearestName(basename(path), neighbours);
  throw place.mistake(`cannot find ${name} in ${folder}${nearest ? `. Did you mean ${JSON.stringify(nearest)}?` : ''}`);
}

/** Keeps the cause from DuckDB's message, and drops its advice, which is about options that a pipeline does not have. */
function unreadable({ name, format, place, encoding }: SourceFile, { message }: Error): Mistake {
  if (/^(csv|tsv)$/.test(format) && /unicode|encod/i.test(message.split('\n\n')[0] ?? '')) {
    return place.mistake(
      `${name} is not ${encoding ?? 'utf-8'} text. Set "encoding" on the file.source, or save it as UTF-8`,
    );
  }
  const cause = message.split(/\n\n|\nPossible|\n? *Try /)[0]?.replace(/^[\w ]+ Error: /, '');
  return place.mistake(
    `cannot read ${name} as ${format}: ${cause
      ?.replace(/(.{300}).+/g, '$1…')
      .replaceAll('\n', ' ')
      .trim()}`,
  );
}
