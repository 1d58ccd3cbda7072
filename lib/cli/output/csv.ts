import { sqlString } from '../../quote.js';
import { asJson, asText, type Column, type Format, isNested, isNumber } from './format.js';

// These patterns run in both JavaScript and DuckDB.
const FORMULA = /^([\t\r]|\s*[=+@-])/;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;
/** Some locales split cells at semicolons or tabs. An empty text is quoted so that it differs from NULL. */
const NEEDS_QUOTES = /[",;\t\r\n]|^$/;

/** A header and the rows. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
export const csv: Format = {
  row: (columns) => `system.concat(${columns.map(cell).join(", ',', ")})`,

  async *print(columns, rows) {
    let header = `${columns.map(heading).join(',')}\n`;
    for await (const block of rows) {
      yield header + block;
      header = '';
    }
    yield header;
  },
};

function heading({ name }: Column): string {
  const text = FORMULA.test(name) && !NUMBER.test(name) ? `'${name}` : name;
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function cell({ value, type }: Column): string {
  if (isNumber(type)) return asText(value);
  const quoted = (text: string): string => `'"' || system.replace(${text}, '"', '""') || '"'`;
  if (isNested(type)) return quoted(asJson(value, type));
  const text = asText(value);
  const matches = (pattern: RegExp): string => `system.regexp_matches(${text}, ${sqlString(pattern.source)})`;
  const inert = `CASE WHEN ${matches(FORMULA)} AND NOT ${matches(NUMBER)} THEN '''' || ${text} ELSE ${text} END`;
  return `CASE WHEN ${matches(NEEDS_QUOTES)} THEN ${quoted(inert)} ELSE ${inert} END`;
}
