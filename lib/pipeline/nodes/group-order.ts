import { INPUT, type Query, TOO_HOPEFUL } from '../query.js';
import { type OrderedRows, POSITION, POSITION_COLUMN, positionOf, type Relation } from '../relation.js';
import { select } from '../sql-text.js';

interface Grouping {
  readonly label: string;
  /** The SELECT items that the keys and aggregates read. */
  readonly values: readonly string[];
  readonly keys: readonly string[];
  /** The SELECT items of the result. */
  readonly outputs: readonly string[];
}

/**
 * Groups rows, and orders the groups by first appearance. DuckDB can number a text file's rows only on one thread, so
 * a hopeful query groups them unnumbered and takes the order from the file's first rows.
 */
export async function groupRows(input: Relation, query: Query, grouping: Grouping): Promise<Relation['ordered']> {
  const { label, values, keys, outputs } = grouping;
  const groupBy = keys.length > 0 ? `GROUP BY ${keys.join(', ')}` : 'HAVING count(*) > 0';
  const grouped = (items: readonly string[], from: string, position: string): string => {
    const rows = query.define(`${label} values`, select(items.length > 0 ? items : ['true'], from));
    return query.define(label, select([...outputs, `${position} AS ${POSITION}`], `${rows}\n  ${groupBy}`));
  };
  const numbered = (): OrderedRows => {
    const rows = input.ordered('numbering');
    const items = [...values, `${positionOf(rows)} AS ${POSITION}`];
    return { from: grouped(items, rows.from, `min(${POSITION_COLUMN})`), order: [POSITION_COLUMN] };
  };

  const { unordered } = input;
  if (!unordered || outputs.some((sql) => sql.includes(POSITION_COLUMN))) return numbered;
  if (keys.length === 0) return () => ({ from: grouped(values, unordered.from, '0'), order: [POSITION_COLUMN] });

  const key = `row(${keys.join(', ')})`;
  const headGroups = select(
    [`${key} AS key`, `min(${POSITION}) AS first`, `max(${POSITION}) AS last`, 'count(*) AS size'],
    `(${select([...values, POSITION], unordered.head)}) AS ${INPUT} ${groupBy}`,
  );
  const { areFew, areAll } = await guessGroups(query, headGroups, keys.length);
  const position = `(SELECT first FROM (${headGroups}) AS head WHERE head.key IS NOT DISTINCT FROM ${key})`;
  return (use) =>
    (use === 'ties' ? areFew : areAll)
      ? {
          from: grouped(values, unordered.from, position),
          order: [`coalesce(${POSITION_COLUMN}, ${TOO_HOPEFUL})`],
          mayFail: true,
        }
      : numbered();
}

/** Among few groups a sort seldom has ties. A key that never varies, or a group that starts late, suggests more to come. */
async function guessGroups(
  query: Query,
  groups: string,
  keyCount: number,
): Promise<{ areFew: boolean; areAll: boolean }> {
  const varied = Array.from({ length: keyCount }, (_, at) => `count(DISTINCT struct_extract_at(key, ${at + 1})) > 1`);
  const [[areFew, areAll] = []] = await query.rows(
    `SELECT avg(size) > 10, min(size) > 2 AND max(first) < max(last) / 2 AND ${varied.join(' AND ')} FROM (${groups})`,
  );
  return { areFew: areFew === true, areAll: areAll === true };
}
