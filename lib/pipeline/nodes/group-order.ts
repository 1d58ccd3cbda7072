import { sqlString } from '../../duckdb/quote.js';
import { INPUT, type Query } from '../query.js';
import { POSITION, POSITION_COLUMN, positionOf, type Relation } from '../relation.js';
import { select } from '../sql-text.js';

/** The error of a query that took the order of its groups from the first rows, and then met another group. */
export const LATE_GROUP = 'a group first appears after the first rows';

interface Grouping {
  readonly label: string;
  /** The SELECT items that the keys and aggregates read. */
  readonly values: readonly string[];
  readonly keys: readonly string[];
  /** Whether an aggregate reads the position of each row. */
  readonly needsOrder: boolean;
}

interface GroupedRows {
  /** A FROM item with its GROUP BY. */
  readonly from: string;
  /** Where each group first appears. */
  readonly position: string;
}

/**
 * Groups rows so that the groups' order of first appearance is known. DuckDB numbers a text file's rows on one thread,
 * so a large file is spared that where it can be.
 */
export async function groupRows(input: Relation, query: Query, grouping: Grouping): Promise<GroupedRows> {
  const { label, values, keys, needsOrder } = grouping;
  const groupBy = keys.length > 0 ? `GROUP BY ${keys.join(', ')}` : 'HAVING count(*) > 0';
  const grouped = (items: readonly string[], from: string): string =>
    `${query.define(`${label} values`, select(items, from))}\n  ${groupBy}`;

  if (input.unordered && !needsOrder && values.length > 0) {
    const { from, head } = input.unordered;
    if (keys.length === 0) return { from: grouped(values, from), position: '0' };

    const key = `row(${keys.join(', ')})`;
    const headRows = `(${select([...values, `rowid AS ${POSITION}`], head)}) AS ${INPUT}`;
    if (query.options.survey === 'head-groups' && (await showsEveryGroup(query, headRows, keys, groupBy))) {
      const firsts = `(SELECT ${key}, min(${POSITION}) FROM ${headRows} ${groupBy}) AS firsts(key, position)`;
      const lookUp = `(SELECT position FROM ${firsts} WHERE firsts.key IS NOT DISTINCT FROM ${key})`;
      return { from: grouped(values, from), position: `coalesce(${lookUp}, error(${sqlString(LATE_GROUP)}))` };
    }
    // Storing is parallel and keeps the order.
    if (!process.env.SERIAL)
      return { from: `${await query.store(select(values, from))}\n  ${groupBy}`, position: 'min(rowid)' };
  }

  const rows = input.ordered();
  return {
    from: grouped([...values, `${positionOf(rows)} AS ${POSITION}`], rows.from),
    position: `min(${POSITION_COLUMN})`,
  };
}

/** A guess. A key that never varies, or a group seen only once or twice, suggests that more groups are to come. */
async function showsEveryGroup(
  query: Query,
  headRows: string,
  keys: readonly string[],
  groupBy: string,
): Promise<boolean> {
  const columns = keys.map((key, at) => `${key} AS key${at}`);
  const varied = keys.map((_, at) => `count(DISTINCT key${at}) > 1`);
  const groups = `SELECT ${columns.join(', ')}, count(*) AS size, min(${POSITION}) AS first, max(${POSITION}) AS last FROM ${headRows} ${groupBy}`;
  return (
    (await query.value(
      `SELECT min(size) > 2 AND max(first) < max(last) / 2 AND ${varied.join(' AND ')} FROM (${groups})`,
    )) === true
  );
}
