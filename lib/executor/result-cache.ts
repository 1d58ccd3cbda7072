// Whole results are kept by DuckDB, and the worker only labels them. Results for each value are kept in a memo. DuckDB can
// keep those too, but only with a setting that merges 0.0 with -0.0, and under a key that leaves out the arguments' types.
import { createHash } from 'node:crypto';
import type { Call } from '../../protocol/call.js';
import { emptyBatch, encodeBatch } from '../../protocol/ipc/encode-batch.js';
import type { DecodedBatch } from '../../protocol/ipc/stream.js';
import type { InitRequest } from '../../protocol/messages/functions.js';
import type { Read } from '../../protocol/record.js';
import type { Stream } from '../../protocol/service.js';
import { type Attached, decodeAttachment } from '../catalog/attachment.js';
import type { Registry } from '../catalog/registry.js';
import { attributed } from '../errors.js';
import { cacheOf, isPerValue, requireSeconds } from '../functions/cache.js';
import type { MemoSpec } from '../functions/remote.js';
import { describeValue } from '../types/values/describe.js';
import { atBind, type BoundAs } from './binding/bind.js';
import { checkedRowId } from './relation/relation.js';

/** By their names after `vgi.cache.`. Those that are falsy are left out. */
type Labels = Readonly<Record<string, string | false | undefined>>;

const MEMO = { name: 'vgi-result-cache', maxMegabytes: 256 };

interface CachedCall {
  readonly registry: Registry;
  readonly attached: Attached;
  readonly request: Read<typeof InitRequest>;
  readonly call: Call;
}

/** Opens the stream of a function that has the option `cache`. */
export async function cachedStream<B extends BoundAs>(
  bound: B,
  { registry, attached, request, call }: CachedCall,
  open: (bound: B) => Promise<Stream>,
): Promise<Stream> {
  const cache = cacheOf(bound);
  // A scan that is told of a limit or a sample may leave rows out, and a write would not empty the cache.
  const isPartial = request.order_by_column_name !== null || request.tablesample_percentage !== null;
  // Of the two scans of late materialisation, one must not be older than the other.
  const mustBeLive = bound.scanned?.operations.length || checkedRowId(bound, request) !== undefined;
  if (!cache || isPartial || mustBeLive) return labelled(await open(bound), { no_store: '1' });

  const seconds = await atBind<unknown>(bound, call, 'ttlSeconds', cache.ttlSeconds);
  const ttl = await attributed(bound.name, () => requireSeconds(seconds));
  // It is taken before any row. If the source changes in between, the next query only reads it again.
  const state = cache.etag && requireText(bound, await atBind<unknown>(bound, call, 'etag', cache.etag));
  const perValue = isPerValue(bound.definition);

  if (!bound.mayLabel) {
    // As in DuckDB's cache, nothing passes from one attachment to another, which may have another environment.
    const id = decodeAttachment(attached.attach_opaque_data)?.id.toString('hex');
    if (!perValue || !id || (ttl === 0 && state === undefined)) return open(bound);
    const version = JSON.stringify([id, registry.fingerprint, state]);
    const memoize: MemoSpec = { ...MEMO, version, ttlSeconds: state === undefined ? ttl : undefined };
    return open({ ...bound, spec: { ...bound.spec, memoize } });
  }
  const labels = { ttl: String(ttl), scope: cache.scope };
  if (state !== undefined) return revalidated(await open(bound), labels, state);
  const { partition_kind, filter_pushdown } = bound.definition.traits;
  const isByPartition = partition_kind === 'SINGLE_VALUE_PARTITIONS' && filter_pushdown === true;
  return labelled(await open(bound), { ...labels, per_value: perValue && '1', partition_scope: isByPartition && '1' });
}

function requireText({ name }: BoundAs, etag: unknown): string {
  if (typeof etag === 'string') return etag;
  throw new TypeError(`${name} (etag): expected text but got ${describeValue(etag)}`);
}

function labelled(stream: Stream, labels: Labels): Stream {
  const entries = entriesOf(labels);
  return {
    ...stream,
    async answer(input) {
      const batch = await stream.answer(input);
      return batch && { ...batch, metadata: new Map([...(batch.metadata ?? []), ...entries]) };
    },
  };
}

/** Answers "not modified" in place of the rows when DuckDB shows that it holds them. */
function revalidated(stream: Stream, labels: Labels, state: string): Stream {
  let isOver = false;
  return {
    ...stream,
    answer(input) {
      if (isOver) return null;
      const etag = etagOf(state, stream.mode === 'exchange' ? input : undefined);
      const validated = { ...labels, etag, revalidatable: '1' };
      if (input.metadata.get('vgi.cache.if_none_match') !== etag) return labelled(stream, validated).answer(input);
      isOver = stream.mode === 'producer';
      return emptyBatch(stream.schema, new Map(entriesOf({ ...validated, not_modified: '1' })));
    },
  };
}

/** An answer to a batch of input stands for that batch too. */
function etagOf(state: string, input: DecodedBatch | undefined): string {
  const digest = createHash('sha256').update(state);
  for (const frame of input ? encodeBatch(input.schema, { ...input, metadata: undefined }) : []) digest.update(frame);
  return digest.digest('base64url');
}

function entriesOf(labels: Labels): [string, string][] {
  return Object.entries(labels).flatMap(([name, value]) => (value ? [[`vgi.cache.${name}`, value]] : []));
}
