/** Something wrong with a pipeline or its data. The message is complete, and says where. */
export class Mistake extends Error {
  override readonly name = 'Mistake';
}

/** Something that a mistake can be reported against, such as a line of the YAML file. */
export interface Place {
  mistake(message: string): Mistake;
}

const LISTED_NAMES = 20;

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
  return valid
    .map((candidate) => ({ candidate, edits: editDistance(name.toLowerCase(), candidate.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let line = 0; line < from.length; line++) {
    let left = line + 1;
    const row = [left];
    for (let column = 0; column < to.length; column++) {
      const replace = (above[column] ?? 0) + (from[line] === to[column] ? 0 : 1);
      left = Math.min(replace, left + 1, (above[column + 1] ?? 0) + 1);
      row.push(left);
    }
    above = row;
  }
  return above[to.length] ?? 0;
}
