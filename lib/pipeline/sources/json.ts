import type { DuckDBListValue } from '@duckdb/node-api';
import { sqlString } from '../../quote.js';
import { excerpt, unknownName } from '../mistake.js';
import type { Query } from '../query.js';
import { looseName } from '../relation.js';
import { fileLiteral, replaced } from '../sql.js';
import { type FileColumn, isNestedIn, type Reader } from './file-table.js';
import type { SourceFile } from './source.js';
import { TextFile } from './text-file.js';
import { TidyCopy } from './tidy-copy.js';

const NUMBER_TYPES = ['BIGINT', 'UBIGINT', 'DOUBLE'];
/** DuckDB's own limit on an object, and the most that it is raised to for a file that is one object. */
const USUAL_OBJECT_BYTES = 1 << 24;
const MAX_OBJECT_BYTES = 1 << 30;
const MAX_WRAPPER_DEPTH = 3;

/** A value of each row: how to reach it, in each spelling of its keys, and the types that were found there. */
interface Field {
  readonly name: string;
  readonly pointers: string[];
  readonly types: Set<string>;
  readonly isNested: boolean;
}

/**
 * An array of objects, one object a line, or an object that holds such an array. Values are taken as text, because
 * DuckDB's own types for them would add money as doubles and merge long ids.
 */
export const readJson: Reader = async (file, wanted, query) => {
  const values = await topValues(file, query);
  const wrapper = await findWrapper(file, values, wanted, query);
  // The parser rounds a fraction to a double as it takes an array apart, so long ones are put in quotes first.
  const hasLongNumbers =
    (await query.value(`SELECT true FROM ${values} WHERE system.regexp_matches(json, '[\\d.]{17}') LIMIT 1`)) === true;
  const elements = (json: string): string =>
    wrapper === undefined
      ? `system.unnest(CASE WHEN system.starts_with(json, '[') THEN ${json} -> '$[*]' ELSE [${json}] END)`
      : `system.unnest(${json} -> ${sqlString(wrapper)} -> '$[*]')`;
  const quoted = hasLongNumbers ? `, ${elements(`${withFractionsQuoted('json')}::JSON`)} AS quoted` : '';
  const records = `(SELECT ${elements('json')} AS record${quoted} FROM ${values})`;

  const fields = await fieldsOf(file, records, wanted, query);
  // A file with no rows has no keys either, and so has whichever the pipeline asks for.
  if (fields.length === 0) {
    const names = new Map((wanted.length > 0 ? wanted : ['json']).map((name) => [looseName(name), name]));
    fields.push(
      ...[...names.values()].map((name) => ({ name, pointers: ['/0'], types: new Set<string>(), isNested: false })),
    );
  }
  const pointers = fields.flatMap((field) => field.pointers);
  const columns = fields.map(({ name, types, isNested, pointers: own }): FileColumn => {
    const list = hasLongNumbers && holdsOnly(types, NUMBER_TYPES) ? 'digits' : 'fields';
    const spellings = own.map((pointer) => `${list}[${pointers.indexOf(pointer) + 1}]`);
    return { name, isNested, ...typed(`coalesce(${spellings.join(', ')})`, types) };
  });
  const extract = (json: string): string =>
    `system.json_extract_string(${json}, [${pointers.map(sqlString).join(', ')}])`;
  const digits = hasLongNumbers ? `, ${extract('quoted')} AS digits` : '';
  return { columns, from: `(SELECT ${extract('record')} AS fields${digits} FROM ${records})` };
};

/** Checks what DuckDB's reader does not, and returns a FROM item with each top-level value as `json`. */
async function topValues(file: SourceFile, query: Query): Promise<string> {
  const text = new TextFile(file, query.options.signal);
  let [first, last, length] = ['', '', 0];
  for await (const chunk of text.chunks()) {
    // A string cannot hold a line end, so whatever starts a line is outside one.
    const remark = (length === 0 ? /^\s*(\/[/*]|#|```).*/m : /\n\s*(\/[/*]|#|```).*/).exec(chunk);
    if (remark) {
      const what = remark[1] === '```' ? 'a code fence' : 'a comment';
      throw file.place.mistake(
        `${file.name} has ${what}, which JSON does not allow. Remove it: ${excerpt(remark[0].trim())}`,
      );
    }
    first ||= chunk.trimStart().charAt(0);
    last = (last + chunk.slice(-1000).replace(/\s/g, '')).slice(-2);
    length += Buffer.byteLength(chunk);
  }
  if (!first && file.format === 'json')
    throw file.place.mistake(`${file.name} is empty. A JSON file with no rows holds []`);
  if (last === ',]') throw file.place.mistake(`${file.name} has a comma after its last row, which JSON does not allow`);
  if (first === '[' && !last.endsWith(']')) {
    throw file.place.mistake(`${file.name} seems to be cut short: its array is not closed at the end`);
  }

  const isOneObject = first === '{' && file.format === 'json' && length < MAX_OBJECT_BYTES;
  const size = Math.max(USUAL_OBJECT_BYTES, isOneObject ? length + 1024 : 0);
  const reader = (path: string, compression: string): string =>
    `system.read_json_objects(${fileLiteral(path)}, format = 'auto', maximum_object_size = ${size}, hive_partitioning = false, ${compression})`;
  if (text.isUtf8) return reader(file.path, text.compression);
  const copy = new TidyCopy(file, query);
  return `(FROM ${reader(await copy.saveDecoded(text), "compression = 'uncompressed'")} WHERE ${copy.isCurrent})`;
}

/** The pointer to the array of rows, if the file is one object that holds it and is not a row itself. */
async function findWrapper(
  file: SourceFile,
  values: string,
  wanted: readonly string[],
  query: Query,
): Promise<string | undefined> {
  const [[shape] = [], second] = await query.rows(`SELECT system.json_structure(json) FROM ${values} LIMIT 2`);
  const top: unknown = second || file.format !== 'json' || !shape ? undefined : JSON.parse(String(shape));
  const arrays = isObject(top) ? arraysIn(top, []) : [];
  const { rowsKey } = file;
  if (rowsKey) {
    const chosen = arrays.find(({ path }) => path.join('.') === rowsKey.text());
    const names = arrays.map(({ path }) => path.join('.'));
    if (!chosen) throw rowsKey.mistake(`${file.name}: ${unknownName('key', rowsKey.text(), names)}`);
    return pointerTo(chosen.path);
  }

  const found = (keys: readonly string[]): number =>
    keys.filter((key) => isNestedIn(key, wanted) || wanted.some((field) => looseName(field) === looseName(key))).length;
  const filled = arrays.filter(({ keys }) => keys.length > 0);
  const [best, rival] = (filled.length > 0 ? filled : arrays).sort((a, b) => found(b.keys) - found(a.keys));
  if (!isObject(top)) return undefined;
  if (!best && isKeyedTable(top) && !Object.keys(top).some((key) => isNestedIn(key, wanted))) {
    throw file.place.mistake(
      `${file.name} is one object with an entry for each column or each row. ` +
        "Save it as an array of objects, which in pandas is to_json(orient='records')",
    );
  }
  if (!best) return undefined;
  const foundAtTop = found(Object.keys(top));
  if (foundAtTop > found(best.keys)) return undefined;
  if (rival && filled.length > 1 && found(rival.keys) === found(best.keys)) {
    const [first, other] = [best, rival].map(({ path }) => path.join('.'));
    throw file.place.mistake(
      `${file.name} has rows under both "${first}" and "${other}". Set rows_key on the file.source to one of them`,
    );
  }
  query.notices.push(`${file.name}: read the rows under "${best.path.join('.')}"`);
  return pointerTo(best.path);
}

/** The arrays that are empty or hold objects, in a value of `json_structure`, with the keys of those objects. */
function arraysIn(shape: object, path: readonly string[]): { path: string[]; keys: string[] }[] {
  return Object.entries(shape).flatMap(([key, value]: [string, unknown]) => {
    if (isObject(value)) return path.length < MAX_WRAPPER_DEPTH ? arraysIn(value, [...path, key]) : [];
    const item: unknown = Array.isArray(value) ? value[0] : undefined;
    return isObject(item) || item === 'NULL'
      ? [{ path: [...path, key], keys: isObject(item) ? Object.keys(item) : [] }]
      : [];
  });
}

/** Whether a value of `json_structure` holds only arrays, or only objects that all have the same keys. */
function isKeyedTable(shape: object): boolean {
  const values: unknown[] = Object.values(shape);
  const layouts = new Set(values.map((value) => (isObject(value) ? Object.keys(value).join() : Array.isArray(value))));
  return layouts.size === 1 && !layouts.has(false);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function pointerTo(path: readonly string[]): string {
  return path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** Strings are matched so that digits inside them are passed over. They leave an empty pair of marks, which is removed. */
function withFractionsQuoted(json: string): string {
  const marked = replaced(json, /("(?:[^"\\]|\\.)*")|(-?\d+\.\d+(?:[eE][-+]?\d+)?)/.source, '\\1\x01\\2\x01');
  return `system.replace(system.replace(${marked}, '\x01\x01', ''), '\x01', '"')`;
}

/** The fields of the rows, or of the objects at `parent`, and of the objects in those that the pipeline reaches into. */
async function fieldsOf(
  file: SourceFile,
  records: string,
  wanted: readonly string[],
  query: Query,
  parent?: Field,
): Promise<Field[]> {
  const fields: Field[] = [];
  for (const base of parent?.pointers ?? ['']) {
    const shapes = await query.rows(
      `SELECT DISTINCT system.json_type(object), system.json_keys(object), system.json_type(object, '$.*')
      FROM (SELECT ${parent ? `record -> ${sqlString(base)}` : 'record'} AS object FROM ${records}) ORDER BY ALL`,
    );
    if (!parent && shapes.some(([kind]) => kind !== 'OBJECT')) {
      throw file.place.mistake(`${file.name} must hold an array of objects, or one object a line`);
    }
    const objects = shapes.flatMap(([kind, ...lists]) =>
      kind === 'OBJECT' ? [lists.map((list) => (list as DuckDBListValue).items.map(String))] : [],
    );
    const pointersOf = objects.map(([keys = []]) => keys.map((key) => base + pointerTo([key])));
    for (const [keys = [], types = []] of objects) {
      for (const [at, key] of keys.entries()) {
        const [name, pointer] = [parent ? `${parent.name}.${key}` : key, base + pointerTo([key])];
        if (keys.indexOf(key) < at && wanted.some((field) => looseName(field) === looseName(name))) {
          throw file.place.mistake(`${file.name} has an object with the key "${excerpt(name)}" twice. Remove one`);
        }
        // Two spellings are one field, unless an object has both.
        const isSame = (other: Field): boolean =>
          looseName(other.name) === looseName(name) &&
          !pointersOf.some((all) => all.includes(pointer) && other.pointers.some((own) => all.includes(own)));
        const known = fields.find(({ pointers }) => pointers.includes(pointer)) ?? fields.find(isSame);
        const field: Field = known ?? { name, pointers: [], types: new Set(), isNested: parent !== undefined };
        if (!known) fields.push(field);
        if (!field.pointers.includes(pointer)) field.pointers.push(pointer);
        field.types.add(types[at] ?? 'NULL');
      }
    }
  }
  for (const field of fields.filter(({ name, types }) => types.has('OBJECT') && isNestedIn(name, wanted))) {
    fields.push(...(await fieldsOf(file, records, wanted, query, field)));
  }
  return fields;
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
