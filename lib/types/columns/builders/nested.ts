import type { ArrayData } from '../../../../protocol/ipc/array-data.js';
import type { ArrayType, ListType, MapType, SqlType, StructType, UnionType } from '../../sql-type.js';
import { describeValue } from '../../values/describe.js';
import { bytesOf, VECTOR_CLASSES } from '../typed-arrays.js';
import { ValueError } from '../value-error.js';
import { Builder, type ColumnBuilder } from './builder.js';

abstract class ParentBuilder<Type extends SqlType> extends Builder {
  constructor(
    protected readonly type: Type,
    protected readonly children: readonly ColumnBuilder[],
  ) {
    super();
  }

  get byteLength(): number {
    return this.children.reduce((total, child) => total + child.byteLength, this.length * 4);
  }

  protected child(index: number): ColumnBuilder {
    return this.children[index] as ColumnBuilder;
  }

  protected finishChildren(): ArrayData[] {
    return this.children.map((child) => child.finish());
  }
}

/** LIST and ARRAY. */
export class ListBuilder extends ParentBuilder<ListType | ArrayType> {
  private readonly Vector = VECTOR_CLASSES[this.type.element.id];
  private readonly offsets = [0];

  append(value: unknown): void {
    const { type } = this;
    const elements = this.child(0);
    if (value === null) {
      this.markNull();
      if (type.id === 'ARRAY') elements.appendAll(new Array(type.length).fill(null));
    } else {
      this.appendElements(value, elements);
    }
    this.offsets.push(elements.length);
    this.length++;
  }

  finish(): ArrayData {
    const buffers = this.type.id === 'LIST' ? [bytesOf(new Int32Array(this.offsets))] : [];
    return this.assemble(buffers, this.finishChildren());
  }

  private appendElements(value: unknown, elements: ColumnBuilder): void {
    const { type, Vector } = this;
    if (!Array.isArray(value) && !(Vector && value instanceof Vector)) throw ValueError.expected(type, value);
    if (type.id === 'ARRAY' && value.length !== type.length) {
      throw ValueError.expected(type, value, `whose length is ${value.length}`);
    }
    const start = elements.length;
    try {
      if (Array.isArray(value)) for (let index = 0; index < value.length; index++) elements.append(value[index]);
      else elements.appendAll(value);
    } catch (error) {
      throw ValueError.within(`[${elements.length - start}]`, error);
    }
  }
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

export class StructBuilder extends ParentBuilder<StructType> {
  private readonly names = this.type.entries.map(([name]) => name);

  append(value: unknown): void {
    if (value === null) {
      this.markNull();
      for (const child of this.children) child.append(null);
    } else {
      this.appendFields(value);
    }
    this.length++;
  }

  finish(): ArrayData {
    return this.assemble([], this.finishChildren());
  }

  private appendFields(value: unknown): void {
    const { type, names } = this;
    if (!isRecord(value)) throw ValueError.expected(type, value);
    let index = 0;
    for (const name in value) {
      if (name !== names[index++] && !Object.hasOwn(type.fields, name)) {
        throw ValueError.expected(type, value, `which has the unknown field '${name}'`);
      }
    }
    try {
      for (index = 0; index < names.length; index++) this.child(index).append(value[names[index] as string]);
    } catch (error) {
      throw ValueError.within(`.${names[index]}`, error);
    }
  }
}

/** Whether two of the keys are equal in SQL. */
export type HasRepeat = (keys: unknown[]) => boolean;

export class MapBuilder extends ParentBuilder<MapType> {
  private readonly offsets = [0];

  /** `hasRepeat` is for key types whose equal values a `Map` can hold twice, such as dates. */
  constructor(
    type: MapType,
    children: readonly [keys: ColumnBuilder, items: ColumnBuilder],
    private readonly hasRepeat: HasRepeat | undefined,
  ) {
    super(type, children);
  }

  append(value: unknown): void {
    if (value === null) this.markNull();
    else if (value instanceof Map) this.appendEntries(value);
    else throw ValueError.expected(this.type, value, 'which is not a Map');
    this.offsets.push(this.child(0).length);
    this.length++;
  }

  finish(): ArrayData {
    const { length } = this.child(0);
    const entries = { length, nullCount: 0, buffers: [new Uint8Array(0)], children: this.finishChildren() };
    return this.assemble([bytesOf(new Int32Array(this.offsets))], [entries]);
  }

  private appendEntries(map: Map<unknown, unknown>): void {
    if (map.has(null)) throw ValueError.expected(this.type, map, 'which has a NULL key');
    const [keys, items] = [this.child(0), this.child(1)];
    for (const [key, item] of map) {
      try {
        keys.append(key);
        items.append(item);
      } catch (error) {
        throw ValueError.within(keys.length === items.length ? '[a key]' : `[${describeValue(key)}]`, error);
      }
    }
    if (map.size > 1 && this.hasRepeat?.([...map.keys()])) {
      throw ValueError.expected(this.type, map, 'which has the same key twice');
    }
  }
}

export class UnionBuilder extends ParentBuilder<UnionType> {
  private readonly tags: readonly unknown[] = this.type.entries.map(([tag]) => tag);
  private readonly codes: number[] = [];

  append(value: unknown): void {
    const code = value === null ? 0 : this.codeOf(value);
    const member = value === null ? null : (value as { value: unknown }).value;
    try {
      for (let index = 0; index < this.children.length; index++)
        this.child(index).append(index === code ? member : null);
    } catch (error) {
      throw ValueError.within('.value', error);
    }
    this.codes.push(code);
    this.length++;
  }

  finish(): ArrayData {
    return {
      length: this.length,
      nullCount: 0,
      buffers: [new Uint8Array(this.codes)],
      children: this.finishChildren(),
    };
  }

  private codeOf(union: unknown): number {
    const code = isRecord(union) ? this.tags.indexOf(union.tag) : -1;
    if (code < 0) throw ValueError.expected(this.type, union, 'which is not { tag, value } with one of those tags');
    if ((union as { value: unknown }).value === null) {
      throw ValueError.expected(this.type, union, 'whose tag DuckDB would drop; return null instead');
    }
    return code;
  }
}

export class NullBuilder extends Builder {
  readonly byteLength = 0;

  constructor(private readonly type: SqlType) {
    super();
  }

  append(value: unknown): void {
    if (value !== null) throw ValueError.expected(this.type, value);
    this.length++;
  }

  finish(): ArrayData {
    return { length: this.length, nullCount: this.length, buffers: [], children: [] };
  }
}
