import { ANY, aggregate, BIGINT, constant, DOUBLE, VARCHAR, varargs } from 'vgi-worker';

/** No arguments, the batch form, and a result other than NULL for no rows. */
export const vgiCount = aggregate({
  description: 'The number of rows',
  args: {},
  returns: BIGINT,
  orderDependent: false,
  empty: 0,
  initialState: () => 0,
  updateBatch(counts, groupIds) {
    for (const group of groupIds) counts[group] = (counts[group] ?? 0) + 1;
  },
  combine: (source, target) => target + source,
  finalize: (count) => count,
});

export const vgiSum = aggregate({
  description: 'The sum of whole numbers',
  args: { value: BIGINT },
  returns: BIGINT,
  orderDependent: false,
  initialState: () => 0n,
  update: (total, { value }) => total + value,
  combine: (source, target) => target + source,
  finalize: (total) => total,
});

/** A state of several fields, changed in place. */
export const vgiAvg = aggregate({
  description: 'The mean',
  args: { value: DOUBLE },
  returns: DOUBLE,
  orderDependent: false,
  initialState: () => ({ total: 0, count: 0 }),
  update(state, { value }) {
    state.total += value;
    state.count++;
    return state;
  },
  combine: (source, target) => ({ total: target.total + source.total, count: target.count + source.count }),
  finalize: ({ total, count }) => total / count,
});

/** Two columns. A row is skipped if either is NULL. */
export const vgiWeightedSum = aggregate({
  description: 'The sum of value times weight',
  args: { value: DOUBLE, weight: DOUBLE },
  returns: DOUBLE,
  orderDependent: false,
  initialState: () => 0,
  update: (total, { value, weight }) => total + value * weight,
  combine: (source, target) => target + source,
  finalize: (total) => total,
});

/** Order matters here, so `vgi_listagg(name ORDER BY name)` works. */
export const vgiListagg = aggregate({
  description: 'The values, joined by commas',
  args: { value: VARCHAR },
  returns: VARCHAR,
  initialState: (): string[] => [],
  update(values, { value }) {
    values.push(value);
    return values;
  },
  combine: (source, target) => target.concat(source),
  finalize: (values) => values.join(','),
});

/** A constant, checked when the query is planned and used only at the end. */
export const vgiPercentile = aggregate({
  description: 'The value below which this fraction of the values lie',
  args: { value: DOUBLE, percentile: constant(DOUBLE, { phase: 'finalize' }) },
  returns: DOUBLE,
  orderDependent: false,
  onBind({ args: { percentile } }) {
    if (!Number.isFinite(percentile)) throw new Error('percentile must be a finite number');
    if (percentile < 0 || percentile > 1) throw new Error('percentile must be in [0, 1]');
  },
  initialState: (): number[] => [],
  update(values, { value }) {
    values.push(value);
    return values;
  },
  combine: (source, target) => target.concat(source),
  finalize(values, { args: { percentile } }) {
    const sorted = Float64Array.from(values).sort();
    return sorted[Math.min(Math.floor(percentile * sorted.length), sorted.length - 1)] ?? null;
  },
});

type Numeric = number | bigint;

function plus(total: Numeric | null, value: Numeric | null): Numeric | null {
  if (total === null || value === null) return total ?? value;
  return typeof total === 'bigint' ? total + BigInt(value) : total + Number(value);
}

/** The result has the argument's type. */
export const vgiGenericSum = aggregate({
  description: 'The sum of integers or floating-point numbers, in their own type',
  args: { value: ANY },
  returns: ({ types }) => types.value,
  orderDependent: false,
  onBind({ types }) {
    if (!/(INT|INTEGER|FLOAT|DOUBLE)$/.test(types.value.id))
      throw new Error(`cannot add values of type ${types.value}`);
  },
  initialState: (): Numeric | null => null,
  update: (total, { value }) => plus(total, value as Numeric),
  combine: (source, target) => plus(target, source),
  finalize: (total) => total,
});

/** Any number of columns. A NULL in one of them should not drop the whole row, so NULLs are delivered. */
export const vgiSumAll = aggregate({
  description: 'The sum over all arguments and rows',
  args: { values: varargs(DOUBLE) },
  returns: DOUBLE,
  nullHandling: 'special',
  orderDependent: false,
  onBind({ types }) {
    if (types.values.length === 0) throw new Error('requires at least 1 value');
  },
  initialState: (): Numeric | null => null,
  update: (total, { values }) => values.reduce(plus, total),
  combine: (source, target) => plus(target, source),
  finalize: (total) => (total === null ? null : Number(total)),
});
