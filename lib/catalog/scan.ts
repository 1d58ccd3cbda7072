import type { ConstantArgument, Varargs } from '../functions/arguments.js';
import { type AnyDefinition, type Definition, isDefinition } from '../functions/definition.js';
import { checkKeys } from '../functions/options.js';
import type { Parameter } from '../functions/parameters.js';
import { normalize } from '../types/columns/write.js';
import type { Result } from '../types/values/value-types.js';
import { type Constant, inferredConstant } from './constants.js';
import type { FileScan } from './file-scan.js';

type Passed<A> =
  A extends Varargs<infer T>
    ? readonly (Result<T> | null)[]
    : (A extends { readonly type: infer T } ? Result<T> : Result<A>) | null;

/** A named argument may be left out, and so may a constant, which could have a default. */
type Optional = ConstantArgument | { readonly kind: 'named' | 'varargs' };

type ScanArguments<A> = { readonly [K in keyof A as A[K] extends Optional ? never : K]: Passed<A[K]> } & {
  readonly [K in keyof A as A[K] extends Optional ? K : never]?: Passed<A[K]>;
};

/** A table function with its arguments, as the source of a table's rows. */
export class Scan {
  /** @internal */
  readonly positional: Constant[] = [];
  /** @internal */
  readonly named = new Map<string, Constant>();
  /** @internal */
  readonly definition: AnyDefinition<'table'>;

  /** @internal */
  constructor(
    definition: AnyDefinition<'table'>,
    args: Readonly<Record<string, unknown>>,
    readonly where?: string,
    /** What DuckDB reads in place of the function, unless there are no files. @internal */
    readonly files?: FileScan,
  ) {
    this.definition = definition;
    const names = definition.parameters.map(({ name }) => name);
    const unknown = Object.keys(args).find((name) => !names.includes(name));
    if (unknown) throw new TypeError(`The scan function has no argument ${unknown}. It takes ${names.join(', ')}`);
    for (const parameter of definition.parameters) this.add(parameter, args[parameter.name]);
  }

  private add(parameter: Parameter, given: unknown): void {
    const { name, kind } = parameter;
    if (kind === 'named') {
      if (given !== undefined) this.named.set(name, constantFor(parameter, given));
    } else if (kind === 'varargs') {
      for (const value of (given ?? []) as unknown[]) this.positional.push(constantFor(parameter, value));
    } else {
      const value = given === undefined ? parameter.default : given;
      if (value === undefined) throw new TypeError(`The scan function needs its argument ${name}: pass it with scanOf`);
      this.positional.push(constantFor(parameter, value));
    }
  }
}

function constantFor({ name, type }: Parameter, value: unknown): Constant {
  try {
    return type.id === 'ANY' ? inferredConstant(value) : { type, value: normalize(type, value) };
  } catch (error) {
    throw new TypeError(`The argument ${name} of the scan function: ${(error as Error).message}`);
  }
}

/**
 * A table function and its arguments, for a table's `scan`. Among several, `where` says which rows this one
 * supplies, so that DuckDB can skip it. It may compare columns with constants, and join those with AND and OR.
 */
export function scanOf<A>(
  definition: Definition<'table', { readonly args?: A }>,
  args: NoInfer<ScanArguments<A>>,
  options: { readonly where?: string } = {},
): Scan {
  if (!isDefinition(definition, 'table')) {
    throw new TypeError('scanOf() takes a function made by table()');
  }
  checkKeys('scanOf()', options, { where: 'string' });
  return new Scan(definition, args ?? {}, options.where);
}
