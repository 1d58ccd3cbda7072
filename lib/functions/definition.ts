import type { Awaitable } from '../../protocol/call.js';
import type { FunctionInfo } from '../../protocol/messages/function-info.js';
import type { Written } from '../../protocol/record.js';
import type { AggregateSpec } from './aggregate.js';
import type { Arguments, NullHandling } from './arguments.js';
import type { BufferingSpec } from './buffering.js';
import type { BindContext } from './context.js';
import type { Secrets, Settings } from './environment.js';
import type { Parameter } from './parameters.js';
import type { Resources } from './resource.js';
import type { ScalarSpec } from './scalar.js';
import type { TableSpec } from './table.js';
import type { TableInOutSpec } from './table-in-out.js';

/** The options of each shape of function, with the types of their declarations forgotten. */
export interface SpecOf {
  scalar: ScalarSpec;
  table: TableSpec;
  tableInOut: TableInOutSpec;
  aggregate: AggregateSpec;
  buffering: BufferingSpec;
}

export type Shape = keyof SpecOf;

/** A value, or a function that works it out when the query is planned. */
export type AtBind<T, TContext> = T | ((bind: TContext) => Awaitable<T>);

/** The default of every optional record of declarations. */
export type None = Record<never, never>;

/** `NoInfer<T>`, in a form that leaves just `T` in hover text and in emitted declarations. */
export type Settled<T> = [T][T extends unknown ? 0 : never];

/** The options that every shape has. */
export interface CommonSpec<TArgs, TSettings, TSecrets, TNulls, TResources, TLenient, TContext> {
  /** The SQL name. By default, the export's name in snake_case. */
  readonly name?: string;
  readonly description?: string;
  /** Queries, shown by `duckdb_functions()`. */
  readonly examples?: readonly string[];
  readonly categories?: readonly string[];
  readonly tags?: Readonly<Record<string, string>>;
  /** Lets every connection of a DuckDB call it with no prefix. A function that is listed as a macro cannot be global. */
  readonly global?: boolean;
  readonly args?: TArgs;
  readonly settings?: TSettings;
  readonly secrets?: TSecrets;
  /** What the callbacks get as `ctx.resources`, each opened before the first of them runs. */
  readonly resources?: TResources;
  /** Takes `undefined` or a missing field as NULL, drops extra fields, and reads ISO text as a date or a time. */
  readonly lenient?: TLenient;
  /** By default a NULL column skips the callback and a NULL constant is an error. `special` delivers both. */
  readonly nullHandling?: TNulls;
  /** Throw to refuse the call. It may run several times for one query, in any process, so it must change nothing. */
  onBind?(bind: TContext): Awaitable<void>;
}

/** The context of a call whose declarations are not known until run time. */
export type AnyBindContext = BindContext<Arguments, Record<string, unknown>, Settings, Secrets, Resources>;

export type AnySpec = CommonSpec<Arguments, Settings, Secrets, NullHandling, Resources, boolean, AnyBindContext>;

/** How a definition presents itself to DuckDB, beyond its name and arguments. @internal */
export type Traits = Partial<Written<typeof FunctionInfo>> & Pick<Written<typeof FunctionInfo>, 'function_type'>;

/** A function that a worker can serve. Export it from a functions file, or put it in a catalog. */
export class Definition<TShape extends Shape = Shape, TSpec = unknown> {
  /** @internal */
  declare readonly parameters: readonly Parameter[];
  /** @internal */
  declare readonly traits: Traits;

  /** @internal */
  constructor(shape: TShape, spec: TSpec, parameters: readonly Parameter[], traits: Traits) {
    Object.assign(this, { shape, spec, parameters, traits });
  }

  declare readonly shape: TShape;
  declare readonly spec: TSpec;
}

/** A definition as the worker sees it: a union on `shape`. */
export type AnyDefinition<TShape extends Shape = Shape> = { [One in TShape]: Definition<One, SpecOf[One]> }[TShape];

/** Every shape's function checks the options that it is given, so any `Definition` has those of its shape. @internal */
export function isDefinition<TShape extends Shape>(value: unknown, shape?: TShape): value is AnyDefinition<TShape> {
  return value instanceof Definition && (shape === undefined || value.shape === shape);
}

/** Forgets the types of a definition's declarations. @internal */
export function untyped<TShape extends Shape>(definition: Definition<TShape>): AnyDefinition<TShape> {
  return definition as AnyDefinition<TShape>;
}
