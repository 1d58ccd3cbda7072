import { mistake, type Place } from '../mistake.js';
import { readSource } from '../sources/read-source.js';
import { findFiles, formatOf, readOptions, SOURCE_SETTINGS, type Source } from '../sources/source.js';
import type { NodeType, Step } from './node-type.js';

const COMMAND_LINE: Place = { mistake: (message) => mistake(`--input: ${message}`) };

/** `file.source`: the rows of a file, or of all the files that a glob matches. */
export const fileSource: NodeType<(typeof SOURCE_SETTINGS)[number], []> = {
  inputs: [],
  output: 'data',
  settings: SOURCE_SETTINGS,
  read(settings, { directory, paths }) {
    const given = paths.get(settings.owner.name);
    const place = settings.required('path');
    const source = { name: place.text(), directory, place, ...readOptions(settings) };
    if (given === undefined) return sourceStep(source);
    return sourceStep({ ...source, name: given, directory: '.', format: formatOf(given) ?? source.format });
  },
};

/** A source with no settings, for the file that the command line gives to a pipeline that has no source. */
export function inputFileStep(name: string): Step {
  return sourceStep({ name, directory: '.', place: COMMAND_LINE, nullText: [], types: [] });
}

function sourceStep(source: Source): Step {
  return {
    files: () => findFiles(source).map(({ path }) => path),
    compile: (_, query, fields) => readSource(source, fields, query),
  };
}
