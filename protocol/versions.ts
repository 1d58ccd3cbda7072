import { WorkerError } from './errors.js';

const PROTOCOL = 'vgi.v2';

/** Every request names its own, oldest first here. `revisions.ts` has their differences. */
export const VERSIONS = ['2.0', '2.1', '2.2'] as const;

export type Version = (typeof VERSIONS)[number];

/** The version that `messages/` declares, and that our build of the extension speaks. */
export const BASE_VERSION = VERSIONS[0];

/** Refuses a protocol that we do not speak. The patch number does not matter. */
export function versionOf(protocol: string | undefined, label: string | undefined): Version {
  if (protocol === undefined) throw new WorkerError('protocol_not_specified', 'the request names no protocol');
  if (protocol !== PROTOCOL) {
    throw new WorkerError(
      'protocol_not_supported',
      `this worker speaks ${PROTOCOL}, not ${protocol}: use a client of protocol version ${spoken()}`,
    );
  }
  for (const version of VERSIONS) if (label?.startsWith(`${version}.`)) return version;
  const isNewer = Number.parseFloat(label ?? '') > Number(BASE_VERSION);
  throw new WorkerError(
    'protocol_version_mismatch',
    `the client speaks protocol version ${label ?? '(none)'} and this worker speaks ${spoken()}: ` +
      `upgrade ${isNewer ? 'vgi-worker' : 'the client'}`,
  );
}

function spoken(): string {
  return `${VERSIONS.slice(0, -1).join(', ')} or ${VERSIONS.at(-1)}`;
}
