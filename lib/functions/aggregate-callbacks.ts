// What holds for an aggregate's callbacks, whether the executor calls them or a function derived from the aggregate does.
import { describeValue } from '../types/values/describe.js';
import type { AggregateContext, AggregateSpec, Codec } from './aggregate.js';
import type { Phase } from './arguments.js';
import type { AnyBindContext } from './definition.js';
import type { Parameter } from './parameters.js';

type Constants = Readonly<Record<string, unknown>>;

/** The constants that the callbacks of one phase see. */
export function constantsInPhase(parameters: readonly Parameter[], all: Constants, phase: Phase): Constants {
  const seen = parameters.filter((one) => one.phase === phase || one.phase === 'all');
  return Object.fromEntries(seen.map(({ name }) => [name, all[name]]));
}

/** The contexts that the aggregate's callbacks expect in each phase, made from that of a derived function. */
export function contextsByPhase(
  parameters: readonly Parameter[],
  derived: AnyBindContext,
  own: Pick<AggregateContext, 'types' | 'returns'> & { readonly args: Constants },
): Record<Phase, AggregateContext> {
  const contextWith = (args: Constants): AggregateContext => ({
    ...derived,
    ...own,
    args,
    get signal() {
      return derived.signal;
    },
  });
  return {
    all: contextWith(own.args),
    update: contextWith(constantsInPhase(parameters, own.args, 'update')),
    finalize: contextWith(constantsInPhase(parameters, own.args, 'finalize')),
  };
}

/** The result for one state, by `finalize` or `finalizeBatch`. */
export function finalizeOne(spec: AggregateSpec, state: unknown, ctx: AggregateContext): unknown {
  return requireSync(spec.finalize ? spec.finalize(state, ctx) : requireSync(spec.finalizeBatch?.([state], ctx))?.[0]);
}

export function encodeWith(codec: Codec, state: unknown): Uint8Array {
  const bytes = requireSync(codec.encode(state));
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`expected a Uint8Array but got ${describeValue(bytes)}`);
  // The codec may write into one buffer each time.
  return new Uint8Array(bytes);
}

export function decodeWith(codec: Codec, bytes: Uint8Array): unknown {
  // The copy is aligned and fills its buffer, and the state may keep it.
  return requireState(codec.decode(new Uint8Array(bytes)));
}

export function requireState(state: unknown): unknown {
  if (state === undefined) throw new TypeError('it must return the state, but returned undefined');
  return requireSync(state);
}

export function requireSync<T>(result: T): T {
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new TypeError('it returned a promise, but the callbacks of an aggregate cannot be async');
  }
  return result;
}
