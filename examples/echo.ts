import { TABLE, tableInOut } from 'vgi-worker';

export const echo = tableInOut({
  description: 'Returns its input unchanged',
  args: { data: TABLE() },
  *process(batch) {
    yield batch;
  },
});
