// msgpackr quietly changes -0, class instances, functions, lone surrogates and `__proto__` keys. So it only ever sees
// a portable tree: values that it keeps exactly, and arrays whose first item says what they stand for.
// Exported states are kept in this form, so the tags and the lists of classes may only grow at the end.
import { WorkerError } from '../../protocol/errors.js';
import { ExactValue } from '../types/values/exact-value.js';
import { Decimal, Interval, SqlDate, Time, Timestamp, TimeTz } from '../types/values/index.js';

const [
  OBJECT,
  BARE_OBJECT,
  ARRAY,
  KEYED_ARRAY,
  MAP,
  SET,
  DATE,
  VIEW,
  BYTES,
  VALUE,
  SEEN,
  MINUS_ZERO,
  HUGE,
  UTF16,
  NUMBERS,
] = Array(15).keys();

type Class = abstract new (...parts: never[]) => object;

/** Each has its constructor's parameters as its fields, in order. */
const VALUE_CLASSES: readonly Class[] = [Decimal, Interval, SqlDate, Time, Timestamp, TimeTz];
// biome-ignore format: one line for each width
const VIEW_CLASSES: readonly Class[] = [
  Buffer, DataView, Int8Array, Uint8Array, Uint8ClampedArray,
  Int16Array, Uint16Array,
  Int32Array, Uint32Array, Float32Array,
  BigInt64Array, BigUint64Array, Float64Array,
];
/** From this length, an array of numbers is quicker to move as one block. */
const LONG_ARRAY = 32;
const BYTE_ORDER_MARK = 0xfeff;

/** A value that would not come back from the store as it went in. Its message gains the path to it on the way out. */
class UnstorableError extends WorkerError {
  private path = '';

  constructor(private readonly found: string) {
    super('unstorable', `${found} cannot be stored`);
  }

  /** Adds the step that leads to the value from the container around it. */
  within(step: string): this {
    this.path = step + this.path;
    this.message = `${this.found} (at ${this.path}) cannot be stored`;
    return this;
  }
}

/** Containers met so far, numbered, so that shared and circular references survive. */
type Seen = Map<object, number>;

export function toPortable(value: unknown, seen?: Seen): unknown {
  switch (typeof value) {
    case 'number':
      return Object.is(value, -0) ? [MINUS_ZERO] : value;
    case 'string':
      return value.isWellFormed() && value.charCodeAt(0) !== BYTE_ORDER_MARK
        ? value
        : [UTF16, Buffer.from(value, 'utf16le')];
    case 'bigint':
      return BigInt.asIntN(64, value) === value ? value : [HUGE, value.toString()];
    case 'object':
      return value === null ? null : objectToPortable(value, seen ?? new Map());
    case 'function':
    case 'symbol':
      throw new UnstorableError(`a ${typeof value}`);
    default:
      return value;
  }
}

function objectToPortable(value: object, seen: Seen): unknown[] {
  const earlier = seen.get(value);
  if (earlier !== undefined) return [SEEN, earlier];
  seen.set(value, seen.size);

  const prototype: { constructor?: Class } | null = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return withProperties([OBJECT], value, Reflect.ownKeys(value), seen);
  if (prototype === null) return withProperties([BARE_OBJECT], value, Reflect.ownKeys(value), seen);
  if (Object.is(prototype, Array.prototype)) return arrayToPortable(value as unknown[], seen);

  const owner = prototype.constructor?.prototype === prototype ? prototype.constructor : undefined;
  const valueClass = VALUE_CLASSES.indexOf(owner as Class);
  if (valueClass >= 0) return [VALUE, valueClass, ...Object.values(value).map((part) => toPortable(part))];
  const viewClass = VIEW_CLASSES.indexOf(owner as Class);
  if (viewClass >= 0) {
    const { buffer, byteOffset, byteLength } = value as ArrayBufferView;
    return [VIEW, viewClass, new Uint8Array(buffer, byteOffset, byteLength)];
  }
  if (Object.keys(value).length === 0) {
    if (owner === Map) return withItems([MAP], [...(value as Map<unknown, unknown>)].flat(), seen, () => '.get(…)');
    if (owner === Set) return withItems([SET], [...(value as Set<unknown>)], seen, () => '[…]');
    if (owner === Date) return [DATE, (value as Date).getTime()];
    if (owner === ArrayBuffer) return [BYTES, new Uint8Array(value as ArrayBuffer)];
  }
  throw new UnstorableError(`an instance of ${owner?.name || 'an unnamed class'}`);
}

function arrayToPortable(array: unknown[], seen: Seen): unknown[] {
  let isList = Object.values(array).length === array.length;
  let isNumeric = array.length >= LONG_ARRAY;
  for (let index = 0; isList && index < array.length; index++) {
    const item = array[index];
    isNumeric &&= typeof item === 'number';
    if (item === undefined) isList = index in array;
  }
  if (!isList) return withProperties([KEYED_ARRAY, array.length], array, Object.keys(array), seen);
  if (isNumeric) return [NUMBERS, new Uint8Array(new Float64Array(array as number[]).buffer)];
  return withItems([ARRAY], array, seen, (index) => `[${index}]`);
}

function withItems(node: unknown[], items: unknown[], seen: Seen, step: (index: number) => string): unknown[] {
  let index = 0;
  try {
    for (; index < items.length; index++) node.push(toPortable(items[index], seen));
  } catch (error) {
    throw error instanceof UnstorableError ? error.within(step(index)) : error;
  }
  return node;
}

function withProperties(node: unknown[], object: object, keys: (string | symbol)[], seen: Seen): unknown[] {
  for (const key of keys) {
    try {
      if (typeof key === 'symbol') throw new UnstorableError('a symbol key');
      const property = Object.getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
      if (!('value' in property)) throw new UnstorableError('a getter or setter');
      if (!property.enumerable) throw new UnstorableError('a hidden property');
      node.push(toPortable(key), toPortable(property.value, seen));
    } catch (error) {
      throw error instanceof UnstorableError ? error.within(`.${String(key)}`) : error;
    }
  }
  return node;
}

/** What storing and loading the value would give. */
export function copyValue(value: unknown): unknown {
  return fromPortable(toPortable(value));
}

/** Whether changing one of two storable values in place could change the other. */
export function sharesContainers(first: unknown, second: unknown): boolean {
  const [inFirst, inSecond] = [new Map(), new Map()];
  toPortable(first, inFirst);
  toPortable(second, inSecond);
  return [...inFirst.keys()].some((container) => inSecond.has(container) && !(container instanceof ExactValue));
}

/** The result shares no memory with the tree. */
export function fromPortable(node: unknown, seen: object[] = []): unknown {
  if (!Array.isArray(node)) return node;
  switch (node[0]) {
    case OBJECT:
      return fillProperties(remember({}, seen), node, 1, seen);
    case BARE_OBJECT:
      return fillProperties(remember(Object.create(null), seen), node, 1, seen);
    case KEYED_ARRAY:
      return fillProperties(remember(new Array(node[1]), seen), node, 2, seen);
    case ARRAY: {
      const array = remember<unknown[]>([], seen);
      for (let at = 1; at < node.length; at++) array.push(fromPortable(node[at], seen));
      return array;
    }
    case NUMBERS: {
      const numbers = new Float64Array(new Uint8Array(node[1]).buffer);
      const array = remember(new Array<number>(numbers.length), seen);
      for (let index = 0; index < numbers.length; index++) array[index] = numbers[index] as number;
      return array;
    }
    case MAP: {
      const map = remember(new Map(), seen);
      for (let at = 1; at < node.length; at += 2)
        map.set(fromPortable(node[at], seen), fromPortable(node[at + 1], seen));
      return map;
    }
    case SET: {
      const set = remember(new Set(), seen);
      for (let at = 1; at < node.length; at++) set.add(fromPortable(node[at], seen));
      return set;
    }
    case DATE:
      return remember(new Date(node[1]), seen);
    case BYTES:
      return remember(new Uint8Array(node[1]).buffer, seen);
    case VIEW: {
      const { buffer } = new Uint8Array(node[2]);
      const viewClass = VIEW_CLASSES[node[1]] as Class;
      return remember(viewClass === Buffer ? Buffer.from(buffer) : Reflect.construct(viewClass, [buffer]), seen);
    }
    case VALUE: {
      const parts = node.slice(2).map((part) => fromPortable(part));
      return remember(Reflect.construct(VALUE_CLASSES[node[1]] as Class, parts), seen);
    }
    case SEEN:
      return seen[node[1]];
    case MINUS_ZERO:
      return -0;
    case HUGE:
      return BigInt(node[1]);
    case UTF16:
      return Buffer.from(node[1]).toString('utf16le');
    default:
      throw new Error('A stored value is damaged');
  }
}

function remember<Container extends object>(container: Container, seen: object[]): Container {
  seen.push(container);
  return container;
}

function fillProperties(object: object, node: unknown[], start: number, seen: object[]): object {
  for (let at = start; at < node.length; at += 2) {
    const key = fromPortable(node[at], seen) as string;
    const value = fromPortable(node[at + 1], seen);
    if (key !== '__proto__') (object as Record<string, unknown>)[key] = value;
    else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
  }
  return object;
}

/** Gives `undefined` if `work` meets a value that cannot be stored. */
export function unlessUnstorable<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof UnstorableError) return undefined;
    throw error;
  }
}
