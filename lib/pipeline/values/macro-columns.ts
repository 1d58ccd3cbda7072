/**
 * A table macro is written before its table is known, so it cannot give a text column another type. Its SQL looks at
 * the column instead, and fails rather than compare as text what `run` would read as numbers or dates.
 */
import { sqlName, sqlString } from '../../quote.js';
import type { Place } from '../mistake.js';
import { TABLE } from '../query.js';
import type { Column } from '../relation.js';
import { matches } from '../sql.js';
import type { Use } from './conversions.js';
import { looksLikeDate } from './date-shapes.js';
import { looksNumeric } from './numbers.js';
import { PLACEHOLDER } from './text-column.js';

const PLAIN_NUMBER = '[-+]?(\\d{1,20}\\.?|\\d{0,20}\\.\\d{1,18})';
/** Dates and times that are in order as text, so long as all have the same length. */
const SORTABLE = '\\d{4}-\\d\\d(-\\d\\d([T ][\\d:.]+Z?)?)?|\\d\\d:\\d\\d(:\\d\\d)?';

/** `times` are in order as text, but a value that they are compared with may be spelled another way. */
type Kind = 'plain numbers' | 'numbers' | 'times' | 'dates';

/** The kinds of text that would give each use a result unlike that of `run`. */
function unfitKinds(use: Use): Kind[] {
  if (use === 'presence' || use === 'spelling') return [];
  return use === 'identity' || use === 'text' ? ['dates'] : ['plain numbers', 'numbers', 'times', 'dates'];
}

function textOf(value: string): string {
  return `CASE WHEN system.typeof(${value}) = 'VARCHAR' THEN system.nullif(system.trim(${value}::VARCHAR), '') END`;
}

/** A SELECT of the kind of each column of `values`, which has a `name` and a `text`. It fails for the `unfit` kinds. */
function kindOf(values: string, unfit: readonly Kind[], place: Place): string {
  const mostly = (test: string): string =>
    `system.count_if(${test}) * 2 >= system.greatest(1, system.count_if(NOT ${matches('text', `(?i)${PLACEHOLDER}`)}))`;
  const sameLength = 'system.min(system.length(text)) = system.max(system.length(text))';
  const kinds = `SELECT name, system.min(text) AS example, CASE
      WHEN system.bool_and(${matches('text', PLAIN_NUMBER)}) THEN 'plain numbers'
      WHEN system.bool_and(${matches('text', SORTABLE)}) AND ${sameLength}
        THEN CASE WHEN system.contains(example, ':') THEN 'times' END
      WHEN ${mostly(looksLikeDate('text'))} THEN 'dates'
      WHEN system.bool_and(${matches('text', '\\d+(\\.\\d+){2,}')}) THEN NULL
      WHEN ${mostly(looksNumeric('text'))} THEN 'numbers' END AS kind
    FROM (SELECT DISTINCT name, text FROM (${values}) WHERE text IS NOT NULL) GROUP BY name`;
  const start = sqlString(place.mistake('column "').message);
  const end = `'", and a macro would compare it as text. Cast it to a number or a date first'`;
  const error = `system.error(${start} || name || '" is text with values such as "' || example || ${end})`;
  return `SELECT CASE WHEN kind IN (${unfit.map(sqlString)}) THEN ${error} ELSE kind END AS kind FROM (${kinds})`;
}

/** A subquery of one column's kind. DuckDB plans no scan for it unless the column is text. */
function kindOfColumn({ origin }: Column, unfit: readonly Kind[], place: Place): string {
  const { name = '', table = '' } = origin ?? {};
  const value = `${TABLE}.${sqlName(name)}`;
  const values = `SELECT ${sqlString(name)} AS name, ${textOf(value)} AS text FROM (FROM ${table}) AS ${TABLE}`;
  return `(${kindOf(values, unfit, place)})`;
}

/** The value as a number if the column is text of plain numbers, which `run` orders by size. Otherwise NULL. */
export function macroSize(column: Column, place: Place): string {
  const kind = kindOfColumn(column, ['numbers', 'dates'], place);
  return `CASE WHEN ${kind} = 'plain numbers' THEN ${textOf(column.sql)}::DECIMAL(38, 18) END`;
}

export function macroOperand(column: Column, place: Place, use: Use): string {
  const unfit = unfitKinds(use);
  if (unfit.length === 0) return column.sql;
  return `CASE WHEN ${kindOfColumn(column, unfit, place)} IS DISTINCT FROM '' THEN ${column.sql} END`;
}

/** A condition that holds or fails, for a whole SELECT. Some of the names may be its aliases, and no columns. */
export function checkedColumns(
  table: string,
  references: readonly { readonly name: string; readonly use: Use }[],
  comparesUnnamed: boolean,
  place: Place,
): string {
  const check = (use: Use, isChosen: string): string => {
    const texts = `SELECT ${textOf('COLUMNS(*)')} FROM (${columnsWhere(table, isChosen)})`;
    const values = `FROM (${texts}) UNPIVOT (text FOR name IN (COLUMNS(*)))`;
    return `(SELECT system.count(kind) >= 0 FROM (${kindOf(values, unfitKinds(use), place)}))`;
  };
  const usedLike = (use: Use): string => {
    const alike = references.filter((reference) => String(unfitKinds(reference.use)) === String(unfitKinds(use)));
    return isAmong(alike.map(({ name }) => name));
  };
  return `${check('value', comparesUnnamed ? 'true' : usedLike('value'))} AND ${check('identity', usedLike('identity'))}`;
}

/** A condition that holds or fails: the table has none of these columns, which `run` would keep beside them. */
export function lacksColumns(table: string, columns: readonly Column[], place: Place): string {
  const names = columns.map(({ name }) => name);
  const count = `SELECT system.len([*COLUMNS(*)]) FROM (SELECT COLUMNS(*) IS NULL FROM (${columnsWhere(table, isAmong(names))}) LIMIT 1)`;
  const { message } = place.mistake(
    `both sides have a column that is one of: ${names.join(', ')}. In a macro, rename it`,
  );
  return `CASE WHEN (${count}) > 1 THEN system.error(${sqlString(message)}) ELSE true END`;
}

/** A SELECT of the columns whose `name` passes a test, and of one more, because COLUMNS fails if it matches nothing. */
function columnsWhere(table: string, test: string): string {
  return `SELECT COLUMNS(lambda name: name = '#0:' OR ${test}) FROM (SELECT *, 0 AS "#0:" FROM ${table})`;
}

function isAmong(names: readonly string[]): string {
  return `system.lower(name) IN (${['', ...names].map((name) => sqlString(name.toLowerCase()))})`;
}
