import type { Auth } from '../../../protocol/call.js';
import type { Host } from '../../catalog/loaded-code.js';

/** A pipe or a private socket has only its own user, but any program on the machine can reach a port. */
export function mayWrite({ server }: Host, { authenticated }: Auth): boolean {
  return !server || authenticated;
}

export function requireWriter(host: Host, auth: Auth): void {
  if (mayWrite(host, auth)) return;
  throw new Error(
    'a server takes writes only from callers with a token. Start it with --token-file, --auth or --oidc-issuer, ' +
      'and ATTACH with bearer_token',
  );
}
