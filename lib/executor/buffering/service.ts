import type { Call } from '../../../protocol/call.js';
import { BindRequest } from '../../../protocol/messages/functions.js';
import type { Handlers, Stream } from '../../../protocol/service.js';
import type { BufferingSpec } from '../../functions/buffering.js';
import type { Bound } from '../binding/bind.js';
import { bindFunction } from '../binding/bind.js';
import { Execution } from '../execution/execution.js';
import type { Plan } from '../relation/relation.js';
import { type Opening, resultColumns } from '../relation/relation.js';
import type { Runtime } from '../runtime.js';
import type { BufferingExecutor } from './buffering.js';

export interface BufferingService {
  readonly handlers: Handlers<'table_buffering_process' | 'table_buffering_combine' | 'table_buffering_destructor'>;
  open(opening: Opening<BufferingSpec>): Promise<Stream>;
}

/** The calls of buffering functions. Their code is loaded on first use, because it needs `node:crypto`. */
export function bufferingService(runtime: Runtime): BufferingService {
  let loading: Promise<BufferingExecutor> | undefined;

  async function replan(bindCall: Uint8Array, call: Call): Promise<Plan<BufferingSpec>> {
    const bound = (await bindFunction(runtime, BindRequest.decode(bindCall), call)) as Bound<BufferingSpec>;
    return { bound, columns: await resultColumns(bound, call) };
  }

  function executor(): Promise<BufferingExecutor> {
    loading ??= import('./buffering.js').then((loaded) => new loaded.BufferingExecutor(runtime.store, replan));
    return loading;
  }

  return {
    open: async (opening) => (await executor()).open(opening),
    handlers: {
      table_buffering_process: async (request, call) => ({
        state_id: await (await executor()).process(request, call),
      }),

      table_buffering_combine: async (request, call) => ({
        finalize_state_ids: await (await executor()).combine(request, call),
      }),

      table_buffering_destructor: async ({ execution_id }) => {
        await new Execution(runtime.store, execution_id, true).end('none');
        return {};
      },
    },
  };
}
