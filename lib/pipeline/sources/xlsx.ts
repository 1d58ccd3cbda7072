import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type * as XlsxConvert from '@borgar/xlsx-convert';
import { format, getFormatDateInfo, isDateFormat } from 'numfmt';
import { packagePath } from '../../own-package.js';
import { unknownName } from '../mistake.js';
import { looseName } from '../relation.js';
import type { Row } from './csv-parser.js';
import type { Reader } from './file-table.js';
import { findHeader } from './header.js';
import { type SourceFile, writesDecimalComma } from './source.js';
import { readRows } from './table.js';
import { labelOf } from './total-labels.js';

type Workbook = Awaited<ReturnType<typeof XlsxConvert.convertBinary>>;
type Sheet = Workbook['sheets'][number];
type Cell = Sheet['cells'][string];

/** The library holds a whole workbook in memory, at a few hundred times its size. */
const MAX_BYTES = 10_000_000;
/** A spreadsheet shows no more, and what lies beyond is the noise of binary fractions. */
const SHOWN_DIGITS = 15;
const DAYS_FROM_1900_TO_1904 = 1462;
/** Formulas come in R1C1 notation, in which a `C` with no number is the cell's own column. */
const SUMS_UP = /^(SUM|SUBTOTAL|AVERAGE|MEDIAN|MIN|MAX|COUNTA?)\((\d+, ?)?R[-\d[\]]+C:R[-\d[\]]+C\)$/;

/** A sheet of a workbook. Its cells become text, so that from there on it is read as a delimited file is. */
export const readXlsx: Reader = async (file, fields, query) => {
  if (file.size > MAX_BYTES) {
    throw file.place.mistake(
      `${file.name} is larger than ${MAX_BYTES / 1e6} MB, the limit for a workbook. Save the sheet as CSV`,
    );
  }
  // The library's CommonJS build does not load, and in our bundle `import()` would become `require`.
  const nativeImport = createRequire(import.meta.url)(packagePath('dist/import.cjs'));
  const { convertBinary }: typeof XlsxConvert = await nativeImport('@borgar/xlsx-convert');
  const workbook = await convertBinary(await readFile(file.path), file.name, { skipStyledEmptyCells: true });
  if (workbook.calculationProperties?.fullCalcOnLoad) for (const sheet of workbook.sheets) clearPlaceholders(sheet);
  const sheets = new Map(chooseSheets(file, workbook).map((sheet) => [sheet, rowsOf(sheet, workbook, file)]));
  const header = findHeader(file, sheets, fields, 'fields');
  const sheet = header.layout;
  const others = [...sheets].flatMap(([other, rows]) =>
    other !== sheet && rows.length > 0 ? [`"${other.name}"`] : [],
  );
  if (others.length > 0) {
    query.notices.push(
      `${file.name}: read the sheet "${sheet.name}", and not ${others.join(', ')}. Set "sheet" to choose`,
    );
  }

  checkFormulas(file, sheet, header.line, sheets.get(sheet) ?? []);
  const table = await readRows(file, query, { header, delimiter: ',', rows: [sheets.get(sheet) ?? []] });
  // A number that the sheet holds as a number must not be taken for one with a point between thousands.
  const looksGrouped = Object.values(sheet.cells).some(({ v }) => typeof v === 'number' && /\.\d{3}$/.test(`${v}`));
  return { ...table, spelling: looksGrouped && !writesDecimalComma(file) ? { decimalSeparator: '.' } : undefined };
};

/** Some programs save 0 as the value of every formula, and leave it to the spreadsheet to compute them. */
function clearPlaceholders({ cells }: Sheet): void {
  const formulas = Object.values(cells).filter(({ f }) => f !== undefined);
  if (formulas.every(({ v }) => !v)) for (const cell of formulas) cell.v = undefined;
}

/** A program that writes a formula seldom computes it. Below the data, such a formula is only a missing total. */
function checkFormulas(file: SourceFile, { cells }: Sheet, headerLine: number, rows: readonly Row[]): void {
  const labels = new Map(rows.map((row) => [row.line, row.cells.find(Boolean) ?? '']));
  for (const [address, { f: formula, v: value }] of Object.entries(cells)) {
    if (formula === undefined || value !== undefined) continue;
    const { line } = parseAddress(address);
    const label = labels.get(line);
    if (line < headerLine || !label || labelOf(label)) continue;
    throw file.place.mistake(
      `${address} of ${file.name} has a formula that has no value yet. Open the file in a spreadsheet, and save it`,
    );
  }
}

function chooseSheets({ sheet: setting, name }: SourceFile, { sheets }: Workbook): Sheet[] {
  if (!setting) return sheets.filter(({ hidden }) => !hidden);
  const sheet =
    sheets.find((candidate) => candidate.name === setting.text()) ??
    sheets.find((candidate) => looseName(candidate.name) === looseName(setting.text()));
  if (sheet) return [sheet];
  const names = sheets.map((candidate) => candidate.name);
  throw setting.mistake(`${name}: ${unknownName('sheet', setting.text(), names)}`);
}

/** The rows that have values, all of one width, with a blank row for each gap between them. */
function rowsOf(sheet: Sheet, workbook: Workbook, file: SourceFile): Row[] {
  const texts = new Map<number, string[]>();
  const sumLines = new Set<number>();
  let [left, right] = [Number.POSITIVE_INFINITY, 0];
  for (const [address, cell] of Object.entries(sheet.cells)) {
    const text = textOf(cell, workbook, file);
    if (text === '') continue;
    const { line, column } = parseAddress(address);
    const cells = texts.get(line) ?? [];
    cells[column] = text;
    texts.set(line, cells);
    if (typeof cell.f === 'number' && SUMS_UP.test(workbook.formulas?.[cell.f] ?? '')) sumLines.add(line);
    [left, right] = [Math.min(left, column), Math.max(right, column)];
  }
  // A name that is merged down over several rows belongs to each of them. An amount would be counted again.
  for (const range of sheet.merges ?? []) {
    const [top = '', bottom = ''] = range.split(':');
    const [{ line, column }, last] = [parseAddress(top), parseAddress(bottom).line];
    const text = texts.get(line)?.[column];
    if (text === undefined || /^-?[\d.,]+$/.test(text)) continue;
    for (let below = line + 1; below <= last; below++) {
      const cells = texts.get(below);
      if (cells) cells[column] = text;
    }
  }

  return [...texts]
    .sort(([a], [b]) => a - b)
    .flatMap(([line, cells], index) => {
      const padded = Array.from({ length: right - left + 1 }, (_, at) => cells[left + at] ?? '');
      const row = { line, cells: padded, sumsUp: sumLines.has(line) };
      return index === 0 || texts.has(line - 1) ? [row] : [{ line: line - 1, cells: [''] }, row];
    });
}

/** `B7` is column 1 of line 7. */
function parseAddress(address: string): { line: number; column: number } {
  const [, letters = '', digits] = /^([A-Z]+)(\d+)$/.exec(address) ?? [];
  return {
    line: Number(digits),
    column: [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1,
  };
}

function textOf({ v: value, s: style = 0, t: type }: Cell, workbook: Workbook, file: SourceFile): string {
  if (value === undefined || value === null) return '';
  if (typeof value !== 'number') return String(value);
  const pattern = workbook.styles?.[style]?.numberFormat ?? '';
  if (type === 'd' || (pattern && isDateFormat(pattern))) {
    if (pattern && getFormatDateInfo(pattern).type === 'time') return format('[hh]:mm:ss', value);
    const days = value + (workbook.calculationProperties?.epoch === 1904 ? DAYS_FROM_1900_TO_1904 : 0);
    return format(Number.isInteger(days) ? 'yyyy-mm-dd' : 'yyyy-mm-dd hh:mm:ss', days);
  }
  // A format such as 00000 is how a sheet shows the leading zeros of a code.
  if (/^00+$/.test(pattern) && Number.isInteger(value)) return format(pattern, value);
  const text = String(Number.isInteger(value) ? value : Number(value.toPrecision(SHOWN_DIGITS)));
  return writesDecimalComma(file) ? text.replace('.', ',') : text;
}
