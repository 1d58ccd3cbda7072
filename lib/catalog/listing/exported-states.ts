// `exportState` publishes two more aggregates: `f_state`, which stops short of `finalize` and gives the state as a BLOB,
// and `f_merge`, which combines such BLOBs and finalizes them.
import { isDeepStrictEqual } from 'node:util';
import { type AggregateContext, type AggregateSpec, aggregate, commonOptionsOf } from '../../functions/aggregate.js';
import {
  contextsByPhase,
  decodeWith,
  encodeWith,
  finalizeOne,
  requireState,
} from '../../functions/aggregate-callbacks.js';
import { constant, type Phase } from '../../functions/arguments.js';
import { type AnyDefinition, untyped } from '../../functions/definition.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { decodeLabel, encodeLabel, type Label, readExported, writeExported } from '../../state/exported-state.js';
import { BLOB, requireSqlType, type SqlType } from '../../types/sql-type.js';
import { describeValue } from '../../types/values/describe.js';

type Aggregate = AnyDefinition<'aggregate'>;
type Contexts = Record<Phase, AggregateContext>;

/** The state of `f_merge`: the aggregate's, and the label of the BLOBs that went into it. It is null before the first. */
type Merged = { readonly label: string; readonly state: unknown } | null;

/** @param qualifiedName the aggregate's, with its schema */
export function stateAggregate(qualifiedName: string, definition: Aggregate): Aggregate {
  const { spec, parameters } = definition;
  const { update, updateBatch, combine } = spec;
  const returns = fixedResultType(spec);
  const contextsOf = remembered((ctx: AggregateContext) => contextsByPhase(parameters, ctx, { ...ctx, returns }));
  const labelOf = remembered(({ args, types }: AggregateContext) => {
    const open = parameters.filter(({ type }) => type.id === 'ANY');
    const typeNames = Object.fromEntries(open.map(({ name }) => [name, String(types[name])]));
    return encodeLabel({ ...identity(qualifiedName, spec), constants: args, types: typeNames });
  });
  // The label needs every constant at the end.
  const forUpdateOnly = parameters.filter(({ phase }) => phase === 'update');
  const widened = forUpdateOnly.map(({ name, type, default: value }) => [name, constant(type, { default: value })]);

  return derived({
    ...commonOptionsOf(spec),
    description: `The state of ${qualifiedName}, for its _merge function`,
    args: { ...spec.args, ...Object.fromEntries(widened) },
    returns: BLOB,
    nullHandling: spec.nullHandling,
    onBind: spec.onBind,
    orderDependent: spec.orderDependent,
    distinctDependent: spec.distinctDependent,
    codec: spec.codec,
    initialState: (ctx) => spec.initialState(contextsOf(ctx).all),
    update: update && ((state, args, ctx) => update.call(spec, state, args, contextsOf(ctx).update)),
    updateBatch:
      updateBatch && ((states, ids, columns, ctx) => updateBatch.call(spec, states, ids, columns, { ...ctx, returns })),
    combine: (source, target, ctx) => combine?.call(spec, source, target, contextsOf(ctx).all),
    finalize: (state, ctx) => writeExported(labelOf(ctx), encodeOwn(spec, state)),
  });
}

export function mergeAggregate(qualifiedName: string, definition: Aggregate): Aggregate {
  const { spec, parameters } = definition;
  const returns = fixedResultType(spec);
  const types = Object.fromEntries(
    parameters.map(({ name, kind, type }) => [name, kind === 'varargs' ? [type] : type]),
  ) as AggregateContext['types'];
  // Nearly every BLOB of a query has the same label, so it is decoded and checked once.
  const latestOf = remembered((_: AggregateContext): { label?: string; contexts?: Contexts } => ({}));

  function contextsFor(label: string, ctx: AggregateContext): Contexts {
    const latest = latestOf(ctx);
    if (latest.label === label && latest.contexts) return latest.contexts;
    const { constants } = requireOwn(readLabel(label), qualifiedName, definition);
    latest.contexts = contextsByPhase(parameters, ctx, { args: constants, types, returns });
    latest.label = label;
    return latest.contexts;
  }

  function combine(source: Merged, target: Merged, ctx: AggregateContext): Merged {
    if (!source || !target) return source ?? target;
    if (source.label !== target.label) requireAlike(readLabel(source.label), readLabel(target.label));
    const state = spec.combine?.(source.state, target.state, contextsFor(target.label, ctx).all);
    return { label: target.label, state: requireState(state) };
  }

  return derived<Merged>({
    ...commonOptionsOf(spec),
    description: `The result of ${qualifiedName}, from states that its _state function gave`,
    args: { state: BLOB },
    returns,
    empty: spec.empty,
    orderDependent: spec.orderDependent,
    distinctDependent: spec.distinctDependent,
    codec: spec.codec && {
      encode: (merged) => encodeState(merged && [merged.label, encodeOwn(spec, merged.state)]),
      decode(bytes) {
        const parts = decodeState(bytes) as [string, Uint8Array] | null;
        return parts && { label: parts[0], state: decodeOwn(spec, parts[1]) };
      },
    },
    initialState: () => null,
    update(merged, args, ctx) {
      const exported = readExported(args.state as Uint8Array);
      const label = exported.label.toString('latin1');
      // Another function's bytes must never reach the codec.
      contextsFor(label, ctx);
      return combine({ label, state: decodeOwn(spec, exported.state) }, merged, ctx);
    },
    combine,
    finalize: (merged, ctx) => merged && finalizeOne(spec, merged.state, contextsFor(merged.label, ctx).finalize),
  });
}

function derived<State>(spec: AggregateSpec<State>): Aggregate {
  return untyped(aggregate(spec as Parameters<typeof aggregate>[0]));
}

function fixedResultType({ returns }: AggregateSpec): SqlType {
  return requireSqlType(returns, 'returns');
}

function identity(qualifiedName: string, spec: AggregateSpec): Pick<Label, 'function' | 'version' | 'hasCodec'> {
  const version = spec.exportState?.version ?? '';
  return { function: qualifiedName.toLowerCase(), version, hasCodec: spec.codec !== undefined };
}

function encodeOwn({ codec }: AggregateSpec, state: unknown): Uint8Array {
  return codec ? encodeWith(codec, state) : encodeState(state);
}

function decodeOwn({ codec }: AggregateSpec, bytes: Uint8Array): unknown {
  return codec ? decodeWith(codec, bytes) : decodeState(bytes);
}

function readLabel(label: string): Label {
  return decodeLabel(Buffer.from(label, 'latin1'));
}

function requireOwn(label: Label, qualifiedName: string, { spec, parameters }: Aggregate): Label {
  const own = identity(qualifiedName, spec);
  if (label.function !== own.function) throw new Error(`this state is from ${label.function}, not ${own.function}`);
  if (label.version !== own.version) {
    throw new Error(`this state is from version ${label.version} of ${own.function}, which is now at ${own.version}`);
  }
  const constantNames = parameters.filter(({ isConstant }) => isConstant).map(({ name }) => name);
  if (
    label.hasCodec !== own.hasCodec ||
    !isDeepStrictEqual(Object.keys(label.constants).sort(), constantNames.sort())
  ) {
    throw new Error(`the constants or the codec of ${own.function} have changed since this state was made`);
  }
  return label;
}

function requireAlike(first: Label, second: Label): void {
  for (const [name, value] of Object.entries(first.constants)) {
    if (isDeepStrictEqual(value, second.constants[name])) continue;
    const both = [second.constants[name], value].map((one) => describeValue(one)).join(' and ');
    throw new Error(`these states were made with different constants: ${name} was ${both}`);
  }
  if (!isDeepStrictEqual(first.types, second.types)) {
    const both = [second, first].map(({ types }) => Object.values(types).join(', ')).join(' and ');
    throw new Error(`these states were made from arguments of different types: ${both}`);
  }
}

/** Makes a value once for each context, which lasts for a query. */
function remembered<Value>(make: (ctx: AggregateContext) => Value): (ctx: AggregateContext) => Value {
  const made = new WeakMap<AggregateContext, Value>();
  return (ctx) => {
    if (!made.has(ctx)) made.set(ctx, make(ctx));
    return made.get(ctx) as Value;
  };
}
