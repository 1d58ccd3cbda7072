// Ids pass through the client. Each begins with its owner, which is the pool process that issued it, and ends with a
// signature. So the supervisor can route by it, and any process can tell that it is genuine and is this user's.
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Fields, IdKind } from '../../../protocol/wire-types.js';

export const REPLICA_BYTES = 8;
export const OWNER_BYTES = REPLICA_BYTES + 4;
const SIGNATURE_BYTES = 16;

export interface Owner {
  /** The server's name among the replicas, in hex. */
  readonly replica: string;
  /** The process's number in that server's pool. */
  readonly serial: number;
}

type Message = Readonly<Record<string, unknown>>;

export function encodeOwner({ replica, serial }: Owner): Buffer {
  const bytes = Buffer.alloc(OWNER_BYTES);
  bytes.write(replica, 'hex');
  bytes.writeUInt32LE(serial, REPLICA_BYTES);
  return bytes;
}

/** Whom an id or a stream token names. That is only a claim, which the owner checks. */
export function ownerOf(id: Buffer): Owner {
  return { replica: id.toString('hex', 0, REPLICA_BYTES), serial: id.readUInt32LE(REPLICA_BYTES) };
}

interface SignerOptions {
  readonly owner: Buffer;
  /** The store's, on which all replicas agree. */
  readonly secret: string;
  readonly user: string;
  /** The signed id that the request names. Ids of the other kinds are good for that execution only. */
  readonly executionId: Buffer | null;
}

/** Repeated requests share one object for their execution id, so its signature is checked once for each user. */
const verified = new WeakMap<Buffer, { readonly secret: string; readonly user: string; readonly issued: Buffer }>();

/** Checks the ids of one request, and signs those of its reply. */
export class IdSigner {
  constructor(private readonly options: SignerOptions) {}

  /** Gives the message with its ids as the executors issued them. */
  verifyAll<T>(fields: Fields, message: T): T {
    const { secret, user } = this.options;
    return mapIds(fields, message, (kind, id) => {
      const known = verified.get(id);
      if (known?.secret === secret && known.user === user) return known.issued;
      const signed = id.subarray(0, -SIGNATURE_BYTES);
      if (signed.length >= OWNER_BYTES && timingSafeEqual(id.subarray(signed.length), this.signature(kind, signed))) {
        const issued = signed.subarray(OWNER_BYTES);
        if (kind === 'execution id') verified.set(id, { secret, user, issued });
        return issued;
      }
      throw new Error(
        `The ${kind} was altered, is another user's, or was issued by a server that does not share this one's --store`,
      );
    });
  }

  signAll<T>(fields: Fields, message: T): T {
    return mapIds(fields, message, (kind, id) => {
      const signed = Buffer.concat([this.options.owner, id]);
      return Buffer.concat([signed, this.signature(kind, signed)]);
    });
  }

  private signature(kind: IdKind, signed: Uint8Array): Buffer {
    const { secret, user, executionId } = this.options;
    const scope = kind === 'execution id' ? null : executionId?.toString('base64');
    const hmac = createHmac('sha256', secret).update(JSON.stringify([kind, user, scope]));
    return hmac.update(signed).digest().subarray(0, SIGNATURE_BYTES);
  }
}

function mapIds<T>(fields: Fields, message: T, change: (kind: IdKind, id: Buffer) => Buffer): T {
  let changed = message;
  for (const [name, { idKind }] of Object.entries(fields)) {
    const ids = idKind && ((message as Message)[name] as Buffer | Buffer[] | null | undefined);
    if (!ids) continue;
    changed = { ...changed, [name]: Array.isArray(ids) ? ids.map((id) => change(idKind, id)) : change(idKind, ids) };
  }
  return changed;
}
