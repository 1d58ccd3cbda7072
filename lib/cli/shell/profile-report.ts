import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ProfileEntry } from '../../executor/profile.js';
import { escapeControls } from '../../redaction.js';

const FIRST_COLUMNS = ['calls', 'rows', 'milliseconds'];

/** Adds up what the workers of one `sql --profile` write to a file. */
export class ProfileReport {
  private readonly directory = mkdtempSync(join(tmpdir(), 'vgi-profile-'));
  readonly path = join(this.directory, 'counts');
  /** Kept between statements, because a prepared one is bound only once. */
  private readonly namesByAlias = new Map<string, string>();

  constructor() {
    writeFileSync(this.path, '');
  }

  /** A table of what was counted since the last one, with the slowest function first. Empty if none ran. */
  take(): string {
    const lines = readFileSync(this.path, 'utf8').split('\n').slice(0, -1);
    writeFileSync(this.path, '');
    const totals = new Map<string, Record<string, number>>();
    for (const [given, counts, alias] of lines.map((line): ProfileEntry => JSON.parse(line))) {
      if (alias) this.namesByAlias.set(alias, given);
      const name = this.namesByAlias.get(given) ?? given;
      const total = totals.get(name) ?? {};
      for (const [counter, amount] of Object.entries(counts)) total[counter] = (total[counter] ?? 0) + amount;
      totals.set(name, total);
    }
    const slowestFirst = [...totals].sort(([, a], [, b]) => (b.milliseconds ?? 0) - (a.milliseconds ?? 0));
    const columns = [...new Set([...FIRST_COLUMNS, ...[...totals.values()].flatMap(Object.keys)])];
    const rows = slowestFirst.map(([name, total]) => [
      escapeControls(name),
      ...columns.map((column) => String(Math.round(total[column] ?? 0))),
    ]);
    return rows.length > 0 ? aligned([['function', ...columns], ...rows]) : '';
  }

  close(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }
}

function aligned(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widthOf(0)) : cell.padStart(widthOf(column));
  return rows.map((row) => `${row.map(pad).join('  ')}\n`).join('');
}
