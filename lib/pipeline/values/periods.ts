/** Periods that have an order but no certain dates, since firms start their weeks and fiscal years when they like. */
import { exactly, extracted, matches } from '../sql.js';
import type { TextColumn, TextParser } from './text-column.js';

/** Two digits from 50 on might be of the last century. */
const YEAR = '(\\d{4}|[0-4]\\d)';

/** Gives numbers that put values such as `W07 2026` or `Q4 FY25` in order of time. All must be spelled alike. */
export async function periodParser(column: TextColumn): Promise<TextParser | undefined> {
  const example = await column.find(() => 'true');
  const [, name, gap] = /^(Q|H|[CK]?W|Week ?)\d\d?(\D+)\d+$/.exec(example ?? '') ?? [];
  if (!name || !gap) return undefined;
  const parser: TextParser = {
    type: 'INTEGER',
    fits: (text) => matches(text, `${exactly(name)}\\d\\d?${exactly(gap)}${YEAR}`),
    convert(text) {
      const [number, year] = ['(\\d+)', '(\\d+)$'].map((part) => `try_cast(${extracted(text, part)} AS INTEGER)`);
      return `(CASE WHEN ${year} < 50 THEN 2000 ELSE 0 END + ${year}) * 100 + ${number}`;
    },
  };
  return column.firstFitting([parser]);
}
