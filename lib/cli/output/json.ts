import { distinctNames } from '../../column-names.js';
import { asJson, type Format, jsonObject, orJsonNull } from './format.js';

/** One array of objects, a row to a line. A query that fails part of the way leaves the array unclosed. */
export const json: Format = {
  row(columns) {
    // A JSON reader would keep only one value of a repeated key.
    const keys = distinctNames(columns.map(({ name }) => name));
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
