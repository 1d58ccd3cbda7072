import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';

const OWNER_BYTES = 8;
const MAC_BYTES = 16;

interface Unsealed {
  /** The replica that issued it. */
  readonly owner: string;
  readonly content: Buffer;
}

/** Signs what passes through the client, so that any replica can tell that it is genuine, and whose it is. */
export class Sealer {
  /** This process's name among the replicas. */
  readonly replica = randomBytes(OWNER_BYTES).toString('hex');

  /** @param secret the store's, which changes only if the store loses it */
  constructor(public secret: Uint8Array) {}

  /** @param purpose what it is, in a user's words. It opens only for the same purpose and `scope`. */
  seal(purpose: string, content: Uint8Array, scope?: Uint8Array): Buffer {
    const signed = Buffer.concat([Buffer.from(this.replica, 'hex'), content]);
    return Buffer.concat([signed, this.mac(purpose, signed, scope)]);
  }

  open(purpose: string, sealed: Buffer, scope?: Uint8Array): Unsealed {
    const signed = sealed.subarray(0, -MAC_BYTES);
    if (
      signed.length < OWNER_BYTES ||
      !timingSafeEqual(sealed.subarray(-MAC_BYTES), this.mac(purpose, signed, scope))
    ) {
      throw new Error(`The ${purpose} was altered, or was issued by a server that does not share this one's --store`);
    }
    return { owner: signed.toString('hex', 0, OWNER_BYTES), content: signed.subarray(OWNER_BYTES) };
  }

  private mac(purpose: string, signed: Uint8Array, scope: Uint8Array = new Uint8Array()): Buffer {
    const hmac = createHmac('sha256', this.secret).update(`${purpose} ${scope.length} `);
    return hmac.update(scope).update(signed).digest().subarray(0, MAC_BYTES);
  }
}
