import { type DuckDBConnection, type DuckDBType, DuckDBTypeId as Type } from '@duckdb/node-api';

import writeExcelFile, { type Cell } from 'write-excel-file/node';
import { sqlName } from '../../quote.js';
import { asJson, asText, isNested, isNumber } from './format.js';
import { displayWidth } from './table.js';

/** A spreadsheet's own limits. */
const MAX_ROWS = 1_048_575;
const MAX_COLUMNS = 16_384;
const MAX_TEXT_LENGTH = 32_767;
const EXACT_DIGITS = 15;
/** The library holds the whole sheet in memory. */
const MAX_CELLS = 2_000_000;

const MEASURED_ROWS = 100;
const MAX_WIDTH = 60;

const TIMES: ReadonlySet<Type> = new Set([
  Type.DATE,
  Type.TIMESTAMP,
  Type.TIMESTAMP_S,
  Type.TIMESTAMP_MS,
  Type.TIMESTAMP_NS,
]);
/** Spreadsheets disagree about days before March 1900, and hold no more than milliseconds. */
const SHEET_TIME = /^(?!1900-0[12])(19|[2-9]\d)\d\d-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,3})?)?$/;

/** Writes a SELECT's rows as one sheet. No cell is a formula, and a value that a cell would change is written as text. */
export async function writeWorkbook(connection: DuckDBConnection, sql: string, path: string): Promise<void> {
  const shape = await connection.run(`FROM (${sql}) LIMIT 0`);
  const [names, types] = [shape.columnNames(), shape.columnTypes()];
  const count = Number((await connection.runAndReadAll(`SELECT system.count(*) FROM (${sql})`)).value(0, 0));
  if (count > MAX_ROWS || names.length > MAX_COLUMNS || count * names.length > MAX_CELLS) {
    const limits = `${MAX_ROWS} rows, ${MAX_COLUMNS} columns and ${MAX_CELLS} cells`;
    throw new Error(
      `The result has ${count} rows of ${names.length} columns, and a workbook takes at most ${limits}. Write .csv or .parquet`,
    );
  }

  const items = types.map((type, at) => {
    const value = sqlName(names[at] ?? '');
    return isNested(type) ? asJson(value, type) : asText(value);
  });
  const texts = (await connection.runAndReadAll(`SELECT ${items.join(', ')} FROM (${sql})`)).getRows();
  const header = names.map((name): Cell => ({ ...textCell(name), fontWeight: 'bold' }));
  const rows = texts.map((row) => types.map((type, at) => (row[at] === null ? null : cellOf(String(row[at]), type))));
  const columns = names.map((name, at) => {
    const widths = [name, ...texts.slice(0, MEASURED_ROWS).map((row) => String(row[at] ?? ''))].map((text) =>
      displayWidth(text.slice(0, MAX_WIDTH)),
    );
    return { width: Math.max(...widths) + 2 };
  });
  await writeExcelFile([header, ...rows], { columns, stickyRowsCount: 1 }).toFile(path);
}

function cellOf(text: string, type: DuckDBType): Cell {
  if (type.typeId === Type.BOOLEAN) return { type: Boolean, value: text === 'true' };
  if (TIMES.has(type.typeId) && SHEET_TIME.test(text)) {
    const isDay = type.typeId === Type.DATE;
    const value = new Date(isDay ? text : `${text.replace(' ', 'T')}Z`);
    return { type: Date, value, format: isDay ? 'yyyy-mm-dd' : 'yyyy-mm-dd hh:mm:ss' };
  }
  if (!isNumber(type) || !Number.isFinite(Number(text))) return textCell(text);
  const isFloat = type.typeId === Type.DOUBLE || type.typeId === Type.FLOAT;
  const digits = text
    .replace(/(\.\d*?)0+$/, '$1')
    .replace(/\D/g, '')
    .replace(/^0+/, '').length;
  if (!isFloat && digits > EXACT_DIGITS) return textCell(text);
  const scale = type.typeId === Type.DECIMAL ? Math.min(type.scale, EXACT_DIGITS) : 0;
  return { type: Number, value: Number(text), format: isFloat ? undefined : (0).toFixed(scale) };
}

function textCell(text: string): { type: StringConstructor; value: string } {
  if (text.length > MAX_TEXT_LENGTH) {
    throw new Error(
      `A value has ${text.length} characters, and a cell of a workbook holds ${MAX_TEXT_LENGTH}. Write .csv or .parquet`,
    );
  }
  // The format's own escape, for what XML cannot hold and for text that looks like the escape.
  const escaped = (unit: string): string => `_x${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`;
  return { type: String, value: text.replace(/(?![\t\n])[\p{Cc}\ufffd-\uffff]|_(?=x[\dA-Fa-f]{4}_)/gu, escaped) };
}
