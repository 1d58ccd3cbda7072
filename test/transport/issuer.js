import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

/** An OpenID Connect provider on loopback. Its refresh tokens are its users' names, and `grants` lists those that it got. */
export async function startIssuer(t, audience) {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const grants = [];
  const issuer = { grants, hasKeys: true };
  issuer.sign = (claims, key = privateKey) =>
    new SignJWT({ iss: issuer.url, aud: audience, exp: Date.now() / 1000 + 600, jti: String(grants.length), ...claims })
      .setProtectedHeader({ alg: 'ES256' })
      .sign(key);

  const pages = {
    '/.well-known/openid-configuration': () => ({
      issuer: issuer.url,
      jwks_uri: `${issuer.url}/keys`,
      token_endpoint: `${issuer.url}/token`,
      device_authorization_endpoint: `${issuer.url}/device`,
    }),
    '/keys': async () => issuer.hasKeys && { keys: [await exportJWK(publicKey)] },
    '/token': async (form) => {
      const grant = Object.fromEntries(form);
      grants.push(grant);
      const token = await issuer.sign({ sub: grant.refresh_token, team: 'data' });
      const tokens =
        grant.client_id === audience ? { access_token: 'opaque', id_token: token } : { access_token: token };
      return { ...tokens, token_type: 'Bearer', expires_in: 600, refresh_token: grant.refresh_token };
    },
  };
  const server = createServer(async (request, response) => {
    const page = await pages[request.url]?.(new URLSearchParams(await text(request)));
    response.writeHead(page ? 200 : 404, { 'Content-Type': 'application/json' }).end(JSON.stringify(page ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return Object.assign(issuer, { url: `http://127.0.0.1:${server.address().port}` });
}
