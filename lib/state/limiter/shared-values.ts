import { isRedisLocation } from '../open.js';

/** Small texts, by name, that all of a limiter's processes can read and replace. One that was never written is empty. */
export interface SharedValues {
  /** `now` is in milliseconds, by a clock that all the processes share. `self` names this process to the others. */
  read(name: string): Promise<{ text: string; now: number; self: string }>;
  /** Replaces the text only if it is still `expected`, and gives whether it was. */
  replace(name: string, expected: string, text: string): Promise<boolean>;
  isRunning(process: string): Promise<boolean>;
}

let storeLocation: string | undefined;
let opening: Promise<SharedValues> | undefined;

/** Any callback may use a limiter, so its store is the whole process's. By default that is the user's state directory. */
export function keepLimitersIn(location: string | undefined): void {
  storeLocation = location;
}

export function sharedValues(): Promise<SharedValues> {
  opening ??= open();
  return opening;
}

async function open(): Promise<SharedValues> {
  return storeLocation && isRedisLocation(storeLocation)
    ? (await import('../redis/shared-values.js')).redisValues(storeLocation)
    : (await import('../local/shared-values.js')).localValues(storeLocation);
}
