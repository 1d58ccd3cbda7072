// `--auth FILE`. The file is an author's code, so it runs in a pool too. That pool has one process and no other work, so
// a busy function never keeps anyone from logging in.
import type { User } from '../../../protocol/call.js';
import { attributed, describeError } from '../../errors.js';
import { keepSecret } from '../../redaction.js';
import { type Role, tellSupervisor } from '../pool/member.js';
import { Pool } from '../pool/pool.js';
import type { ProcessOptions } from '../pool/pool-process.js';
import { CHECK_LIMIT_MS, type UserDirectory } from './authentication.js';

/** A token, or null only to load the file. */
type AuthQuestion = string | null;

interface AuthAnswer {
  readonly user?: User | null;
  readonly fault?: string;
}

/** The supervisor's side. Rejects if the file does not load. */
export async function startAuthFile(options: ProcessOptions): Promise<UserDirectory> {
  const pool = new Pool<AuthQuestion, AuthAnswer>({ size: 1, ...options });
  async function logIn(token: AuthQuestion): Promise<User | null> {
    const deadline = token === null ? Infinity : performance.now() + CHECK_LIMIT_MS;
    const [{ user = null, fault }] = await pool.pick().ask(token, () => performance.now() < deadline);
    if (fault !== undefined) throw new Error(fault);
    return user;
  }
  await logIn(null);
  return { logIn, stop: () => pool.stop() };
}

/** The pool process's side. `defaultExport` gives that of the file as it now stands. */
export function authFileRole(file: string, defaultExport: () => Promise<unknown>): Role<AuthQuestion> {
  async function check(token: AuthQuestion): Promise<User | null> {
    const authenticate = await defaultExport();
    if (typeof authenticate !== 'function') {
      throw new Error(`The default export of ${file} must be a function that takes a bearer token`);
    }
    if (token === null) return null;
    keepSecret(token);
    return attributed(file, async () => toUser(await authenticate(token)));
  }
  const answer = (id: number, data: AuthAnswer): void => tellSupervisor({ id, data, isLast: true });
  return {
    onQuestion(id, token) {
      check(token).then(
        (user) => answer(id, { user }),
        (error) => answer(id, { fault: describeError(error) }),
      );
    },
    // The supervisor fails the open checks once this process has gone.
    failNow() {},
    async shutdown() {},
  };
}

function toUser(result: unknown): User | null {
  if (result === null || result === undefined) return null;
  const { principal, claims } = result as Partial<Record<keyof User, unknown>>;
  if (typeof principal !== 'string' || principal === '' || !['object', 'undefined'].includes(typeof claims)) {
    throw new Error('it must give null, or { principal, claims? } with a string that is not empty and an object');
  }
  return { principal, claims: claims ? JSON.parse(JSON.stringify(claims)) : undefined };
}
