// A client other than DuckDB may ask for a scan's splits, and then read each in a stream of its own: on any machine, and
// more than once. So a token holds the split itself, and those streams share no store.
import { createHash } from 'node:crypto';
import type { Call } from '../../../protocol/call.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { ReplyOf, RequestOf } from '../../../protocol/service.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { createStorage } from '../../state/storage.js';
import { OutputTable } from '../batches/output-table.js';
import { type BoundAs, bindCall } from '../binding/bind.js';
import { startExecution } from '../execution/execution.js';
import type { Runtime } from '../runtime.js';
import { pushedFilters } from './check-and-filter.js';
import { resultColumns } from './relation.js';
import { listWork, type Work } from './work.js';

/** The one token of a scan that cannot be divided. Its stream is an ordinary one. */
const WHOLE_SCAN = { splits: [NO_BYTES], max_workers: 1, scope: 'catalog' };
const FINGERPRINT_BYTES = 16;

/** For the `ctx` of a planned split, whose own storage would pass for one that all the splits share. */
export const WITHOUT_STORAGE = {
  storage: createStorage(() => {
    throw new Error(
      'these splits run apart, and share no ctx.storage. To have one process read them all, store something in onInit',
    );
  }),
};

export async function planSplits(
  { registry, store }: Runtime,
  request: RequestOf<'table_function_plan'>,
  call: Call,
): Promise<ReplyOf<'table_function_plan'>> {
  const site = BindRequest.decode(request.bind_call);
  const bound = await bindCall(await registry(site), site, 'TABLE', call);
  if (bound.shape !== 'table' || !bound.spec.splits) return WHOLE_SCAN;

  const columns = await resultColumns(bound, call);
  const pushdown = { filters: pushedFilters(bound.name, columns, request), orderBy: undefined, sample: undefined };
  const output = new OutputTable(bound, columns, request.projection_ids);
  const execution = startExecution(store);
  try {
    const work = await execution.setUp(() => listWork({ bound: { ...bound, pushdown }, call, output, execution }));
    // The streams of the splits could not read what `onInit` or `splits` has stored.
    if (execution.hasUsedStore) return WHOLE_SCAN;
    const fingerprint = fingerprintOf(bound);
    const { order, batchIndex, maxStreams = Infinity } = bound.spec;
    return {
      splits: work.map((one) => Buffer.concat([fingerprint, encodeState(one)])),
      max_workers: order === 'fixed' && !batchIndex ? 1 : Math.max(1, Math.min(work.length, maxStreams)),
      scope: 'catalog',
    };
  } finally {
    await execution.remove();
  }
}

/** The work that the tokens of a divided scan stand for. */
export function redeem(bound: BoundAs<'table'>, tokens: readonly Buffer[]): Work[] {
  const fingerprint = fingerprintOf(bound);
  return tokens.map((token) => {
    if (!fingerprint.equals(token.subarray(0, FINGERPRINT_BYTES))) {
      throw new Error(`${bound.name} was given a split that was planned for another call`);
    }
    return decodeState(token.subarray(FINGERPRINT_BYTES)) as Work;
  });
}

function fingerprintOf({ schemaPath, name, args }: BoundAs): Buffer {
  const call = encodeState([schemaPath, name, args]);
  return createHash('sha256').update(call).digest().subarray(0, FINGERPRINT_BYTES);
}
