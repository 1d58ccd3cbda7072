import { format } from 'node:util';
import type { Call, LogLevel } from '../../../protocol/call.js';
import type { Host } from '../../catalog/loaded-code.js';
import type { Log } from '../../functions/context.js';
import type { AnyBindContext } from '../../functions/definition.js';
import { redact } from '../../redaction.js';

/** What a bind fixes for every later callback. */
export interface CallValues {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
  readonly types: Readonly<Record<string, unknown>>;
  readonly settings: Readonly<Record<string, unknown>>;
  readonly secrets: Readonly<Record<string, unknown>>;
  readonly resources: Readonly<Record<string, unknown>>;
  readonly host: Host;
}

/** Where a context's logs go, and what cancels it. */
export type Channel = Pick<Call, 'auth' | 'signal' | 'log'>;

/**
 * `signal` and `log` are made on first use, because a context is made for every batch and few callbacks read them.
 * They are own properties, so that `{ ...ctx }` keeps them. Their getters are shared, so that all contexts stay fast.
 */
class Context {
  readonly #call: CallValues;
  readonly #channel: Channel;

  constructor(call: CallValues, channel: Channel) {
    const { args, types, settings, secrets, resources } = call;
    this.#call = call;
    this.#channel = channel;
    Object.assign(this, { args, types, settings, secrets, resources, auth: channel.auth });
    Object.defineProperty(this, 'signal', { enumerable: true, get: this.#signal });
    Object.defineProperty(this, 'log', { enumerable: true, get: this.#log });
  }

  #signal(): AbortSignal {
    return this.#channel.signal;
  }

  #log(): Log {
    const at =
      (level: LogLevel) =>
      (...parts: unknown[]): void => {
        const message = redact(format(...parts));
        if (this.#call.host.logsToStderr) process.stderr.write(`${level} ${this.#call.name}: ${message}\n`);
        else this.#channel.log(level, message);
      };
    return Object.assign(at('INFO'), { debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') });
  }
}

/** The `ctx` of a callback: what was bound, plus what its shape adds. */
export function createContext<Extra extends object>(
  values: CallValues,
  channel: Channel,
  extra: Extra,
): AnyBindContext & Extra {
  return Object.assign(new Context(values, channel), extra) as Context & AnyBindContext & Extra;
}
