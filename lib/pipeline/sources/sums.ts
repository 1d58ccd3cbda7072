/** The arithmetic of finding totals: which rows equal the sum of others, and how unlikely that is to be chance. */

/** How many earlier places a sum may start from. */
const MAX_STARTS = 100;

/** Some consecutive rows of a table. With no rows, it marks a place where a section may start. */
export interface Sum {
  /** For each column of amounts, their sum, and how many of them are not zero. */
  readonly amounts: number[];
  readonly counts: number[];
  rows: number;
}

export function emptySum(width: number): Sum {
  return { amounts: new Array(width).fill(0), counts: new Array(width).fill(0), rows: 0 };
}

export function addTo(sum: Sum, { amounts, counts, rows }: Sum): void {
  for (let at = 0; at < amounts.length; at++) {
    sum.amounts[at] = (sum.amounts[at] ?? 0) + (amounts[at] ?? 0);
    sum.counts[at] = (sum.counts[at] ?? 0) + (counts[at] ?? 0);
  }
  sum.rows += rows;
}

export function isSum(amount: number, sum: number): boolean {
  return amount !== 0 && Math.abs(amount - sum) < 1e-6 + Math.abs(sum) * 1e-11;
}

/**
 * Finds which of the `tested` parts equal the sum of the rows before them, back to the top or to the start of a section.
 * Gives the evidence for each that does.
 */
export function matchSums(parts: readonly Sum[], tested: ReadonlySet<Sum>): Map<Sum, number> {
  const matches = new Map<Sum, number>();
  const running = emptySum(parts[0]?.amounts.length ?? 0);
  const snapshot = (): Sum => ({ amounts: [...running.amounts], counts: [...running.counts], rows: running.rows });
  const top = snapshot();
  const starts: Sum[] = [];
  for (const part of parts) {
    const evidences = tested.has(part) ? [top, ...starts].map((start) => evidenceOf(part, start, running)) : [];
    const best = Math.max(-1, ...evidences);
    if (best < 0) addTo(running, part);
    else {
      matches.set(part, best);
      // A later sum may cover this one's rows whole, but not in part.
      starts.length = evidences.indexOf(best);
    }
    if (best >= 0 || part.rows === 0) starts.push(snapshot());
    if (starts.length > MAX_STARTS) starts.shift();
  }
  return matches;
}

/**
 * -1 unless an amount of the row is the sum of the rows between two running sums. Each digit of such an amount makes
 * chance less likely and counts 1, as does each row past the second that it adds up. To equal one row counts nothing.
 */
function evidenceOf({ amounts }: Sum, from: Sum, to: Sum): number {
  let evidence: number | undefined;
  let others = 0;
  for (const [at, amount] of amounts.entries()) {
    if (isSum(amount, (to.amounts[at] ?? 0) - (from.amounts[at] ?? 0))) {
      const count = (to.counts[at] ?? 0) - (from.counts[at] ?? 0);
      const digits = Math.abs(amount)
        .toExponential()
        .replace(/\.|e.*/g, '').length;
      evidence = (evidence ?? 0) + (count > 1 ? Math.min(digits, 5) + Math.min(count, 6) - 2 : 0);
    } else if (amount !== 0) others++;
  }
  // An amount that is no sum may be an average or a share, but it may also show that the rest is chance.
  return evidence === undefined ? -1 : Math.max(0, evidence - 2 * others);
}
