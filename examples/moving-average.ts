import { DOUBLE, INTEGER, named, TABLE, tableInOut } from 'vgi-worker';

export const movingAverage = tableInOut({
  description: 'Adds the mean of value over this row and those just before it. NULLs take a place but are not counted',
  examples: ['FROM moving_average((SELECT day, price AS value FROM prices ORDER BY day), size := 7)'],
  args: { data: TABLE({ value: DOUBLE }), size: named(INTEGER, 3) },
  columns: ({ types }) => ({ ...types.data, average: DOUBLE }),
  onBind({ args }) {
    if (args.size < 1) throw new Error('size must be at least 1');
  },
  initialState: (): (number | null)[] => [],
  *process(batch, { args, state: recent }) {
    for (const row of batch) {
      if (recent.push(row.value) > args.size) recent.shift();
      const values = recent.filter((value) => value !== null);
      const average = values.length > 0 ? values.reduce((sum, value) => sum + value) / values.length : null;
      yield { ...row, average };
    }
  },
});
