import { viewOf } from '../../protocol/ipc/bytes.js';

const POINT = 1;
const LINE = 2;
const POLYGON = 3;
const POINT_BYTES = 21;

/** Calls `visit` with each vertex of a geometry in well-known binary. An empty point has none. */
export function eachVertex(wkb: Uint8Array, visit: (x: number, y: number) => void): void {
  const view = viewOf(wkb);
  let at = 0;
  const geometry = (): void => {
    const isLittleEndian = view.getUint8(at++) === 1;
    const integer = (): number => {
      at += 4;
      return view.getUint32(at - 4, isLittleEndian);
    };
    const repeat = (action: () => void): void => {
      for (let count = integer(); count > 0; count--) action();
    };
    // The thousands say whether vertices also have Z (1), M (2) or both (3).
    const code = integer();
    const dimensions = 2 + Math.ceil(Math.floor(code / 1000) / 2);
    const vertex = (): void => {
      const [x, y] = [view.getFloat64(at, isLittleEndian), view.getFloat64(at + 8, isLittleEndian)];
      at += 8 * dimensions;
      if (!Number.isNaN(x) || !Number.isNaN(y)) visit(x, y);
    };
    if (code % 1000 === POINT) vertex();
    else if (code % 1000 === LINE) repeat(vertex);
    else repeat(code % 1000 === POLYGON ? () => repeat(vertex) : geometry);
  };
  geometry();
}

/** A point as a GEOMETRY value, such as a corner of the bounding box in a column's statistics. */
export function wkbPoint(x: number, y: number): Uint8Array {
  const view = new DataView(new ArrayBuffer(POINT_BYTES));
  view.setUint8(0, 1);
  view.setUint32(1, POINT, true);
  view.setFloat64(5, x, true);
  view.setFloat64(13, y, true);
  return new Uint8Array(view.buffer);
}
