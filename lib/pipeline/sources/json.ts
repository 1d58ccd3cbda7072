import { statSync } from 'node:fs';
import type { DuckDBListValue } from '@duckdb/node-api';
import { sqlString } from '../../quote.js';
import type { Query } from '../query.js';
import { looseName, type Relation } from '../relation.js';
import { fileLiteral } from '../sql-text.js';
import { type FileColumn, fileRelation } from './file-relation.js';
import type { SourceFile } from './source-file.js';

const NUMBER_TYPES = ['BIGINT', 'UBIGINT', 'DOUBLE'];

/** A field, and what was found under it anywhere in the file. */
interface Field {
  readonly keys: string[];
  readonly types: Set<string>;
}

/**
 * An array of objects, or one object a line. Values are taken as text, because DuckDB's own types for them would add
 * money as doubles and merge long ids.
 */
export async function readJson(file: SourceFile, query: Query): Promise<Relation> {
  const reader = `read_json_objects(${fileLiteral(file.path)}, format = 'auto', hive_partitioning = false)`;
  // The reader may give a whole array as one value.
  const records = `(SELECT unnest(CASE WHEN starts_with(json, '[') THEN json -> '$[*]' ELSE [json] END) AS json FROM ${reader})`;
  const { fields, hasLongNumbers } = await surveyFields(file, query, records);

  const pointers = fields.flatMap(({ keys }) => keys);
  const paths = pointers.map((key) => sqlString(`/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`));
  const columns = fields.map(({ keys, types }): FileColumn => {
    const list = hasLongNumbers && holdsOnly(types, NUMBER_TYPES) ? 'digits' : 'fields';
    const spellings = keys.map((key) => `${list}[${pointers.indexOf(key) + 1}]`);
    return { name: keys[0] ?? '', ...typed(`coalesce(${spellings.join(', ')})`, types) };
  });
  const extract = (json: string): string => `json_extract_string(${json}, [${paths.join(', ')}]::VARCHAR[])`;
  const digits = hasLongNumbers ? `, ${extract(withFractionsQuoted('json'))} AS digits` : '';
  const from = `(SELECT ${extract('json')} AS fields${digits} FROM ${records})`;
  return fileRelation(file, query, { columns, from, tidy: (text) => `nfc_normalize(${text})` });
}

/**
 * The JSON parser rounds a fraction to a double, but not a string. Strings are matched so that digits inside them are
 * passed over; they leave an empty pair of marks, which is removed.
 */
function withFractionsQuoted(json: string): string {
  const stringOrFraction = sqlString(/("(?:[^"\\]|\\.)*")|(-?\d+\.\d+(?:[eE][-+]?\d+)?)/.source);
  const marked = `regexp_replace(${json}, ${stringOrFraction}, '\\1' || chr(1) || '\\2' || chr(1), 'g')`;
  return `replace(replace(${marked}, chr(1) || chr(1), ''), chr(1), '"')`;
}

async function surveyFields(
  file: SourceFile,
  query: Query,
  records: string,
): Promise<{ fields: Field[]; hasLongNumbers: boolean }> {
  const shapes = await query.rows(
    `SELECT DISTINCT json_type(json), json_keys(json), json_type(json, '$.*'), regexp_matches(json, '[\\d.]{17}') FROM ${records} ORDER BY ALL`,
  );
  if (shapes.length === 0 && file.format === 'json' && statSync(file.path).size === 0) {
    throw file.place.mistake(`${file.name} is empty. A JSON file with no rows holds []`);
  }
  const spellings = new Map<string, Set<string>>();
  const keyLists: string[][] = [];
  for (const [kind, keys, types] of shapes) {
    if (kind !== 'OBJECT') throw file.place.mistake(`${file.name} must hold an array of objects, or one object a line`);
    const names = (keys as DuckDBListValue).items.map(String);
    keyLists.push(names);
    names.forEach((key, at) => {
      spellings.set(key, (spellings.get(key) ?? new Set<string>()).add(String((types as DuckDBListValue).items[at])));
    });
  }
  // A file with no rows has no keys either, and so has whichever the pipeline asks for.
  if (shapes.length === 0)
    for (const key of query.fields.length > 0 ? query.fields : ['json']) spellings.set(key, new Set());

  const fields: Field[] = [];
  for (const [key, types] of spellings) {
    // Two spellings are one field, unless an object has both.
    const isSame = (other: string): boolean =>
      looseName(other) === looseName(key) && !keyLists.some((keys) => keys.includes(key) && keys.includes(other));
    const field = fields.find(({ keys }) => keys.every(isSame));
    field?.keys.push(key);
    for (const type of types) field?.types.add(type);
    if (!field) fields.push({ keys: [key], types });
  }
  return { fields, hasLongNumbers: shapes.some(([, , , isLong]) => isLong) };
}

function holdsOnly(found: ReadonlySet<string>, allowed: readonly string[]): boolean {
  const types = [...found].filter((type) => type !== 'NULL');
  return types.length > 0 && types.every((type) => allowed.includes(type));
}

function typed(text: string, types: ReadonlySet<string>): Omit<FileColumn, 'name'> {
  if (holdsOnly(types, ['BOOLEAN'])) return { sql: `${text}::BOOLEAN`, holds: { type: 'BOOLEAN' } };
  if (holdsOnly(types, ['ARRAY', 'OBJECT'])) return { sql: `${text}::JSON`, holds: { type: 'JSON' } };
  return { sql: text, holds: holdsOnly(types, NUMBER_TYPES) ? 'numbers' : 'strings' };
}
