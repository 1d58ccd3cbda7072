import { type Store, type StoreSource, storeFailure } from './store.js';

export function isRedisLocation(location: string | undefined): boolean {
  return /^rediss?:\/\//i.test(location ?? '');
}

/**
 * The store at `location`, loaded on first use. A location is a Redis URL or a directory: by default
 * `VGI_WORKER_STATE_DIR`, or else one of the user's own under the system's temporary directory.
 */
export function lazyStore(location?: string): StoreSource {
  let opening: Promise<Store> | undefined;
  return () => {
    opening ??= openStore(location);
    return opening;
  };
}

async function openStore(location: string | undefined): Promise<Store> {
  if (location && isRedisLocation(location)) return new (await import('./redis/redis-store.js')).RedisStore(location);
  // The location is not quoted, since it may hold a password.
  if (location?.includes('://')) throw storeFailure('The store must be a directory, or a redis:// or rediss:// URL');
  return (await import('./local/local-store.js')).openLocalStore(location || undefined);
}
