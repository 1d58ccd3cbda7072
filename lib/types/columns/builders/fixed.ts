import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import { viewOf } from '../../../../protocol/ipc/bytes.js';
import { zeros } from '../../../../protocol/ipc/memory.js';
import type { DecimalType, SqlType } from '../../sql-type.js';
import { MS_PER_DAY } from '../../values/calendar.js';
import { Interval, SqlDate, Time, type TimestampUnit, TimeTz } from '../../values/index.js';
import { MAX_OFFSET_SECONDS } from '../../values/time-tz.js';
import { TIME_TZ_OFFSET_BITS } from '../byte-formats.js';
import { exactBigint, exactTicks, exactUnscaled, TIMESTAMP_UNITS, uuidDigits } from '../exact.js';
import { bytesOf } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, grown } from './builder.js';

/** Checks a value, which is not NULL, and stores it in `width` bytes. */
interface Encoding {
  readonly width: number;
  write(view: DataView, at: number, value: unknown, type: SqlType): void;
}

export class FixedBuilder extends Builder {
  private view: DataView;

  constructor(
    private readonly type: SqlType,
    private readonly encoding: Encoding,
    capacity: number,
  ) {
    super();
    this.view = viewOf(zeros(Uint8Array, capacity * encoding.width));
  }

  get byteLength(): number {
    return this.length * this.encoding.width;
  }

  append(value: unknown): void {
    const at = this.byteLength;
    const end = at + this.encoding.width;
    if (end > this.view.byteLength) this.view = new DataView(grown(bytesOf(this.view), end).buffer);
    if (value === null) this.markNull();
    else this.encoding.write(this.view, at, value, this.type);
    this.length++;
  }

  finish(): ArrayData {
    return this.assemble([bytesOf(this.view, this.byteLength)]);
  }
}

function setInt128(view: DataView, at: number, value: bigint): void {
  view.setBigInt64(at, value, true);
  // A shift makes a new bigint, which most values can do without. The bytes start as zeros.
  if (BigInt.asUintN(64, value) !== value) view.setBigInt64(at + 8, value >> 64n, true);
}

export const hugeint: Encoding = {
  width: 16,
  write: (view, at, value, type) => setInt128(view, at, exactBigint(type, value)),
};

export const decimal: Encoding = {
  width: 16,
  write: (view, at, value, type) => setInt128(view, at, exactUnscaled(type as DecimalType, value)),
};

export const uuid: Encoding = {
  width: 16,
  write(view, at, value, type) {
    const hex = uuidDigits(type, value);
    for (let byte = 0; byte < 16; byte += 4) {
      view.setUint32(at + byte, Number.parseInt(hex.slice(byte * 2, byte * 2 + 8), 16));
    }
  },
};

function exactDays(type: SqlType, value: unknown): number {
  if (value instanceof SqlDate) return value.days;
  if (!(value instanceof Date) || Number.isNaN(value.getTime())) throw ValueError.expected(type, value);
  if (value.getTime() % MS_PER_DAY !== 0) {
    throw ValueError.expected(type, value, 'which is not midnight UTC; SqlDate.from(date) drops the time');
  }
  return value.getTime() / MS_PER_DAY;
}

export const date: Encoding = {
  width: 4,
  write: (view, at, value, type) => view.setInt32(at, exactDays(type, value), true),
};

export const time: Encoding = {
  width: 8,
  write(view, at, value, type) {
    if (!(value instanceof Time)) throw ValueError.expected(type, value);
    const ticks = type.id === 'TIME_NS' ? value.nanoseconds : value.nanoseconds / 1000;
    if (!Number.isInteger(ticks)) throw ValueError.expected(type, value, 'which is more precise than that');
    view.setBigInt64(at, BigInt(ticks), true);
  },
};

export const timeTz: Encoding = {
  width: 8,
  write(view, at, value, type) {
    if (!(value instanceof TimeTz)) throw ValueError.expected(type, value);
    const offset = BigInt(MAX_OFFSET_SECONDS - value.offsetSeconds);
    view.setBigUint64(at, (BigInt(value.microseconds) << TIME_TZ_OFFSET_BITS) | offset, true);
  },
};

export const timestamp: Encoding = {
  width: 8,
  write: (view, at, value, type) =>
    view.setBigInt64(at, exactTicks(type, TIMESTAMP_UNITS[type.id] as TimestampUnit, value), true),
};

export const interval: Encoding = {
  width: 16,
  write(view, at, value, type) {
    if (!(value instanceof Interval)) throw ValueError.expected(type, value);
    const nanoseconds = value.microseconds * 1000n;
    if (BigInt.asIntN(64, nanoseconds) !== nanoseconds) {
      throw ValueError.expected(type, value, 'whose hours come to more than the 292 years that Arrow can carry');
    }
    view.setInt32(at, value.months, true);
    view.setInt32(at + 4, value.days, true);
    view.setBigInt64(at + 8, nanoseconds, true);
  },
};
