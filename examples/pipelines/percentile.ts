import { aggregate, constant, DOUBLE } from 'vgi-worker';

/** Interpolates between the two nearest values, as DuckDB's `quantile_cont` does. */
export const percentile = aggregate({
  args: { value: DOUBLE, fraction: constant(DOUBLE) },
  returns: DOUBLE,
  orderDependent: false,
  initialState: (): number[] => [],
  update(values, { value }) {
    values.push(value);
    return values;
  },
  combine: (source, target) => target.concat(source),
  finalize(values, { args }) {
    const sorted = Float64Array.from(values).sort();
    const rank = (sorted.length - 1) * args.fraction;
    const [low, high] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
    return low === undefined || high === undefined ? null : low + (high - low) * (rank % 1);
  },
});
