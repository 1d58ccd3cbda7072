import type { Awaitable } from '../../protocol/call.js';
import type { Storage } from '../state/storage.js';
import { checkKeys } from './options.js';

export interface ResourceSpec<TValue = unknown> {
  /** Runs once in a process, before the first callback that needs the resource. If it fails, the next query tries again. */
  open(): Awaitable<TValue>;
  /** Runs when the process ends, and before the resource is opened again after an edit. */
  close?(value: TValue): unknown;
}

export type StorageScope = 'transaction' | 'attachment';

/** Something costly that functions share, such as a model or a pool of connections. List it among their `resources`. */
export class Resource<TValue = unknown> {
  /** @internal */
  constructor(spec: ResourceSpec<TValue>, scope?: StorageScope) {
    this.spec = spec;
    this.scope = scope;
  }

  /** Set for storage that the worker supplies to each call. @internal */
  readonly scope: StorageScope | undefined;
  readonly spec: ResourceSpec<TValue>;
}

/** A function's resources, by their names in `ctx.resources`. */
export interface Resources {
  readonly [name: string]: Resource;
}

export type ResourceValues<TResources> = {
  readonly [Name in keyof TResources]: TResources[Name] extends Resource<infer TValue> ? TValue : never;
} & {};

/** Defines something that is opened once in each process, and closed at its end. */
export function resource<TValue>(spec: ResourceSpec<TValue>): Resource<TValue> {
  checkKeys('resource()', spec, { open: 'function', close: 'function' });
  if (!spec.open) throw new TypeError('resource() needs open');
  return new Resource(spec);
}

/** Only a test, or `register`, would open one of these. */
function storageOf(scope: StorageScope): Resource<Storage> {
  const open = (): never => {
    throw new Error(`${scope}Storage exists only in an attached catalog. In a test, give it in the option resources`);
  };
  return new Resource<Storage>({ open }, scope);
}

/** Among `resources`, values that all calls in one DuckDB transaction share. Only for a table function, or one with a `TABLE`. */
export const transactionStorage: Resource<Storage> = storageOf('transaction');

/** Among `resources`, values that all calls through one `ATTACH` share. They expire after six hours without use. */
export const attachmentStorage: Resource<Storage> = storageOf('attachment');
