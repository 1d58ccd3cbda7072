/** The conventional reasons for refusing a request. The extension acts only on `method_not_implemented`. */
type ErrorKind =
  'protocol_not_specified' | 'protocol_not_supported' | 'protocol_version_mismatch' | 'method_not_implemented';

/** A message that arrived whole but cannot be used. It gets an error reply, and the connection goes on. */
export class ProtocolError extends Error {
  constructor(
    message: string,
    readonly kind?: ErrorKind,
  ) {
    super(message);
  }
}

/** Whatever a decoder threw, as a fault of the message: an offset that leaves its buffer surfaces as a RangeError. */
export function asDamage(thrown: unknown): ProtocolError {
  if (thrown instanceof ProtocolError) return thrown;
  return new ProtocolError(`an Arrow message is damaged: ${(thrown as Error).message}`);
}

/** Bytes that cannot be cut into messages. Nothing after them can be trusted, so the connection ends. */
export class FramingError extends Error {}

/** A frame that is too large to take. The client that sent it is sound, so it can be told why. */
export class OversizeError extends FramingError {}
