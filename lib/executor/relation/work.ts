import { attributed } from '../../errors.js';
import { encodeState } from '../../state/codec.js';
import { drain } from '../batches/yields.js';
import type { BoundAs } from '../binding/bind.js';
import { type RelationParts, relationContext } from './relation.js';

/** One piece of a scan. A function without `splits` has just one. */
export interface Work {
  readonly index: number;
  /** Encoded as soon as it is yielded, in case the author reuses the object. */
  readonly split?: Uint8Array;
}

/** Runs the callbacks that start a scan. */
export async function listWork(parts: RelationParts & { readonly bound: BoundAs<'table'> }): Promise<Work[]> {
  const { name, spec, args } = parts.bound;
  await attributed(`${name} (onInit)`, () => spec.onInit?.(relationContext(parts)));
  if (!spec.splits) return [{ index: 0 }];
  const work: Work[] = [];
  await attributed(`${name} (splits)`, () =>
    drain(spec.splits?.(args, relationContext(parts)), (split) =>
      work.push({ index: work.length, split: encodeState(split) }),
    ),
  );
  return work;
}
