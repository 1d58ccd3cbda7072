import { badRequest } from '../errors.js';
import type { ArrayData } from './array-data.js';
import type * as arrow from './arrow.js';
import { DateUnit, IntervalUnit, Precision, Type, UnionMode } from './arrow.js';
import { bitAt, NO_BYTES } from './bytes.js';

/** How an Arrow type arranges its buffers and children, whatever its values mean. */
export type Layout =
  | { readonly kind: 'null' | 'view' | 'struct' }
  | { readonly kind: 'union'; readonly typeIds: Int32Array }
  | { readonly kind: 'fixed'; readonly bits: number }
  | { readonly kind: 'dictionary'; readonly bits: number; readonly isSigned: boolean }
  | { readonly kind: 'bytes' | 'list'; readonly offsetBytes: 4 | 8 }
  | { readonly kind: 'fixedList'; readonly size: number };

/** Not counting the data buffers of a view array, whose number each batch states. */
export const BUFFER_COUNTS: Readonly<Record<Layout['kind'], number>> = {
  null: 0,
  union: 1,
  struct: 1,
  fixedList: 1,
  fixed: 2,
  dictionary: 2,
  list: 2,
  view: 2,
  bytes: 3,
};

const NO_CHILDREN: readonly arrow.Field[] = [];
const FLOAT_BITS = { [Precision.HALF]: 16, [Precision.SINGLE]: 32, [Precision.DOUBLE]: 64 };
const INTERVAL_BITS = {
  [IntervalUnit.YEAR_MONTH]: 32,
  [IntervalUnit.DAY_TIME]: 64,
  [IntervalUnit.MONTH_DAY_NANO]: 128,
};

const layouts = new WeakMap<arrow.DataType, Layout>();

export function layoutOf(type: arrow.DataType): Layout {
  let layout = layouts.get(type);
  if (!layout) {
    layout = findLayout(type);
    layouts.set(type, layout);
  }
  return layout;
}

function findLayout(type: arrow.DataType): Layout {
  switch (type.typeId as Type) {
    case Type.Null:
      return { kind: 'null' };
    case Type.Bool:
      return { kind: 'fixed', bits: 1 };
    case Type.Int:
    case Type.Time:
    case Type.Decimal:
      return { kind: 'fixed', bits: (type as arrow.Int | arrow.Time | arrow.Decimal).bitWidth };
    case Type.Float:
      return { kind: 'fixed', bits: FLOAT_BITS[(type as arrow.Float).precision] };
    case Type.Date:
      return { kind: 'fixed', bits: (type as arrow.Date_).unit === DateUnit.DAY ? 32 : 64 };
    case Type.Timestamp:
    case Type.Duration:
      return { kind: 'fixed', bits: 64 };
    case Type.Interval:
      return { kind: 'fixed', bits: INTERVAL_BITS[(type as arrow.Interval).unit] };
    case Type.FixedSizeBinary:
      if ((type as arrow.FixedSizeBinary).byteWidth === 0) throw unsupported(type);
      return { kind: 'fixed', bits: 8 * (type as arrow.FixedSizeBinary).byteWidth };
    case Type.Dictionary: {
      const { bitWidth, isSigned } = (type as arrow.Dictionary).indices;
      return { kind: 'dictionary', bits: bitWidth, isSigned };
    }
    case Type.Utf8:
    case Type.Binary:
      return { kind: 'bytes', offsetBytes: 4 };
    case Type.LargeUtf8:
    case Type.LargeBinary:
      return { kind: 'bytes', offsetBytes: 8 };
    case Type.Utf8View:
    case Type.BinaryView:
      return { kind: 'view' };
    case Type.List:
    case Type.Map:
      return { kind: 'list', offsetBytes: 4 };
    case Type.LargeList:
      return { kind: 'list', offsetBytes: 8 };
    case Type.FixedSizeList:
      return { kind: 'fixedList', size: (type as arrow.FixedSizeList).listSize };
    case Type.Struct:
      return { kind: 'struct' };
    case Type.Union:
      if ((type as arrow.Union).mode !== UnionMode.Sparse) throw badRequest('dense unions are not supported');
      return { kind: 'union', typeIds: (type as arrow.Union).typeIds };
    default:
      throw unsupported(type);
  }
}

function unsupported(type: arrow.DataType): Error {
  return badRequest(`the Arrow type ${type} is not supported`);
}

/** A dictionary type reports the children of its values, but its own array has none. */
export function childFields(type: arrow.DataType): readonly arrow.Field[] {
  return type.typeId === Type.Dictionary ? NO_CHILDREN : (type.children ?? NO_CHILDREN);
}

export function emptyArray(type: arrow.DataType): ArrayData {
  const { kind } = layoutOf(type);
  const offsets = kind === 'bytes' || kind === 'list' ? new Uint8Array(8) : NO_BYTES;
  return {
    length: 0,
    nullCount: 0,
    buffers: [NO_BYTES, offsets, NO_BYTES].slice(0, BUFFER_COUNTS[kind]),
    children: childFields(type).map((child) => emptyArray(child.type)),
    dictionary: kind === 'dictionary' ? emptyArray((type as arrow.Dictionary).dictionary) : undefined,
  };
}

/** Reads the validity bitmap, which null arrays and unions do not have. */
export function isValid({ nullCount, buffers }: ArrayData, row: number): boolean {
  return nullCount === 0 || bitAt(buffers[0] as Uint8Array, row) === 1;
}
