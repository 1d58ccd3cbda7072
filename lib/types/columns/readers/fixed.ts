import { bitAt, bufferOf, viewOf } from '../../../../protocol/ipc/bytes.js';
import type { DecimalType } from '../../sql-type.js';
import { Interval, SqlDate, Time, Timestamp, type TimestampUnit, TimeTz } from '../../values/index.js';
import { MAX_OFFSET_SECONDS } from '../../values/time-tz.js';
import { TIME_TZ_OFFSET_BITS } from '../byte-formats.js';
import { decimalOf, formatUuid } from '../exact.js';
import type { NumberArrayClass } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { bufferAt, eachRow, type Reader, viewAt } from './rows.js';

export function numberReader(Class: NumberArrayClass): Reader {
  return (data, live) => {
    const values = viewAt(data, 1, Class, data.length);
    if (!live) return values;
    const nullable = new Array<unknown>(data.length);
    for (let row = 0; row < nullable.length; row++) nullable[row] = live[row] ? values[row] : null;
    return nullable;
  };
}

function fixedReader(width: number, decode: (view: DataView, at: number) => unknown): Reader {
  return (data, live) => {
    const bytes = bufferAt(data, 1);
    const view = viewOf(bytes);
    return eachRow(data.length, live, (row) => decode(view, row * width));
  };
}

function int128(view: DataView, at: number): bigint {
  const low = view.getBigInt64(at, true);
  const sign = view.getInt32(at + 4, true) >> 31;
  if (view.getInt32(at + 8, true) === sign && view.getInt32(at + 12, true) === sign) return low;
  return (view.getBigInt64(at + 8, true) << 64n) | BigInt.asUintN(64, low);
}

export const readBoolean: Reader = (data, live) => {
  const bits = bufferAt(data, 1);
  return eachRow(data.length, live, (row) => bitAt(bits, row) === 1);
};

export const readBool8 = fixedReader(1, (view, at) => view.getUint8(at) !== 0);
export const readHugeint = fixedReader(16, int128);
export const readUhugeint = fixedReader(16, (view, at) => BigInt.asUintN(128, int128(view, at)));
export const readDate = fixedReader(4, (view, at) => new SqlDate(view.getInt32(at, true)));

export const readTimeTz = fixedReader(8, (view, at) => {
  const microseconds = Number(view.getBigUint64(at, true) >> TIME_TZ_OFFSET_BITS);
  return new TimeTz(microseconds, MAX_OFFSET_SECONDS - (view.getUint32(at, true) & 0xff_ffff));
});

export const readInterval = fixedReader(16, (view, at) => {
  const nanoseconds = view.getBigInt64(at + 8, true);
  // DuckDB multiplies its microseconds by 1000 without a check, so a remainder shows that the product wrapped.
  if (nanoseconds % 1000n !== 0n) {
    throw new ValueError('the hours of an INTERVAL come to more than the 292 years that Arrow can carry; use days');
  }
  return new Interval(view.getInt32(at, true), view.getInt32(at + 4, true), nanoseconds / 1000n);
});

export const readUuid: Reader = (data, live) => {
  const hex = bufferOf(bufferAt(data, 1)).toString('hex', 0, data.length * 16);
  return eachRow(data.length, live, (row) => formatUuid(hex.slice(row * 32, row * 32 + 32)));
};

export function decimalReader(bitWidth: number, type: DecimalType): Reader {
  if (bitWidth === 32) return fixedReader(4, (view, at) => decimalOf(type, BigInt(view.getInt32(at, true))));
  if (bitWidth === 64) return fixedReader(8, (view, at) => decimalOf(type, view.getBigInt64(at, true)));
  return fixedReader(16, (view, at) => decimalOf(type, int128(view, at)));
}

export function timeReader(nanosPerTick: number): Reader {
  return fixedReader(8, (view, at) => new Time(Number(view.getBigInt64(at, true)) * nanosPerTick));
}

export function timestampReader(unit: TimestampUnit, zone: string | undefined): Reader {
  return fixedReader(8, (view, at) => new Timestamp(view.getBigInt64(at, true), unit, zone));
}
