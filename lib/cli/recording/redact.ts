import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import { encodeBatch } from '../../../protocol/ipc/encode-batch.js';
import { type Frame, frameMetadata } from '../../../protocol/ipc/frame.js';
import { type DecodedBatch, decodeStream, encodeStream, StreamDecoder } from '../../../protocol/ipc/stream.js';
import { bin, optional } from '../../../protocol/wire-types.js';

/** Binary fields that hold a record which may have a field `secrets`. */
const CARRIERS = new Set(['request', 'bind_call']);

const cell = optional(bin);

/** Follows the client's frames, and gives each one back with every `secrets` field made NULL. */
export class Redactor {
  private decoder = new StreamDecoder();

  redact(frame: Frame): Buffer[] {
    if (frame.kind === 'end') {
      this.decoder = new StreamDecoder();
      return [frame.bytes];
    }
    try {
      if (frame.kind === 'batch' && !frameMetadata(frame).has('vgi_rpc.method')) return [frame.bytes];
      const request = this.decoder.accept(frame);
      const redacted = request && withoutSecrets(request);
      return redacted ? encodeBatch(redacted.schema, redacted) : [frame.bytes];
    } catch {
      // What cannot be read cannot be shown to hold no secret.
      return [];
    }
  }
}

/** Undefined if there is nothing to take out. */
function withoutSecrets(record: DecodedBatch): DecodedBatch | undefined {
  const columns = record.columns.map((column, index): ArrayData => {
    const name = record.schema.fields[index]?.name ?? '';
    const value = name === 'secrets' || CARRIERS.has(name) ? cell.read(column, 0) : null;
    if (!value?.length) return column;
    if (name === 'secrets') return cell.write([null]);
    const inner = withoutSecrets(decodeStream(value));
    return inner ? cell.write([encodeStream(inner.schema, inner)]) : column;
  });
  return columns.some((column, index) => column !== record.columns[index]) ? { ...record, columns } : undefined;
}
