import { type DuckDBType, DuckDBTypeId as Type } from '@duckdb/node-api';
import { sqlString } from '../../quote.js';

export interface Column {
  readonly name: string;
  readonly type: DuckDBType;
  /** The SQL expression that refers to it. */
  readonly value: string;
}

/** DuckDB writes each row as text, so that values read exactly as DuckDB spells them. A format puts the rest around. */
export interface Format {
  /**
   * A SQL expression that gives one row as text, and never NULL. It calls built-in functions as `system.name`, because
   * an author's function of the same name would hide them.
   */
  row(columns: readonly Column[]): string;
  /** `rows` come in blocks of whole lines. Yields nothing before the first, so a query that fails at once prints nothing. */
  print(columns: readonly Column[], rows: AsyncIterable<string>): AsyncIterable<string>;
}

const NUMBERS: ReadonlySet<Type> = new Set([
  ...[Type.TINYINT, Type.SMALLINT, Type.INTEGER, Type.BIGINT, Type.HUGEINT, Type.BIGNUM],
  ...[Type.UTINYINT, Type.USMALLINT, Type.UINTEGER, Type.UBIGINT, Type.UHUGEINT],
  ...[Type.FLOAT, Type.DOUBLE, Type.DECIMAL],
]);

const NESTED: ReadonlySet<Type> = new Set([Type.LIST, Type.ARRAY, Type.STRUCT, Type.MAP]);

export function isNested(type: DuckDBType): boolean {
  return NESTED.has(type.typeId);
}

export function isNumber(type: DuckDBType): boolean {
  return NUMBERS.has(type.typeId);
}

/** SQL for DuckDB's own text of a value. */
export function asText(value: string): string {
  return `CAST(${value} AS VARCHAR)`;
}

/** SQL for a value's JSON text, or NULL. Unlike `to_json`, it keeps every digit and never writes a bare `NaN`. */
export function asJson(value: string, type: DuckDBType, depth = 0): string {
  const item = `item${depth}`;
  const inner = (child: string, childType: DuckDBType): string => orJsonNull(asJson(child, childType, depth + 1));
  const joined = (list: string, each: string): string =>
    `system.list_aggregate(system.list_transform(${list}, lambda ${item}: ${each}), 'string_agg', ',')`;
  const unlessNull = (text: string): string => `CASE WHEN ${value} IS NOT NULL THEN ${text} END`;

  // Inside JSON, a line break can only be white space.
  if (type.alias === 'JSON') return `system.translate(${asText(value)}, E'\\n\\r', '  ')`;
  switch (type.typeId) {
    case Type.BOOLEAN:
      return asText(value);
    case Type.FLOAT:
    case Type.DOUBLE:
      return `CASE WHEN system.isfinite(${value}) THEN ${asText(value)} WHEN system.isnan(${value}) THEN '"NaN"'
        WHEN ${value} > 0 THEN '"Infinity"' WHEN ${value} < 0 THEN '"-Infinity"' END`;
    case Type.DECIMAL:
      // DuckDB leaves out the zero before the point when the type has no room for it.
      return type.width === type.scale ? `system.regexp_replace(${asText(value)}, '^(-?)\\.', '\\10.')` : asText(value);
    case Type.LIST:
    case Type.ARRAY:
      return unlessNull(`system.concat('[', ${joined(value, inner(item, type.valueType))}, ']')`);
    case Type.MAP: {
      const entry = `${jsonString(`${item}.key`)} || ':' || ${inner(`${item}.value`, type.valueType)}`;
      return unlessNull(`system.concat('{', ${joined(`system.map_entries(${value})`, entry)}, '}')`);
    }
    case Type.STRUCT: {
      const fields = type.entryTypes.map((fieldType, index): [string, string] => [
        type.entryNames[index] || String(index + 1),
        inner(`system.struct_extract_at(${value}, ${index + 1})`, fieldType),
      ]);
      return unlessNull(jsonObject(fields));
    }
    case Type.UNION: {
      const members = type.memberTags.map((tag) => {
        const member = inner(`system.union_extract(${value}, ${sqlString(tag)})`, type.memberTypeForTag(tag));
        return `WHEN ${sqlString(tag)} THEN ${jsonObject([[tag, member]])}`;
      });
      return `CASE system.union_tag(${value}) ${members.join(' ')} END`;
    }
    case Type.VARIANT:
      return asText(`CAST(${value} AS JSON)`);
    default:
      return isNumber(type) ? asText(value) : jsonString(value);
  }
}

/** SQL for a JSON object, from its keys and the SQL for each value's JSON text. */
export function jsonObject(fields: readonly (readonly [string, string])[]): string {
  const parts = fields.map(
    ([key, json], index) => `${sqlString(`${index ? ',' : ''}${JSON.stringify(key)}:`)}, ${json}`,
  );
  return `system.concat('{', ${parts.join(', ')}, '}')`;
}

export function orJsonNull(json: string): string {
  return `coalesce(${json}, 'null')`;
}

function jsonString(value: string): string {
  return asText(`system.to_json(${asText(value)})`);
}
