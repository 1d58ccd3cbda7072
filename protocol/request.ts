import { ProtocolError } from './errors.js';
import type { DecodedBatch } from './ipc/stream.js';
import { record } from './record.js';
import { bin } from './wire-types.js';

const PROTOCOL = { name: 'vgi.v2', major: 2, minor: 0 };

/** The one method that belongs to the framing, not to the protocol above it. */
export const TRANSPORT_OPTIONS = '__transport_options__';

export const RequestEnvelope = record({ request: bin });

/** Names the method of a request, having checked that we speak its protocol. The extension checks nothing. */
export function methodOf({ metadata }: DecodedBatch): string {
  const method = metadata.get('vgi_rpc.method');
  if (method === undefined) throw new ProtocolError('the request names no method');
  const framing = metadata.get('vgi_rpc.request_version');
  if (framing !== '1') {
    throw new ProtocolError(`request version ${framing ?? '(none)'} is not 1`, 'protocol_version_mismatch');
  }
  if (method !== TRANSPORT_OPTIONS) {
    checkProtocol(metadata.get('vgi_rpc.protocol'), metadata.get('vgi_rpc.protocol_version'));
  }
  return method;
}

function checkProtocol(name: string | undefined, version: string | undefined): void {
  if (name === undefined) throw new ProtocolError('the request names no protocol', 'protocol_not_specified');
  if (name !== PROTOCOL.name) {
    throw new ProtocolError(`this worker speaks ${PROTOCOL.name}, not ${name}`, 'protocol_not_supported');
  }
  const ours = `${PROTOCOL.major}.${PROTOCOL.minor}`;
  if (version?.startsWith(`${ours}.`)) return;
  const [major = 0, minor = 0] = (version ?? '').split('.').map(Number);
  const isNewer = major > PROTOCOL.major || (major === PROTOCOL.major && minor > PROTOCOL.minor);
  throw new ProtocolError(
    `the vgi extension speaks protocol version ${version ?? '(none)'} and this worker speaks ${ours}.0: ` +
      `upgrade ${isNewer ? 'vgi-worker' : 'the extension'}`,
    'protocol_version_mismatch',
  );
}

/** Whether a tick tells us that the scan has been abandoned. */
export function isCancel(metadata: ReadonlyMap<string, string>): boolean {
  return metadata.has('vgi_rpc.cancel');
}
