import { isDeepStrictEqual } from 'node:util';
import { type AnyBindContext, type AnyDefinition, Definition } from './definition.js';
import type { Parameter } from './parameters.js';
import type { ScalarSpec } from './scalar.js';

type Args = Record<string, unknown>;

/** The `ctx.args` of each stream whose constants were not accepted. */
const refused = new WeakSet<object>();

/** Whether the call as a whole has been refused, as a bind would have refused it, and not just one of its rows. */
export function hasRefusedConstants(args: object): boolean {
  return refused.has(args);
}

/**
 * The same scalar, with its constants sent as columns. Their values are then first seen with the first row, which is
 * when `ctx.args` is filled and `onBind` runs.
 */
export function constantsAsColumns(definition: AnyDefinition): AnyDefinition {
  const spec = definition.spec as ScalarSpec;
  const constants = definition.parameters.filter(({ isConstant }) => isConstant);
  /** For each stream's `ctx.args`: the run of `onBind`, until it has succeeded. */
  const checks = new WeakMap<object, Promise<void> | undefined>();

  /** Calls `compute` once the constants are known to be constant, and accepted. */
  function whenBound<T>(
    ctx: AnyBindContext,
    passed: (name: string) => ArrayLike<unknown>,
    compute: () => T,
  ): T | Promise<T> {
    const isFirst = !checks.has(ctx.args);
    for (const { name, default: fallback } of constants) {
      const values = passed(name);
      if (isFirst) ctx.args[name] = values.length > 0 ? values[0] : fallback;
      for (let row = 0; row < values.length; row++) {
        if (isDeepStrictEqual(values[row], ctx.args[name])) continue;
        refused.add(ctx.args);
        throw new Error(`${name} must be a constant value`);
      }
    }
    if (isFirst) checks.set(ctx.args, spec.onBind && runOnBind(ctx));
    return checks.get(ctx.args)?.then(compute) ?? compute();
  }

  async function runOnBind(ctx: AnyBindContext): Promise<void> {
    try {
      await spec.onBind?.(ctx);
    } catch (error) {
      refused.add(ctx.args);
      throw error;
    }
    // Later, because a synchronous `onBind` ends before its promise has been stored.
    checks.set(ctx.args, undefined);
  }

  const { returns, compute, computeBatch } = spec;
  const adapted: ScalarSpec = {
    ...spec,
    onBind: undefined,
    returns:
      typeof returns === 'function'
        ? (bind) => returns(Object.assign(bind, { args: unknownArgs(constants) }))
        : returns,
    compute:
      compute &&
      ((args: Args, ctx) =>
        whenBound(
          ctx,
          (name) => (args[name] === undefined ? [] : [args[name]]),
          () => compute(Object.assign(args, ctx.args), ctx),
        )),
    computeBatch:
      computeBatch &&
      ((columns: Args, ctx) =>
        whenBound(
          ctx,
          (name) => (columns[name] ?? []) as ArrayLike<unknown>,
          () => computeBatch(Object.assign(columns, ctx.args) as never, ctx) as never,
        )),
  };
  const parameters = definition.parameters.map((parameter) => ({ ...parameter, isConstant: false }));
  return new Definition(definition.shape, adapted, parameters, definition.traits);
}

function unknownArgs(constants: readonly Parameter[]): Args {
  const args = {};
  for (const { name } of constants) {
    Object.defineProperty(args, name, {
      get(): never {
        throw new Error(
          `the result type cannot depend on the constant ${name}, because this function has varargs, overloads of ` +
            'several lengths, or a default that is not a plain number, string or boolean',
        );
      },
    });
  }
  return args;
}
