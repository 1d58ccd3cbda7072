// Functions files run without a type check, so what the compiler would have caught is caught here, as they load.

import type { AnySpec, Shape } from './definition.js';
import type { Secret } from './environment.js';
import type { Resource, Resources, StorageScope } from './resource.js';

/** What an option must be: a `typeof`, one of some values, or anything. */
export type Expectation =
  'function' | 'boolean' | 'string' | 'object' | 'count' | 'positive' | 'any' | readonly string[];

/** Refuses an option that is not among the `expectations`, or that does not meet its own. */
export function checkKeys(subject: string, spec: object, expectations: Readonly<Record<string, Expectation>>): void {
  if (typeof spec !== 'object' || spec === null) {
    throw new TypeError(`${subject} takes an object of options: ${Object.keys(expectations).join(', ')}`);
  }
  for (const [option, value] of Object.entries(spec)) {
    const expected = Object.hasOwn(expectations, option) ? expectations[option] : undefined;
    if (!expected) {
      throw new TypeError(`${subject} has no option ${option}. It takes ${Object.keys(expectations).join(', ')}`);
    }
    const wanted = value === undefined ? undefined : unmet(expected, value);
    if (wanted) throw new TypeError(`The option ${option} of ${subject} must be ${wanted}`);
  }
}

function unmet(expected: Expectation, value: unknown): string | false {
  if (expected === 'any') return false;
  if (expected === 'count') return !(Number.isInteger(value) && (value as number) > 0) && 'a whole number above 0';
  if (expected === 'positive') return !(Number.isFinite(value) && (value as number) > 0) && 'a number above 0';
  if (typeof expected === 'string')
    return typeof value !== expected && `${expected === 'object' ? 'an' : 'a'} ${expected}`;
  return !expected.includes(value as string) && `one of '${expected.join("', '")}'`;
}

const COMMON_OPTIONS: Readonly<Record<keyof AnySpec, Expectation>> = {
  name: 'string',
  description: 'string',
  examples: 'object',
  categories: 'object',
  tags: 'object',
  global: 'boolean',
  args: 'object',
  settings: 'object',
  secrets: 'object',
  resources: 'object',
  lenient: 'boolean',
  nullHandling: ['default', 'special'],
  onBind: 'function',
};

/** Checks the options that every shape has, and this shape's `own`. */
export function checkOptions(
  shape: Shape,
  spec: { readonly resources?: object; readonly secrets?: object },
  own: Readonly<Record<string, Expectation>>,
): void {
  checkKeys(`${shape}()`, spec, { ...COMMON_OPTIONS, ...own });
  requireMadeBy('resource', spec.resources, (value) => typeof value?.spec?.open === 'function');
  const isForEachRow = shape === 'scalar' || shape === 'aggregate' || 'transform' in spec;
  if (isForEachRow && hasStorage(spec as AnySpec, 'transaction')) {
    throw new TypeError('transactionStorage is only for a table function, or a function that takes a TABLE');
  }
  requireMadeBy('secret', spec.secrets, (value) => typeof value?.type === 'string' && typeof value.fields === 'object');
}

function requireMadeBy(
  maker: string,
  values: object = {},
  isMade: (value: Partial<Resource & Secret> | null) => boolean,
): void {
  const [name] = Object.entries(values).find(([, value]) => !isMade(value)) ?? [];
  if (name !== undefined) throw new TypeError(`The ${maker} ${name} must be made by ${maker}()`);
}

export function requireOneOf<Spec extends object>(shape: Shape, spec: Spec, ...options: (keyof Spec & string)[]): void {
  const given = options.filter((option) => spec[option] !== undefined);
  if (given.length === 0) throw new TypeError(`${shape}() needs ${options.join(' or ')}`);
  if (given.length > 1) throw new TypeError(`${shape}() takes ${given.join(' or ')}, not both`);
}

/** Whether a function has that storage among its resources. */
export function hasStorage({ resources = {} }: { readonly resources?: Resources }, scope: StorageScope): boolean {
  return Object.values(resources).some((resource) => resource?.scope === scope);
}
