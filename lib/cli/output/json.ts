import { asJson, type Column, type Format, jsonObject, orJsonNull } from './format.js';

/** One array of objects, a row to a line. A query that fails part of the way leaves the array unclosed. */
export const json: Format = {
  row(columns) {
    const keys = uniqueNames(columns);
    return jsonObject(columns.map(({ value, type }, index) => [keys[index] ?? '', orJsonNull(asJson(value, type))]));
  },

  async *print(_, rows) {
    let isEmpty = true;
    for await (const block of rows) {
      yield `${isEmpty ? '[' : ','}\n  ${block.slice(0, -1).replaceAll('\n', ',\n  ')}`;
      isEmpty = false;
    }
    yield isEmpty ? '[]\n' : '\n]\n';
  },
};

/** A repeated name gets a number, as in a DuckDB subquery, because a JSON reader would keep only one of them. */
function uniqueNames(columns: readonly Column[]): string[] {
  const names = columns.map(({ name }) => name);
  for (const [index, name] of names.entries()) {
    if (names.indexOf(name) === index) continue;
    let number = 1;
    while (names.includes(`${name}_${number}`)) number++;
    names[index] = `${name}_${number}`;
  }
  return names;
}
