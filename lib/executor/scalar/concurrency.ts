interface Tasks {
  compute(index: number): unknown;
  /** Called at the first failure, so that the tasks still in flight can be told to stop. */
  onFailure(): void;
}

/** Computes `count` values, at most `limit` at a time. After a failure it starts no more, and waits for the rest. */
export async function computeConcurrently(count: number, limit: number, tasks: Tasks): Promise<unknown[]> {
  const values: unknown[] = new Array(count);
  const failures: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      while (next < count && failures.length === 0) {
        const index = next++;
        values[index] = await tasks.compute(index);
      }
    } catch (error) {
      if (failures.push(error) === 1) tasks.onFailure();
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, count) }, work));
  if (failures.length > 0) throw failures[0];
  return values;
}
