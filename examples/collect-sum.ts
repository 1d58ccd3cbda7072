import { BIGINT, buffering, HUGEINT, TABLE } from 'vgi-worker';

export const collectSum = buffering({
  description: 'Sums the column value, storing one partial sum for each batch',
  args: { data: TABLE({ value: BIGINT }) },
  columns: { sum: HUGEINT },
  async process(batch, { storage }) {
    let sum = 0n;
    for (const { value } of batch) sum += value ?? 0n;
    await storage.append('sums', sum);
  },
  async *finalize({ storage }) {
    let sum = 0n;
    for await (const partial of storage.scan('sums')) if (typeof partial === 'bigint') sum += partial;
    yield { sum };
  },
});
