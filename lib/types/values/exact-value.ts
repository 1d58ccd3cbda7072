/** A SQL value that no JavaScript primitive holds exactly. Instances are frozen. */
export abstract class ExactValue {
  /** The value as DuckDB prints it. */
  abstract toString(): string;

  abstract toNumber(): number;

  toJSON(): string {
    return this.toString();
  }

  /** Without this, `a < b` would compare text and put 10 before 9. */
  [Symbol.toPrimitive](hint: string): number | string {
    return hint === 'number' ? this.toNumber() : this.toString();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `${this[Symbol.toStringTag]}(${this.toString()})`;
  }

  /** The class's name, which a bundler may change. */
  abstract get [Symbol.toStringTag](): string;
}

export function requireWhole(value: number, lowest: number, highest: number, subject: string): void {
  if (!Number.isInteger(value) || value < lowest || value > highest) {
    throw new RangeError(`${subject} must be a whole number from ${lowest} to ${highest}, not ${String(value)}`);
  }
}

export function requireInt64(value: bigint, subject: string): void {
  if (typeof value !== 'bigint' || BigInt.asIntN(64, value) !== value) {
    throw new RangeError(`${subject} must be a bigint that fits in 64 bits, not the ${typeof value} ${String(value)}`);
  }
}
