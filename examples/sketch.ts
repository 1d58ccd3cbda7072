// npm install hdr-histogram-js
import { build, decodeFromCompressedBase64, encodeIntoCompressedBase64 } from 'hdr-histogram-js';
import { aggregate, BIGINT, constant, DOUBLE } from 'vgi-worker';

/** A histogram is a class instance, so a `codec` says how it is stored. */
export const latencyPercentile = aggregate({
  description: 'A percentile (0 to 100) of whole numbers from 0 up, to two significant digits, in bounded memory',
  args: { latency: BIGINT, percentile: constant(DOUBLE, { phase: 'finalize' }) },
  returns: BIGINT,
  orderDependent: false,
  onBind({ args: { percentile } }) {
    if (!(percentile >= 0 && percentile <= 100)) throw new Error('percentile must be from 0 to 100');
  },
  initialState: () => build({ bitBucketSize: 64, numberOfSignificantValueDigits: 2 }),
  update(histogram, { latency }) {
    histogram.recordValue(Number(latency));
    return histogram;
  },
  combine(source, target) {
    target.add(source);
    return target;
  },
  finalize: (histogram, { args }) => histogram.getValueAtPercentile(args.percentile),
  codec: {
    encode: (histogram) => Buffer.from(encodeIntoCompressedBase64(histogram), 'base64'),
    decode: (bytes) => decodeFromCompressedBase64(Buffer.from(bytes).toString('base64'), 64),
  },
});
