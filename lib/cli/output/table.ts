import { createRequire } from 'node:module';
import type stringWidth from 'string-width';
import { escapeControls } from '../../redaction.js';
import { asText, type Column, type Format, isNumber } from './format.js';

/** Column widths come from this many rows. A later value that is wider pushes its row out; nothing is cut. */
const MEASURED_ROWS = 1000;
/** One long value does not pad every other row beyond this. */
const MAX_PADDING = 120;

const ASCII = /^[ -~]*$/;

/** A boxed table, for people. */
export const table: Format = {
  row: (columns) => `system.to_json([${columns.map(({ value }) => `coalesce(${asText(value)}, 'NULL')`).join(', ')}])`,

  async *print(columns, rows) {
    let waiting: string[][] = [];
    let layout: Layout | undefined;
    let count = 0;
    const flush = (): string => {
      const isFirst = !layout;
      layout ??= new Layout(columns, waiting);
      const text = (isFirst ? layout.header() : '') + waiting.map(layout.line).join('');
      count += waiting.length;
      waiting = [];
      return text;
    };
    for await (const block of rows) {
      for (const line of block.slice(0, -1).split('\n')) waiting.push((JSON.parse(line) as string[]).map(onOneLine));
      if (layout || waiting.length >= MEASURED_ROWS) yield flush();
    }
    yield `${flush()}${layout?.rule('└', '┴', '┘')}${count} ${count === 1 ? 'row' : 'rows'}\n`;
  },
};

class Layout {
  private readonly names: string[];
  private readonly widths: number[];
  private readonly alignsRight: boolean[];

  constructor(columns: readonly Column[], rows: readonly string[][]) {
    this.names = columns.map(({ name }) => onOneLine(name));
    this.alignsRight = columns.map(({ type }) => isNumber(type));
    this.widths = this.names.map((name, index) => {
      const widest = rows.reduce((width, row) => Math.max(width, displayWidth(row[index] ?? '')), displayWidth(name));
      return Math.min(widest, MAX_PADDING);
    });
  }

  header(): string {
    return this.rule('┌', '┬', '┐') + this.line(this.names) + this.rule('├', '┼', '┤');
  }

  rule(left: string, middle: string, right: string): string {
    return `${left}${this.widths.map((width) => '─'.repeat(width + 2)).join(middle)}${right}\n`;
  }

  readonly line = (cells: readonly string[]): string => {
    const padded = cells.map((cell, index) => {
      const padding = ' '.repeat(Math.max(0, (this.widths[index] ?? 0) - displayWidth(cell)));
      return this.alignsRight[index] ? padding + cell : cell + padding;
    });
    return `│ ${padded.join(' │ ')} │\n`;
  };
}

/** A line end or a tab would break the table, and other control characters would drive the terminal. */
function onOneLine(text: string): string {
  return escapeControls(text.replace(/[\n\r\t]/g, (char) => JSON.stringify(char).slice(1, -1)));
}

let measure: typeof stringWidth | undefined;

/** The columns that the text takes on a screen, up to well past the widest padding. */
export function displayWidth(text: string): number {
  if (ASCII.test(text)) return text.length;
  // The library takes tens of milliseconds to load, and most results never need it.
  measure ??= createRequire(import.meta.url)('string-width').default as typeof stringWidth;
  return measure(text.slice(0, 4 * MAX_PADDING));
}
