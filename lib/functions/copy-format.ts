import type { Awaitable } from '../../protocol/call.js';
import type { Columns } from '../types/sql-type.js';
import type { NamedArgument, Values } from './arguments.js';
import type { Batch, Output, Yields } from './batch.js';
import type { BindContext } from './context.js';
import type { None } from './definition.js';
import type { Secrets } from './environment.js';
import { checkKeys } from './options.js';
import { type Parameter, parseParameters } from './parameters.js';

/** The options of a `COPY` statement, by name. Make each with `named`. */
export interface CopyOptions {
  readonly [name: string]: Pick<NamedArgument, keyof NamedArgument>;
}

export interface CopyContext<TOptions = CopyOptions, TSecrets = Secrets>
  extends Pick<BindContext<None, None, None, TSecrets>, 'secrets' | 'auth' | 'signal' | 'log'> {
  readonly args: Values<TOptions, 'default'>;
  /** The columns that the statement copies. */
  readonly columns: Columns;
}

export interface CopyToContext<TOptions = CopyOptions, TSecrets = Secrets> extends CopyContext<TOptions, TSecrets> {
  readonly input: AsyncIterable<Batch>;
  /** Whether the statement's file exists, and will be replaced. */
  readonly replacesFile: boolean;
}

export interface CopyFormatSpec<TOptions = CopyOptions, TSecrets = Secrets> {
  /** The SQL name. By default, the export's name in snake_case. */
  readonly name?: string;
  readonly description?: string;
  readonly options?: TOptions;
  /** Those with no scope of their own get the statement's path as their scope. A function chooses them by the options. */
  readonly secrets?: TSecrets | ((statement: { readonly args: Values<TOptions, 'default'> }) => TSecrets);
  /** Set it to false if `write` may get the rows in any order. DuckDB then sends them from several threads. */
  readonly ordered?: boolean;
  /** For `read`: takes `undefined` or a missing field as NULL, drops extra fields, and reads ISO text as a date or a time. */
  readonly lenient?: boolean;
  /** Serves `COPY … FROM`. It yields rows or batches of `ctx.columns`. */
  read?(path: string, ctx: CopyContext<TOptions, TSecrets>): Yields<Output<Columns>>;
  /**
   * Serves `COPY … TO`. It runs once, when the query has given all of its rows, and also if there are none. `path` is a
   * draft, which takes the place of the real file if this succeeds.
   */
  write?(path: string, ctx: CopyToContext<TOptions, TSecrets>): Awaitable<unknown>;
}

/** A file format for `COPY`. Export it from a functions file. */
export class CopyFormat {
  /** @internal */
  readonly spec: CopyFormatSpec;
  /** @internal */
  readonly parameters: readonly Parameter[];

  /** @internal */
  constructor(spec: CopyFormatSpec) {
    this.spec = spec;
    this.parameters = parseParameters(spec.options ?? {}, 'constant');
  }
}

/** Defines a format that SQL names as in `COPY t TO 'path' (FORMAT 'fns.name')`. */
export function copyFormat<TOptions extends CopyOptions = None, TSecrets extends Secrets = None>(
  spec: CopyFormatSpec<TOptions, TSecrets>,
): CopyFormat {
  checkKeys('copyFormat()', spec, {
    name: 'string',
    description: 'string',
    options: 'object',
    secrets: typeof spec?.secrets === 'function' ? 'function' : 'object',
    ordered: 'boolean',
    lenient: 'boolean',
    read: 'function',
    write: 'function',
  });
  if (!spec.read && !spec.write) throw new TypeError('copyFormat() needs read, write or both');
  const format = new CopyFormat(spec as CopyFormatSpec);
  const unfit = format.parameters.find(({ kind, type }) => kind !== 'named' || type.id === 'ANY');
  if (unfit) throw new TypeError(`The option ${unfit.name} must be made by named(), with a type other than ANY`);
  return format;
}
