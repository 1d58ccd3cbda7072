// Each class has its own `append`, so that the engine sees one kind of array there and can inline it.
import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import type { SqlType } from '../../sql-type.js';
import { exactBigint, OUT_OF_RANGE } from '../exact.js';
import { bytesOf, type NumberArray } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, grown } from './builder.js';

abstract class NumberBuilder<Values extends NumberArray> extends Builder {
  constructor(
    protected readonly type: SqlType,
    protected values: Values,
  ) {
    super();
  }

  get byteLength(): number {
    return this.length * this.values.BYTES_PER_ELEMENT;
  }

  override appendAll(values: ArrayLike<unknown>): void {
    const length = this.length + values.length;
    if (length > this.values.length) this.values = grown(this.values, length);
    if (ArrayBuffer.isView(values) && values instanceof this.values.constructor) {
      bytesOf(this.values).set(bytesOf(values), this.byteLength);
      this.length = length;
    } else {
      super.appendAll(values);
    }
  }

  finish(): ArrayData {
    return this.assemble([bytesOf(this.values, this.byteLength)]);
  }

  /** Deals with what the fast path turned down. */
  protected nullOrThrow(value: unknown, outOfRange = false): void {
    if (value !== null) throw ValueError.expected(this.type, value, outOfRange ? OUT_OF_RANGE : undefined);
    this.markNull();
  }
}

export class DoubleBuilder extends NumberBuilder<Float64Array> {
  append(value: unknown): void {
    const row = this.length;
    if (row === this.values.length) this.values = grown(this.values, row + 1);
    if (typeof value === 'number') this.values[row] = value;
    else this.nullOrThrow(value);
    this.length = row + 1;
  }
}

export class FloatBuilder extends NumberBuilder<Float32Array> {
  append(value: unknown): void {
    const row = this.length;
    if (row === this.values.length) this.values = grown(this.values, row + 1);
    const isNumber = typeof value === 'number';
    if (isNumber && Number.isFinite(Math.fround(value)) === Number.isFinite(value)) this.values[row] = value;
    else this.nullOrThrow(value, isNumber);
    this.length = row + 1;
  }
}

/** Integers of up to 32 bits. */
export class IntegerBuilder extends NumberBuilder<NumberArray> {
  append(value: unknown): void {
    const row = this.length;
    if (row === this.values.length) this.values = grown(this.values, row + 1);
    // The array wraps and truncates, so a value that reads back unchanged is one that fits.
    if (typeof value === 'number') this.values[row] = value;
    if (this.values[row] !== value) this.nullOrThrow(value, Number.isInteger(value));
    this.length = row + 1;
  }
}

export class BigintBuilder extends NumberBuilder<BigInt64Array | BigUint64Array> {
  private readonly signed = this.type.id === 'BIGINT';
  /** The same memory as `values`, for storing a number without making a bigint of it. */
  private halves = new Int32Array(0);

  append(value: unknown): void {
    const row = this.length;
    if (row * 2 >= this.halves.length) this.reserve();
    if (typeof value === 'bigint' && (this.signed ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value)) === value) {
      this.values[row] = value;
    } else if (typeof value === 'number' && Number.isSafeInteger(value) && (this.signed || value >= 0)) {
      this.halves[row * 2] = value;
      this.halves[row * 2 + 1] = Math.floor(value / 2 ** 32);
    } else if (value === null) {
      this.markNull();
    } else {
      this.values[row] = exactBigint(this.type, value);
    }
    this.length = row + 1;
  }

  override appendAll(values: ArrayLike<unknown>): void {
    // Either may replace `values`.
    this.halves = new Int32Array(0);
    if (!(values instanceof Float64Array && this.appendSafeIntegers(values))) super.appendAll(values);
  }

  /** Appends nothing, and gives false, if any of the numbers does not fit. */
  private appendSafeIntegers(numbers: Float64Array): boolean {
    const length = this.length + numbers.length;
    if (length > this.values.length) this.values = grown(this.values, length);
    const halves = new Int32Array(this.values.buffer as ArrayBuffer, this.byteLength, 2 * numbers.length);
    const lowest = this.signed ? Number.MIN_SAFE_INTEGER : 0;
    for (let index = 0; index < numbers.length; index++) {
      const value = numbers[index] as number;
      if (!(value >= lowest && value <= Number.MAX_SAFE_INTEGER && Math.floor(value) === value)) return false;
      halves[index * 2] = value;
      halves[index * 2 + 1] = Math.floor(value / 2 ** 32);
    }
    this.length = length;
    return true;
  }

  private reserve(): void {
    if (this.length === this.values.length) this.values = grown(this.values, this.length + 1);
    this.halves = new Int32Array(this.values.buffer as ArrayBuffer, 0, 2 * this.values.length);
  }
}

export class BooleanBuilder extends Builder {
  private bits: Uint8Array;

  constructor(
    private readonly type: SqlType,
    capacity: number,
  ) {
    super();
    this.bits = new Uint8Array((capacity + 7) >> 3);
  }

  get byteLength(): number {
    return (this.length + 7) >> 3;
  }

  append(value: unknown): void {
    const row = this.length;
    const byte = row >> 3;
    if (byte === this.bits.length) this.bits = grown(this.bits, byte + 1);
    if (value === true) this.bits[byte] = (this.bits[byte] as number) | (1 << (row & 7));
    else if (value === null) this.markNull();
    else if (value !== false) throw ValueError.expected(this.type, value);
    this.length = row + 1;
  }

  finish(): ArrayData {
    return this.assemble([bytesOf(this.bits, this.byteLength)]);
  }
}
