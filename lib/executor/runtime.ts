import type { Call } from '../../protocol/call.js';
import type { InitRequest } from '../../protocol/messages/functions.js';
import type { MethodName } from '../../protocol/messages/index.js';
import type { Read } from '../../protocol/record.js';
import type { Handlers, ReplyOf, RequestOf, Stream } from '../../protocol/service.js';
import type { Attached } from '../catalog/attachment.js';
import type { Registry } from '../catalog/registry.js';
import type { Shape } from '../functions/definition.js';
import type { StoreSource } from '../state/store.js';
import type { BoundAs } from './binding/bind.js';

/** What every executor is given. */
export interface Runtime {
  /** A request's catalog as it now stands. Each call checks the files for edits, so hot paths hold on to their result. */
  registry(request: Attached): Promise<Registry>;
  readonly store: StoreSource;
}

/** Runs the functions of a shape that DuckDB plans with `bind` and then reads as a stream. */
export interface StreamExecutor<TShape extends Shape> {
  /** Says what the call returns. */
  plan(bound: BoundAs<TShape>, request: RequestOf<'bind'>, call: Call): Promise<ReplyOf<'bind'>>;
  /** It must refuse a call that no longer returns what was planned, since DuckDB reads our bytes as those types. */
  open(bound: BoundAs<TShape>, request: Read<typeof InitRequest>, call: Call): Promise<Stream>;
}

/** Refuses a call whose result has changed since it was planned. Each is given as text. */
export function requireAsPlanned(name: string, planned: string, current: string): void {
  if (planned === current) return;
  throw new Error(
    `${name} returned (${planned}) when the query was planned, but now returns (${current}): plan it again`,
  );
}

/** Something that is loaded on first use, since most processes never need it. */
export class Lazy<T> {
  /** Set once it has loaded. */
  loaded: T | undefined;
  private loading: Promise<T> | undefined;

  constructor(private readonly load: () => Promise<T>) {}

  get(): Promise<T> {
    this.loading ??= this.load().then(
      (value) => (this.loaded = value),
      (error) => {
        this.loading = undefined;
        throw error;
      },
    );
    return this.loading;
  }
}

/** Handlers for `methods` that pass each call to the executor's own. The first call loads it. */
export function lazyHandlers<Name extends MethodName>(
  methods: readonly Name[],
  executor: Lazy<{ readonly handlers: Handlers<Name> }>,
): Handlers<Name> {
  const handlerOf = (name: Name) => (request: RequestOf<Name>, call: Call) =>
    executor.loaded
      ? executor.loaded.handlers[name](request, call)
      : executor.get().then(({ handlers }) => handlers[name](request, call));
  return Object.fromEntries(methods.map((name) => [name, handlerOf(name)])) as Handlers<Name>;
}
