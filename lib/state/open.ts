import type { Store, StoreSource } from './store.js';

export function isRedisLocation(location: string | undefined): location is string {
  return /^rediss?:\/\//.test(location ?? '');
}

/**
 * The store at `location`, loaded on first use. A location is a Redis URL or a directory: by default
 * `VGI_WORKER_STATE_DIR`, or else one of the user's own under the system's temporary directory.
 */
export function lazyStore(location?: string): StoreSource {
  let opening: Promise<Store> | undefined;
  return () => {
    opening ??= isRedisLocation(location)
      ? import('./redis/redis-store.js').then(({ RedisStore }) => new RedisStore(location))
      : import('./local/local-store.js').then(({ openLocalStore }) => openLocalStore(location));
    return opening;
  };
}
