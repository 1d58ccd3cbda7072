// What makes two calls the same. Memos on disk depend on every detail of this, so a change needs a new format.
import { hash } from 'node:crypto';
import type { Auth } from '../../../protocol/call.js';
import { bufferOf } from '../../../protocol/ipc/bytes.js';
import type { MemoSpec } from '../../functions/remote.js';
import { encodeState } from '../../state/codec.js';
import type { Vectors } from '../batches/arguments.js';
import type { BoundAs } from '../binding/bind.js';

/** 132 bits, in base64. */
const PREFIX_LENGTH = 22;
/** These describe a token and not its user, and change at each login. */
const TOKEN_CLAIMS = new Set('exp iat nbf jti auth_time nonce at_hash c_hash sid session_state uti rh aio'.split(' '));

/** Text that is equal for two rows of one call only if no function could tell their arguments apart. */
export function argumentsText(vectors: Vectors, row: number): string {
  let text = '';
  for (const vector of vectors) text += `${valueText(vector[row])},`;
  return text;
}

function valueText(value: unknown): string {
  if (typeof value === 'string' && value.isWellFormed()) return `${value.length}'${value}`;
  if (typeof value === 'number') return Object.is(value, -0) ? '-0' : String(value);
  if (typeof value === 'bigint') return `${value}n`;
  return `#${bufferOf(encodeState(value)).toString('base64')}`;
}

/** Gives a function from a row's {@link argumentsText} to its key, which also stands for all else that the call can see. */
export function memoKeys(bound: BoundAs, memo: MemoSpec, resultType: string, auth: Auth): (text: string) => string {
  const byName = (record: object): [string, unknown][] => Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
  const scope = [
    [memo.name, memo.version],
    [bound.schemaPath, bound.name, bound.shape, resultType],
    Object.entries(bound.types).map(([name, type]) => [name, String(type)]),
    ...[bound.args, bound.settings, bound.secrets].map(byName),
    [
      auth.authenticated,
      auth.principal ?? null,
      ...byName(auth.claims ?? {}).filter(([name]) => !TOKEN_CLAIMS.has(name)),
    ],
  ];
  const prefix = hash('sha256', encodeState(scope), 'base64').slice(0, PREFIX_LENGTH);
  return (text) => hash('sha256', prefix + text, 'binary');
}
