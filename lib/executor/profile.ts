// What `sql --profile` shows. Each process appends its counts to one file, which the command adds up.
import { appendFileSync } from 'node:fs';
import type { Call } from '../../protocol/call.js';
import { decodeStream } from '../../protocol/ipc/stream.js';
import { BindRequest } from '../../protocol/messages/functions.js';
import type { Handlers, Service } from '../../protocol/service.js';
import { hash } from '../hash.js';
import type { Runtime } from './runtime.js';

/**
 * One line of the file, as JSON: amounts to add to a function's counters. The calls of an aggregate name only their
 * execution, so they go under an alias, and the entry of their bind says whose alias it is.
 */
export type ProfileEntry = readonly [name: string, counts: Readonly<Record<string, number>>, alias?: string];

export function profileWriter(path: string): (...entry: ProfileEntry) => void {
  return (...entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`);
}

interface FunctionCall {
  readonly attach_opaque_data?: Uint8Array | null;
  readonly function_name?: string;
  readonly schema_path?: readonly (string | null)[] | null;
  readonly execution_id?: Uint8Array;
  readonly input_batch?: Uint8Array;
  readonly partition_batch?: Uint8Array;
}

type Count = (counts: Record<string, number>, executionId?: Uint8Array) => void;

const aliasOf = (executionId: Uint8Array): string => `execution ${hash(Buffer.from(executionId))}`;

/** Counts each call that runs a function, the rows that it was given or made, and the time that it took. */
export function profiled(service: Service, registry: Runtime['registry']): Service {
  /** Gives what starts the clock for one call of the function. */
  async function timer(request: FunctionCall): Promise<() => Count> {
    const { function_name: listedName, schema_path, execution_id, attach_opaque_data = null } = request;
    const current = await registry({ attach_opaque_data });
    const { listing } = current.schema(schema_path?.[0] ?? undefined);
    const name = listedName ? listing.definedName(listedName) : aliasOf(execution_id as Uint8Array);
    return () => {
      const start = performance.now();
      return (counts, started) =>
        current.host.profile?.(
          name,
          { ...counts, milliseconds: performance.now() - start },
          started && aliasOf(started),
        );
    };
  }

  const timedHandlers = Object.entries(service.handlers)
    .filter(([method]) => /^(aggregate|table_buffering)_(?!.*destructor$)/.test(method))
    .map(([method, handle]) => [
      method,
      async (request: FunctionCall, call: Call) => {
        const count = (await timer(request))();
        const batch = request.input_batch ?? request.partition_batch;
        let reply: FunctionCall | undefined;
        try {
          reply = (await handle(request as never, call)) as FunctionCall;
          return reply;
        } finally {
          count({ calls: 1, rows: batch ? decodeStream(batch).rowCount : 0 }, reply?.execution_id);
        }
      },
    ]);

  return {
    ...service,
    handlers: { ...service.handlers, ...(Object.fromEntries(timedHandlers) as Partial<Handlers>) },
    async init(request, call) {
      const start = await timer(BindRequest.decode(request.bind_call));
      const countOpening = start();
      const stream = await service.init(request, call);
      countOpening({});
      // The rows of a function with input were counted as they came in.
      const countsOutput = stream.mode === 'producer' && !request.phase;
      return {
        ...stream,
        async answer(input) {
          const count = start();
          let rows = input.rowCount;
          try {
            const output = await stream.answer(input);
            if (countsOutput) rows = output?.rowCount ?? 0;
            return output;
          } finally {
            count({ calls: 1, rows });
          }
        },
      };
    },
  };
}
