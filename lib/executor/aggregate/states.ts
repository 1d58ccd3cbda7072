// The author's callbacks, wrapped so that their mistakes are errors and their liberties do no harm. Nothing here
// knows of the store or the wire.

import { isWorkerError } from '../../../protocol/errors.js';
import { attribute } from '../../errors.js';
import type { AggregateSpec } from '../../functions/aggregate.js';
import {
  constantsInPhase,
  decodeWith,
  encodeWith,
  requireState,
  requireSync,
} from '../../functions/aggregate-callbacks.js';
import type { Phase } from '../../functions/arguments.js';
import type { AnyBindContext } from '../../functions/definition.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { copyValue, sharesContainers, toPortable } from '../../state/portable.js';
import type { SqlType } from '../../types/sql-type.js';
import { requireOnePerRow } from '../batches/vectors.js';
import type { Bound } from '../binding/bind.js';
import { type Channel, createContext } from '../binding/context.js';

/** What is kept for a group between calls: the author's state, or rows. It is never `undefined`. */
export interface Partials {
  /** Whether they are plain data, as opposed to needing the author's codec. */
  readonly isPlain: boolean;
  /** Both together, where `undefined` stands for no rows. Neither may be used afterwards. */
  combine(earlier: unknown, later: unknown): unknown;
  copy(partial: unknown): unknown;
  /** Gives the partial as it would come back from the store, or throws if it could not go there. */
  check(partial: unknown): unknown;
  encode(partial: unknown): Uint8Array;
  decode(bytes: Uint8Array): unknown;
}

export type BoundAggregate = Bound<'aggregate'>;

type Context = AnyBindContext & { readonly returns: SqlType };

/** A getter or a hidden property looks flat at a glance, so the full check is repeated this often. */
const GLANCES_PER_CHECK = 256;

/** The bind without the constants of another phase. */
export function inPhase(bound: BoundAggregate, phase: Phase): BoundAggregate {
  return { ...bound, args: constantsInPhase(bound.definition.parameters, bound.args, phase) };
}

/** The states of one call of an aggregate. */
export class States implements Partials {
  readonly isPlain: boolean;
  private readonly spec: AggregateSpec;
  private readonly context: Context;
  private readonly finalizeContext: Context;
  /** Set when `initialState` hands out the same objects again, as `() => EMPTY` does, so that each needs a copy. */
  private sharedStart: { readonly state: unknown } | false | undefined;
  private glancesLeft = 0;

  constructor(
    readonly bound: BoundAggregate,
    readonly returns: SqlType,
    readonly channel: Channel,
  ) {
    this.spec = bound.spec;
    this.isPlain = !bound.spec.codec;
    this.context = this.contextOf(bound);
    this.finalizeContext = this.contextOf(inPhase(bound, 'finalize'));
  }

  contextOf<Extra extends object>(bound: BoundAggregate, extra?: Extra): Context & Extra {
    return createContext(bound, this.channel, { returns: this.returns, ...(extra as Extra) });
  }

  start(): unknown {
    try {
      this.sharedStart ??= this.findSharedStart();
      return this.sharedStart ? this.copy(this.sharedStart.state) : requireState(this.spec.initialState(this.context));
    } catch (error) {
      throw this.failure(error, 'initialState');
    }
  }

  combine(earlier: unknown, later: unknown): unknown {
    if (earlier === undefined) return later;
    if (later === undefined) return earlier;
    try {
      return requireState(this.spec.combine?.(later, earlier, this.context));
    } catch (error) {
      throw this.failure(error, 'combine');
    }
  }

  /** The unchecked result for a state, which may not be used afterwards. `undefined` stands for no rows. */
  finish(state: unknown): unknown {
    if (state === undefined) return this.spec.empty ?? null;
    if (this.spec.finalizeBatch) return this.finishBatch([state])[0];
    try {
      return requireSync(this.spec.finalize?.(state, this.finalizeContext));
    } catch (error) {
      throw this.failure(error, 'finalize');
    }
  }

  /** Emits what {@link finish} would give for each state. */
  finishAll(states: readonly unknown[], emit: (result: unknown) => void): void {
    const filled = this.spec.finalizeBatch ? states.filter((state) => state !== undefined) : [];
    const results = filled.length > 0 && this.finishBatch(filled);
    let next = 0;
    for (const state of states) emit(results && state !== undefined ? results[next++] : this.finish(state));
  }

  copy(state: unknown): unknown {
    if (state === undefined) return undefined;
    if (!this.isPlain) return this.decode(this.encode(state));
    if (this.looksFlat(state)) return typeof state === 'object' ? { ...state } : state;
    try {
      return copyValue(state);
    } catch (error) {
      throw this.failure(error, 'state');
    }
  }

  check(state: unknown): unknown {
    if (!this.isPlain) return this.copy(state);
    if (state === undefined || this.looksFlat(state)) return state;
    try {
      toPortable(state);
      return state;
    } catch (error) {
      throw this.failure(error, 'state');
    }
  }

  encode(state: unknown): Uint8Array {
    const { codec } = this.spec;
    try {
      return codec ? encodeWith(codec, state) : encodeState(state);
    } catch (error) {
      throw this.failure(error, codec ? 'codec.encode' : 'state');
    }
  }

  decode(bytes: Uint8Array): unknown {
    const { codec } = this.spec;
    try {
      return codec ? decodeWith(codec, bytes) : decodeState(bytes);
    } catch (error) {
      throw this.failure(error, codec ? 'codec.decode' : 'state');
    }
  }

  failure(error: unknown, where: string, row?: string): Error {
    const advised =
      isWorkerError(error, 'unstorable') && where === 'state'
        ? new TypeError(`${error.message}. Keep plain data in the state, or give the aggregate a codec`)
        : error;
    return attribute(advised, `${this.bound.name} (${where})`, row);
  }

  private finishBatch(states: unknown[]): ArrayLike<unknown> {
    const count = states.length;
    try {
      const results = requireSync(this.spec.finalizeBatch?.(states, this.finalizeContext));
      requireOnePerRow(results, count);
      return results;
    } catch (error) {
      throw this.failure(error, 'finalizeBatch');
    }
  }

  /** Most states are a counter or a record of counters, which need no walk to be checked or copied. */
  private looksFlat(state: unknown): boolean {
    if (!isPlainObject(state)) return isSimple(state);
    for (const key in state) if (!isSimple(state[key])) return false;
    if (this.glancesLeft-- > 0) return true;
    this.glancesLeft = GLANCES_PER_CHECK;
    return false;
  }

  private findSharedStart(): { state: unknown } | false {
    const [first, second] = [0, 1].map(() => requireState(this.spec.initialState(this.context)));
    const isShared = this.isPlain ? sharesContainers(this.check(first), second) : first === second;
    const start = isShared && { state: this.copy(first) };
    // The first state that has had rows gets the full check too.
    this.glancesLeft = 0;
    return start;
  }
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function isSimple(value: unknown): boolean {
  return (
    typeof value === 'number' || typeof value === 'bigint' || typeof value === 'string' || typeof value === 'boolean'
  );
}
