// `--oidc-issuer`: users are those to whom an OpenID Connect provider has issued a JWT.
import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { isLoopback, type Login, type UserDirectory } from './authentication.js';

const DISCOVERY_LIMIT_MS = 10_000;
const FAULTS_OF_THE_TOKEN = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];

export interface OidcOptions {
  readonly issuer: string;
  readonly audience: string;
  /** Under which DuckDB logs in. By default the audience. */
  readonly clientId: string | undefined;
  readonly scopes: readonly string[];
}

/** Rejects if the issuer cannot be reached, or is not what it was said to be. */
export async function trustIssuer({ issuer, audience, clientId, scopes }: OidcOptions): Promise<UserDirectory> {
  const keys = createRemoteJWKSet(await findKeys(issuer));

  async function logIn(token: string): Promise<Login | null> {
    let areKeysAtHand = true;
    // An issuer that is down must not pass for a bad token, which would have DuckDB ask its user to log in again.
    const findKey: JWTVerifyGetKey = (...parts) =>
      keys(...parts).catch((error) => {
        areKeysAtHand = FAULTS_OF_THE_TOKEN.some((fault) => error instanceof fault);
        throw error;
      });
    try {
      const { payload } = await jwtVerify(token, findKey, { issuer, audience, requiredClaims: ['exp'] });
      const { sub, exp = 0 } = payload;
      return typeof sub === 'string' && sub !== '' ? { principal: sub, claims: payload, expiresAt: exp * 1000 } : null;
    } catch (error) {
      if (areKeysAtHand) return null;
      throw new Error(`The keys of ${issuer} cannot be read`, { cause: error });
    }
  }

  return {
    logIn,
    discovery: {
      authorization_servers: [issuer],
      client_id: clientId ?? audience,
      scopes_supported: scopes,
      // The token that a provider addresses to the client itself is the ID token.
      use_id_token_as_bearer: (clientId ?? audience) === audience,
    },
  };
}

async function findKeys(issuer: string): Promise<URL> {
  const url = secureUrl(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, '--oidc-issuer');
  let configuration: Record<string, unknown>;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DISCOVERY_LIMIT_MS), redirect: 'error' });
    if (!response.ok) throw new Error(`status ${response.status}`);
    configuration = Object(await response.json());
  } catch (cause) {
    throw new Error(`Cannot read ${url}`, { cause });
  }
  if (configuration.issuer !== issuer) {
    throw new Error(`--oidc-issuer must be exactly the name that the issuer gives itself: ${configuration.issuer}`);
  }
  return secureUrl(String(configuration.jwks_uri), "The issuer's jwks_uri");
}

/** Whoever can change the keys on their way to us can log in as anyone. */
function secureUrl(text: string, subject: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname))) return url;
  throw new Error(`${subject} must be an https:// URL, or an http:// one at a loopback address`);
}
