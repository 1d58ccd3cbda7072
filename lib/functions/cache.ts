import type { Awaitable } from '../../protocol/call.js';
import type { AnyDefinition, AtBind, Shape } from './definition.js';
import { checkKeys, hasStorage } from './options.js';
import type { RemoteSpec } from './remote.js';
import type { Resources } from './resource.js';

/** Keeps a function's results, so that later queries need not call it. */
export interface CacheSpec<TContext = unknown> {
  /** How long a result may be used, in whole seconds. */
  readonly ttlSeconds: AtBind<number | bigint, TContext>;
  /** With `transaction`, a result is used again only within the transaction that made it. */
  readonly scope?: 'transaction';
  /**
   * Names the present state of the source, such as its ETag or the time of its last change. A result whose time is up is
   * used again if this is still what it was.
   */
  etag?(bind: TContext): Awaitable<string>;
}

/** The option as it was given. An aggregate has none. @internal */
export function cacheOf({ spec }: Pick<AnyDefinition, 'spec'>): CacheSpec<never> | false | undefined {
  return 'cache' in spec ? spec.cache : undefined;
}

/** Whether each row of arguments has a result of its own: a scalar, or a row transform. @internal */
export function isPerValue({ shape, traits }: AnyDefinition): boolean {
  return shape === 'scalar' || traits.input_from_args === true;
}

interface CachedSpec {
  readonly cache?: CacheSpec<never> | false;
  readonly resources?: Resources;
}

/** @param conflict says which other option rules out this cache, if one does */
export function checkCache(shape: Shape, spec: CachedSpec, conflict: string | false): void {
  const { cache } = spec;
  if (cache === undefined || cache === false) return;
  checkKeys('cache', cache, { ttlSeconds: 'any', scope: ['transaction'], etag: 'function' });
  if (typeof cache.ttlSeconds !== 'function') requireSeconds(cache.ttlSeconds);
  const obstacle =
    conflict ||
    (hasStorage(spec, 'attachment') && 'attachmentStorage, since attachments share results') ||
    (hasStorage(spec, 'transaction') && !cache.scope && "transactionStorage, unless its scope is 'transaction'");
  if (obstacle) throw new TypeError(`${shape}() cannot have cache with ${obstacle}`);
}

/** What rules out the cache of a function whose results are kept for each value. */
export function perValueConflict(spec: RemoteSpec & CachedSpec): string | false {
  const { scope } = spec.cache || {};
  return spec.memoize ? 'memoize' : scope !== undefined && 'a scope, which is for whole results';
}

export function requireSeconds(ttlSeconds: unknown): number {
  const seconds = typeof ttlSeconds === 'bigint' ? Number(ttlSeconds) : ttlSeconds;
  if (Number.isSafeInteger(seconds) && (seconds as number) >= 0) return seconds as number;
  throw new TypeError('ttlSeconds must be a whole number, 0 or above');
}
