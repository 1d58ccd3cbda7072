import { ExactValue, requireWhole } from './exact-value.js';

// Wide enough for every double, and narrow enough that text such as `1e999999999` is refused at once.
const MAX_SCALE = 1000;

/** An exact DECIMAL: `unscaled` divided by ten to the power of `scale`. */
export class Decimal extends ExactValue {
  constructor(
    readonly unscaled: bigint,
    readonly scale: number,
    /** Set on values of a type such as DECIMAL(3,3), which DuckDB prints as `.125`, with no leading zero. */
    readonly fractionOnly = false,
  ) {
    super();
    if (typeof unscaled !== 'bigint') throw new TypeError('The unscaled value of a Decimal must be a bigint');
    requireWhole(scale, 0, MAX_SCALE, 'The scale of a Decimal');
    Object.freeze(this);
  }

  /** Reads text such as `-12.50` or `1e-3`. A number gives the digits that JavaScript prints for it. */
  static from(value: string | number | bigint): Decimal {
    const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i.exec(String(value));
    if (!match) throw new RangeError(`'${value}' is not a decimal number`);
    const [, sign, whole, fraction = '', exponent = 0] = match;
    const digits = BigInt(`${sign}${whole}${fraction}`);
    const scale = fraction.length - Number(exponent);
    return scale < 0 ? new Decimal(digits * 10n ** BigInt(-scale), 0) : new Decimal(digits, scale);
  }

  /** The nearest value with `scale` digits after the point. Halves round away from zero, as in DuckDB. */
  round(scale: number): Decimal {
    requireWhole(scale, 0, MAX_SCALE, 'The scale of a Decimal');
    const factor = 10n ** BigInt(Math.abs(scale - this.scale));
    if (scale >= this.scale) return new Decimal(this.unscaled * factor, scale);
    const half = this.unscaled < 0n ? -factor / 2n : factor / 2n;
    return new Decimal((this.unscaled + half) / factor, scale);
  }

  /** The nearest double. */
  toNumber(): number {
    const unscaled = Number(this.unscaled);
    // One division rounds correctly when both sides are exact.
    const divisor = EXACT_POWERS_OF_TEN[this.scale];
    return divisor && Number.isSafeInteger(unscaled) ? unscaled / divisor : Number(this.toString());
  }

  toString(): string {
    if (this.scale === 0) return String(this.unscaled);
    const negative = this.unscaled < 0n;
    const width = this.fractionOnly ? this.scale : this.scale + 1;
    const digits = String(negative ? -this.unscaled : this.unscaled).padStart(width, '0');
    return `${negative ? '-' : ''}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`;
  }

  /** `+` would join the digits of 1 and 2 into '12', which is a valid DECIMAL result. */
  override [Symbol.toPrimitive](hint: string): number | string {
    if (hint !== 'default') return super[Symbol.toPrimitive](hint);
    throw new TypeError('+ and == are ambiguous for a DECIMAL: use toNumber() or unscaled, or toString() for its text');
  }

  get [Symbol.toStringTag](): 'Decimal' {
    return 'Decimal';
  }
}

const EXACT_POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));
