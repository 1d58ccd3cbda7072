/** The first row of a table may have words where the others have numbers. They may be units, or stand for missing values. */
import { isTyped } from './cells.js';
import { displacedKind, type FilledRow, strayWords, type TableProfile } from './row-tests.js';

const SYMBOLS =
  '[nµμumcdhkMGT]?(m|g|s|[lL]|t|W|Wh|V|Pa|Hz|J|B|mol|bar|cal)|h|hrs?|min|sec|ft|in|mi|lbs?|oz|pp[mb]|[km]ph';
const NAMES = '[Uu]nits?|pcs|qty|percent|deg\\w*|(day|hour|minute|second|year|met(er|re)|tonne|thousand|million)s?';
const TYPES = 'int(eger)?|float|double|decimal|numeric|date(time)?|[Nn]umber|[Vv]alue|[Aa]mount|[Cc]ount';
const UNIT = new RegExp(`^[([]?(${SYMBOLS}|${NAMES}|${TYPES}|USD|EUR|GBP|CHF)(/.+)?[)\\]]?$|[%‰°²³\\p{Sc}]`, 'u');

/** For the first row, if it has no amounts. Gives undefined if nothing suggests units or a second header. */
export function judgeFirstRow(row: FilledRow, table: TableProfile): 'units' | 'doubtful' | undefined {
  const { cells, kinds } = row;
  const { columns } = table;
  if (cells.length < table.neededCells || kinds.some(isTyped)) return undefined;
  const hasBlanks = columns.some(({ isUsuallyFilled }, at) => isUsuallyFilled && !cells[at]);
  if (hasBlanks && /^-+$/.test(cells.join(''))) return 'units';

  // A column with no unit may have a dash.
  const named = { ...row, cells: cells.map((cell, at) => (kinds[at] === 'placeholder' ? '' : cell)) };
  const strays = strayWords(row, table);
  const isOverAmounts = kinds[columns.findLastIndex(({ holdsAmounts }) => holdsAmounts)] === 'text';
  if (isOverAmounts && hasBlanks && displacedKind(named, table)) return 'units';
  if (strays.length < 2) return undefined;

  const names = named.cells.filter((cell, at) => cell && !isTyped(columns[at]?.kind));
  const lacksName =
    names.length === 0 && columns.some(({ kind, isUsuallyFilled }) => isUsuallyFilled && !isTyped(kind));
  if (lacksName || strays.filter((word) => UNIT.test(word)).length * 2 > strays.length) return 'units';
  const hasId = columns.some(({ kind }, at) => kind === 'code' && kinds[at] === 'code');
  return hasId || marksMissingValues(strays, names) ? undefined : 'doubtful';
}

/** Whether one word fills the cells, as in `Ann,absent,absent`. A header may repeat a word too, but keeps to one letter case. */
function marksMissingValues([word = '', ...others]: readonly string[], [name = '']: readonly string[]): boolean {
  return others.every((other) => other === word) && /^\p{Ll}/u.test(word) && /^\p{Lu}/u.test(name);
}
