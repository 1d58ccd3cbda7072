import { buffering, DOUBLE, INTEGER, type Row, TABLE } from 'vgi-worker';

type Scored = Row<{ score: typeof DOUBLE }>;

/** As in `ORDER BY score DESC`: NaN above every number, and NULL last. */
function descending({ score: a }: Scored, { score: b }: Scored): number {
  const rank = (score: number | null): number => (score === null ? -1 : Number(Number.isNaN(score)));
  return rank(b) - rank(a) || Number(b) - Number(a) || 0;
}

export const topK = buffering({
  description: 'The k rows with the highest score. Only k rows of each batch are stored',
  args: { k: INTEGER, data: TABLE({ score: DOUBLE }) },
  onBind({ args }) {
    if (args.k < 0) throw new Error('k must not be negative');
  },
  process: (batch, { args, storage }) => storage.append('best', [...batch].sort(descending).slice(0, args.k)),
  async *finalize({ args, storage }) {
    let best: Scored[] = [];
    for await (const rows of storage.scan('best'))
      best = [...best, ...(rows as Scored[])].sort(descending).slice(0, args.k);
    yield* best;
  },
});
