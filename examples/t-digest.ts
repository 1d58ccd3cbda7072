// npm install tdigest
import { TDigest } from 'tdigest';
import { aggregate, constant, DOUBLE } from 'vgi-worker';

export const digestQuantile = aggregate({
  description: 'An estimate of a quantile (0 to 1) of finite numbers, in bounded memory, best near the extremes',
  args: { value: DOUBLE, quantile: constant(DOUBLE, { phase: 'finalize' }) },
  returns: DOUBLE,
  orderDependent: false,
  onBind({ args: { quantile } }) {
    if (!(quantile >= 0 && quantile <= 1)) throw new Error('quantile must be from 0 to 1');
  },
  initialState: () => new TDigest(),
  update(digest, { value }) {
    if (!Number.isFinite(value)) throw new Error(`a t-digest cannot hold ${value}`);
    digest.push(value);
    return digest;
  },
  combine(source, target) {
    target.push_centroid(source.toArray());
    return target;
  },
  finalize: (digest, { args }) => digest.percentile(args.quantile),
  codec: {
    encode: (digest) => Buffer.from(JSON.stringify(digest.toArray())),
    decode(bytes) {
      const digest = new TDigest();
      digest.push_centroid(JSON.parse(Buffer.from(bytes).toString()));
      return digest;
    },
  },
});
