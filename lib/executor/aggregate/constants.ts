// Constants that are published as columns are first seen with a row. The first process to see them stores them, for
// those that only combine or finalize.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Field } from '../../../protocol/ipc/arrow.js';
import { decodeStream } from '../../../protocol/ipc/stream.js';
import type { Roster, Store } from '../../state/store.js';
import { argumentReader, type Vectors } from '../batches/arguments.js';
import type { Input } from '../binding/bind.js';
import { storeNameOf } from '../execution/execution-id.js';
import { loadBind, saveSealed } from './bind-record.js';
import type { BoundAggregate } from './states.js';

type Constants = Readonly<Record<string, unknown>>;

/** Gives the execution's constants: those that were stored first, which may be the ones in `batch`. */
export async function agreeOnConstants(
  store: Store,
  executionId: Uint8Array,
  bound: BoundAggregate,
  { batch, hasBegun }: { batch: Uint8Array | undefined; hasBegun: boolean },
): Promise<Constants> {
  const id = createHash('sha256').update(executionId).digest();
  const open = (): Promise<Roster> => store.openRoster(storeNameOf(id));
  const offer = async (): Promise<Roster> => {
    if (batch) await saveSealed(store, inFirstRow(bound, batch), id);
    return open();
  };
  // An offer could replace constants that have been idle for long, but looking for ones that do not exist is slow.
  const roster = await (hasBegun ? open().catch(offer) : offer());
  await roster.close();
  return loadBind(roster, id) as Constants;
}

function inFirstRow(bound: BoundAggregate, batch: Uint8Array): Constants {
  const inputs = bound.sentInputs ?? [];
  const { schema, columns } = decodeStream(batch);
  const read = argumentReader({ ...bound, inputs }, schema.fields.slice(-inputs.length), 'implicit');
  const vectors = read(columns.slice(-inputs.length));
  return Object.fromEntries(
    inputs.flatMap(({ parameter }, index) => (parameter.isConstant ? [[parameter.name, vectors[index]?.[0]]] : [])),
  );
}

/** Decodes the column arguments. Constants among them must be the same in every row, and are left out. */
export function inputReader(bound: BoundAggregate, fields: readonly Field[]): ReturnType<typeof argumentReader> {
  const { sentInputs: inputs, sentConstants: expected = {} } = bound;
  if (!inputs) return argumentReader(bound, fields, 'implicit');
  const read = argumentReader({ ...bound, inputs }, fields, 'implicit');
  return (columns): Vectors =>
    read(columns).filter((vector, index) => {
      const { name, isConstant } = (inputs[index] as Input).parameter;
      if (isConstant) requireAll(vector, expected[name], name);
      return !isConstant;
    });
}

function requireAll(vector: ArrayLike<unknown>, value: unknown, name: string): void {
  for (let row = 0; row < vector.length; row++) {
    if (vector[row] === value || isDeepStrictEqual(vector[row], value)) continue;
    throw new Error(`${name} must be a constant value`);
  }
}
