import { closest } from 'fastest-levenshtein';
import { WorkerError } from '../../protocol/errors.js';

/** Something that a mistake can be reported against, such as a line of the YAML file. */
export interface Place {
  mistake(message: string): Error;
}

const LISTED_NAMES = 20;
const EXCERPT_LENGTH = 200;

/** Something wrong with a pipeline or its data. The message is complete, and says where. */
export function mistake(message: string): Error {
  return new WorkerError('bad_pipeline', message);
}

/** Says that `name` is unknown, and gives the nearest valid name and the rest. */
export function unknownName(what: string, name: string, valid: readonly string[]): string {
  const problem = `unknown ${what} ${JSON.stringify(name)}.`;
  const nearest = nearestName(name, valid);
  if (nearest === undefined) return `${problem} There are none here`;
  const suggestion = `${problem} Did you mean ${JSON.stringify(nearest)}?`;
  if (valid.length === 1) return suggestion;
  return `${suggestion} Choose from: ${valid.slice(0, LISTED_NAMES).join(', ')}${valid.length > LISTED_NAMES ? ', …' : ''}`;
}

export function nearestName(name: string, valid: readonly string[]): string | undefined {
  const lowerCase = valid.map((candidate) => candidate.toLowerCase());
  return valid[lowerCase.indexOf(closest(name.toLowerCase(), lowerCase))];
}

/** A file's text for a message: short, on one line, and unable to drive a terminal. */
export function excerpt(text: string): string {
  const start = text.slice(0, EXCERPT_LENGTH).replace(/\p{Cc}+/gu, ' ');
  return text.length > EXCERPT_LENGTH ? `${start}…` : start;
}

/** The cause in an error of DuckDB's, without its kind, its advice, or the SQL that we wrote. */
export function engineCause({ message }: Error): string {
  const cause = message.split(/\n\n|\nPossible|\n\s*Candidate|\n? *Try /)[0] ?? '';
  return cause
    .replace(/^[\w ]+ Error: /, '')
    .replace(/(.{300}).+/g, '$1…')
    .replaceAll('\n', ' ')
    .trim();
}
