import { isDeepStrictEqual } from 'node:util';
import type { Call } from '../../../protocol/call.js';
import type { ArrayData } from '../../../protocol/ipc/array-data.js';
import type { Field, Schema } from '../../../protocol/ipc/arrow.js';
import { encodeStream } from '../../../protocol/ipc/stream.js';
import type { Registry } from '../../catalog/registry.js';
import { attribute, attributed } from '../../errors.js';
import { decodeState, encodeState } from '../../state/codec.js';
import type { PlanRecord } from '../../state/local/plan-record.js';
import type { LocalStore } from '../../state/store.js';
import { resultBuilder } from '../../types/columns/write.js';
import type { SqlType } from '../../types/sql-type.js';
import { argumentReader, rowConstantsReader, type Vectors } from '../batches/arguments.js';
import type { CallSite } from '../binding/bind.js';
import { bindCall, bindConstants, resultType } from '../binding/bind.js';
import { type Channel, createContext } from '../binding/context.js';
import type { Runtime } from '../runtime.js';
import { resultSchema } from '../scalar/scalar.js';
import { loadBind, openPlanRecord, saveBind } from './bind-record.js';
import { type Fold, groupFold } from './fold.js';
import { type BoundAggregate, States } from './states.js';

/** The key columns that come before the arguments in a streaming session's chunks. */
export interface KeyCounts {
  readonly partition: number;
  readonly order: number;
}

/** The constants that came with some rows, encoded so that they can be compared and sent. It is empty if none did. */
export type Constants = string;

/** All that another process needs to bind the call again. */
interface SavedBind {
  readonly site: CallSite;
  readonly keys?: KeyCounts;
  readonly name: string;
  readonly codeVersion: number;
  readonly returns: string;
}

/** One call of an aggregate in a query, bound in this process. It reads its rows, and writes its results. */
export class Aggregation {
  readonly resultSchema: Schema;
  /** Where callbacks log. Whoever is about to run one sets it, because contexts outlast calls. */
  currentCall: Call;
  private readonly channel: Channel;
  private readRows: ((columns: readonly ArrayData[]) => { vectors: Vectors; constants: Constants }) | undefined;
  private latest: { readonly constants: Constants; readonly fold: Promise<Fold> } | undefined;

  private constructor(
    readonly store: LocalStore,
    readonly executionId: Buffer,
    readonly bound: BoundAggregate,
    readonly returns: SqlType,
    /** Only a streaming session has them. */
    readonly keys: KeyCounts | undefined,
    call: Call,
  ) {
    this.resultSchema = resultSchema(returns);
    this.currentCall = call;
    const current = (): Call => this.currentCall;
    this.channel = {
      auth: call.auth,
      get signal() {
        return current().signal;
      },
      log: (level, message) => current().log(level, message),
    };
  }

  /** Binds a call for a new execution. */
  static async start(
    store: LocalStore,
    registry: Registry,
    { site, keys }: Pick<SavedBind, 'site' | 'keys'>,
    call: Call,
  ): Promise<Aggregation> {
    const { bound, returns } = await bindAggregate(registry, site, call, 'plan');
    const saved: SavedBind = { site, keys, name: bound.name, codeVersion: registry.version, returns: String(returns) };
    const executionId = saveBind(store.directory, saved, { isSecret: Boolean(site.secrets?.length) });
    return new Aggregation(store, executionId, bound, returns, keys, call);
  }

  /** Binds it again, from the execution's id. */
  static async resume(store: LocalStore, runtime: Runtime, executionId: Buffer, call: Call): Promise<Aggregation> {
    const saved = loadBind(store.directory, executionId) as SavedBind;
    const registry = await runtime.registry(saved.site);
    const again =
      registry.version === saved.codeVersion ? await bindAggregate(registry, saved.site, call, 'run') : undefined;
    // States made by two versions of a function must never meet.
    if (!again || String(again.returns) !== saved.returns) {
      throw new Error(`${saved.name} has changed since the query was planned: plan it again`);
    }
    return new Aggregation(store, executionId, again.bound, again.returns, saved.keys, call);
  }

  get name(): string {
    return this.bound.name;
  }

  openPlanRecord(): PlanRecord {
    return openPlanRecord(this.store.directory, this.executionId);
  }

  /** Decodes the argument columns of a batch that has rows. Every batch of an execution has the same fields. */
  read(fields: readonly Field[], columns: readonly ArrayData[]): { vectors: Vectors; constants: Constants } {
    if (!this.readRows) {
      const readVectors = argumentReader(this.bound, fields, 'implicit');
      const readConstants = this.bound.rowConstants.length > 0 && rowConstantsReader(this.bound, fields);
      this.readRows = (all) => ({
        vectors: readVectors(all),
        constants: readConstants ? Buffer.from(encodeState(readConstants(all))).toString('base64') : '',
      });
    }
    return this.readRows(columns);
  }

  /** The callbacks with these constants, which `onBind` sees first. */
  foldWith(constants: Constants, call: Call): Promise<Fold> {
    if (this.latest?.constants !== constants) {
      this.latest = { constants, fold: this.newFold(constants, call) };
      // A refusal may depend on more than the constants, so the next run asks again.
      this.latest.fold.catch(() => (this.latest = undefined));
    }
    return this.latest.fold;
  }

  /** The error for rows of one query whose constants differ. */
  varyingConstant(first: Constants, second: Constants): Error {
    const [these, those] = [decodeConstants(first), decodeConstants(second)];
    const name = Object.keys(these).find((key) => !isDeepStrictEqual(these[key], those[key]));
    return new Error(`${name} must be a constant value`);
  }

  /** Encodes the `rowCount` results that `produce` emits. */
  async results(rowCount: number, produce: (emit: (result: unknown) => void) => unknown): Promise<Uint8Array> {
    const builder = resultBuilder(this.returns, rowCount, this.bound.spec);
    const asResult = <Result>(write: () => Result): Result => {
      try {
        return write();
      } catch (error) {
        throw attribute(error, `${this.name}, result`);
      }
    };
    await produce((result) => asResult(() => builder.append(result)));
    return asResult(() => encodeStream(this.resultSchema, { rowCount, columns: [builder.finish()] }));
  }

  /** Logs advice on speed, unless some process already has for this execution. */
  hint(advice: string, call: Call): void {
    const record = this.openPlanRecord();
    try {
      if (record.takeHint()) createContext(this.bound, call, {}).log.warn(advice);
    } finally {
      record.close();
    }
  }

  private async newFold(constants: Constants, call: Call): Promise<Fold> {
    const complete = (): Promise<BoundAggregate> => bindConstants(this.bound, decodeConstants(constants), call);
    const bound = constants ? await attributed(this.name, complete) : this.bound;
    return groupFold(new States(bound, this.returns, this.channel));
  }
}

function decodeConstants(constants: Constants): Record<string, unknown> {
  return decodeState(Buffer.from(constants, 'base64')) as Record<string, unknown>;
}

async function bindAggregate(
  registry: Registry,
  site: CallSite,
  call: Call,
  purpose: 'plan' | 'run',
): Promise<{ bound: BoundAggregate; returns: SqlType }> {
  const bound = await bindCall(registry, site, 'AGGREGATE', call, purpose);
  // In a window, DuckDB would send such a call no rows at all.
  if (bound.inputs.length === 0 && !bound.definition.traits.supports_window) {
    throw new Error(`${bound.name} requires at least 1 value`);
  }
  return { bound, returns: await resultType(bound, call) };
}
