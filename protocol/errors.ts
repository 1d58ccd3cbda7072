/** The conventional reasons for refusing a request, which a reply names. The extension acts only on the last. */
export const WIRE_CODES = [
  'protocol_not_specified',
  'protocol_not_supported',
  'protocol_version_mismatch',
  'method_not_implemented',
] as const;

export type ErrorCode =
  | (typeof WIRE_CODES)[number]
  /** A message arrived whole but cannot be used. It gets an error reply, and the connection goes on. */
  | 'bad_request'
  /** Bytes cannot be cut into messages. Nothing after them can be trusted, so the connection ends. */
  | 'bad_framing'
  /** A frame or an HTTP request is past its limit. The client that sent it is sound, so it can be told why. */
  | 'too_large'
  /** The message says where the cause happened, such as `shout (compute)`. */
  | 'callback_failed'
  /** The same, for a scalar's failure on one row. It is the only error that `TRY` may turn into NULL. */
  | 'row_failed'
  /** A value that its SQL type cannot hold. */
  | 'bad_value'
  /** A value that cannot be kept as state. */
  | 'unstorable'
  /** The store cannot be used, or has lost a query's state. */
  | 'store_failed'
  /** A mistake in a pipeline, or in a file that it reads. */
  | 'bad_pipeline'
  /** The user pressed Ctrl-C. */
  | 'cancelled'
  /** Reasons for turning away an HTTP request, each of which has its own status. */
  | 'unauthenticated'
  | 'forbidden'
  | 'not_found'
  | 'bad_http_method'
  | 'bad_media_type'
  | 'unavailable';

/** An error that some other code acts on, by its `code`. One that is only shown to the user is a plain `Error`. */
export class WorkerError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function isWorkerError(error: unknown, ...codes: readonly ErrorCode[]): error is WorkerError {
  return error instanceof WorkerError && codes.includes(error.code);
}

export function badRequest(message: string): WorkerError {
  return new WorkerError('bad_request', message);
}

/** Whatever a decoder threw, as a fault of the message: an offset that leaves its buffer surfaces as a RangeError. */
export function asDamage(thrown: unknown): WorkerError {
  if (isWorkerError(thrown, 'bad_request')) return thrown;
  return badRequest(`an Arrow message is damaged: ${(thrown as Error).message}`);
}
