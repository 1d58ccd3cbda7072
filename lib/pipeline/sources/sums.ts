/** The arithmetic of finding totals: which rows equal the sum of others, and how unlikely that is to be chance. */

/** How many earlier places a sum may start from. */
const MAX_STARTS = 100;
/** Amounts of both signs often add up to a number with fewer digits than this by chance, however many they are. */
const MANY_DIGITS = 4;
const ROUNDING = 1e-6;
/** An amount that is more times a price than this has that divisor by chance. */
const MAX_QUANTITY = 20;

/** Some consecutive rows of a table. With no rows, it marks a place where a section may start. */
export interface Sum {
  /** For each column of amounts, their sum, their sum without signs, and how many of them are not zero. */
  readonly amounts: number[];
  readonly sizes: number[];
  readonly counts: number[];
  rows: number;
}

/** A row that equals the sum of others. */
export interface Match {
  readonly evidence: number;
  /** Whether those are all the rows before it. */
  readonly isFromTop: boolean;
}

export function emptySum(width: number): Sum {
  const zeros = (): number[] => new Array(width).fill(0);
  return { amounts: zeros(), sizes: zeros(), counts: zeros(), rows: 0 };
}

export function sumOfRow(amounts: number[]): Sum {
  return { amounts, sizes: amounts.map(Math.abs), counts: amounts.map((amount) => Number(amount !== 0)), rows: 1 };
}

export function addTo(sum: Sum, { amounts, sizes, counts, rows }: Sum): void {
  for (let at = 0; at < amounts.length; at++) {
    sum.amounts[at] = (sum.amounts[at] ?? 0) + (amounts[at] ?? 0);
    sum.sizes[at] = (sum.sizes[at] ?? 0) + (sizes[at] ?? 0);
    sum.counts[at] = (sum.counts[at] ?? 0) + (counts[at] ?? 0);
  }
  sum.rows += rows;
}

export function isSum(amount: number, sum: number): boolean {
  return amount !== 0 && Math.abs(amount - sum) < ROUNDING + Math.abs(sum) * 1e-11;
}

/** Finds which of the `tested` parts equal the sum of the rows before them, back to the top or to the start of a section. */
export function matchSums(parts: readonly Sum[], tested: ReadonlySet<Sum>): Map<Sum, Match> {
  const matches = new Map<Sum, Match>();
  const running = emptySum(parts[0]?.amounts.length ?? 0);
  const snapshot = (): Sum => {
    const copy = emptySum(running.amounts.length);
    addTo(copy, running);
    return copy;
  };
  const top = snapshot();
  const starts: Sum[] = [];
  for (const part of parts) {
    const evidences = tested.has(part) ? [top, ...starts].map((start) => evidenceOf(part, start, running)) : [];
    const best = Math.max(-1, ...evidences);
    if (best < 0) addTo(running, part);
    else {
      matches.set(part, { evidence: best, isFromTop: evidences[0] === best });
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
 * chance less likely and counts 1, as does each row past the second that it adds up. To equal one row counts nothing, and
 * nor does a sum of zero.
 */
function evidenceOf({ amounts }: Sum, from: Sum, to: Sum): number {
  const between = (part: 'amounts' | 'sizes' | 'counts', at: number): number =>
    (to[part][at] ?? 0) - (from[part][at] ?? 0);
  if (!amounts.some(Boolean)) {
    const cancelsOut = (at: number): boolean =>
      between('counts', at) > 1 && Math.abs(between('amounts', at)) < ROUNDING;
    return amounts.some((_, at) => cancelsOut(at)) ? 0 : -1;
  }

  let evidence: number | undefined;
  let mostDigits = 0;
  let others = 0;
  for (const [at, amount] of amounts.entries()) {
    if (isSum(amount, between('amounts', at))) {
      const count = between('counts', at);
      const size = Number(between('sizes', at).toFixed(4));
      // A sum of amounts with cents is no likelier for being small or round.
      const digits = Math.max(digitsOf(amount), Number.isInteger(size) ? 0 : digitsOf(size) - 1);
      mostDigits = Math.max(mostDigits, digits);
      // Rows that cancel each other out count for nothing.
      const rows = digits >= MANY_DIGITS ? count : Math.round((count * Math.abs(amount)) / size);
      evidence = (evidence ?? 0) + (count > 1 ? Math.min(digits, 6) + Math.max(0, Math.min(rows, 6) - 2) : 0);
    } else if (amount !== 0) others++;
  }
  // An amount that is no sum may be an average or a share, but it may also show that the rest is chance.
  const doubt = mostDigits >= MANY_DIGITS ? Math.min(others, 1) : 2 * others;
  return evidence === undefined ? -1 : Math.max(0, evidence - doubt);
}

/**
 * About how many digits chance would have to get right for a row to be the sum of all the `rest`, or -1 if it is not
 * their sum. `steps` are the amounts that each column counts in. Up to `ownDigits` of the sum's digits count
 * whatever the step.
 */
export function rarityOf({ amounts }: Sum, rest: Sum, steps: readonly number[], ownDigits: number): number {
  const isZero = !amounts.some(Boolean);
  let digits = 0;
  let rows = 0;
  let others = 0;
  for (const [at, amount] of amounts.entries()) {
    const [sum = 0, size = 0, count = 0] = [rest.amounts[at], rest.sizes[at], rest.counts[at]];
    if (isZero ? count > 1 && Math.abs(sum) < ROUNDING : isSum(amount, sum)) {
      const inSteps = String(Math.round(size / (steps[at] ?? 1))).length;
      if (count > 1) digits += Math.max(inSteps, Math.min(digitsOf(amount), ownDigits));
      rows = Math.max(rows, 1, Math.round((count * Math.abs(amount)) / size));
    } else if (amount !== 0) others++;
  }
  if (rows === 0 || (others > 0 && digits < MANY_DIGITS)) return -1;
  return digits + Math.max(0, Math.min(rows - 2, digits - 1)) - Math.min(others, 1);
}

/** The round amount, such as 0.05 or 100, of which all are multiples. Digits below it are not left to chance. */
export function stepOf(amounts: readonly number[]): number {
  return commonDivisor([...amounts, 1000]);
}

/** Whether the amounts end as prices do, or are a few times one price. 19.99 and 39.98 make 59.97 as 1 and 2 make 3. */
export function arePrices(amounts: readonly number[]): boolean {
  const cents = amounts.map((amount) => Math.round(Math.abs(amount) * 100) % 100);
  if (cents.some((end) => end >= 95) && cents.every((end) => end >= 95 || [0, 49, 50].includes(end))) return true;
  const price = commonDivisor(amounts);
  return price > stepOf(amounts) && amounts.every((amount) => Math.abs(amount) <= MAX_QUANTITY * price);
}

/** The largest amount of which all are multiples, to four decimals. */
function commonDivisor(amounts: readonly number[]): number {
  const gcd = (a: number, b: number): number => (b > 0 ? gcd(b, a % b) : a);
  return amounts.map((amount) => Math.round(Math.abs(amount) * 1e4)).reduce(gcd, 0) / 1e4;
}

function digitsOf(amount: number): number {
  return amount.toExponential().replace(/[-.]|e.*/g, '').length;
}
