import { Call } from '../../protocol/call.js';
import { catalog } from '../catalog/catalog.js';
import type { LoadedCode } from '../catalog/loaded-code.js';
import { describeError } from '../errors.js';
import { type AnyDefinition, isDefinition, type Shape } from '../functions/definition.js';
import { bindRequest } from './bind-request.js';
import { Input } from './input.js';
import type { AnyRunOptions, Fields } from './options.js';

/** A test calls a definition directly, and not through the macro that SQL would. */
const PLAIN = catalog({ plainListing: true });

/** One call of a definition, as a query would make it. */
export interface TestCall {
  readonly definition: AnyDefinition;
  /** A definition does not know its export's name, so without a `name` its shape stands in. */
  readonly name: string;
  /** A functions file that exports only the definition. */
  readonly code: LoadedCode;
  readonly input: Input;
  readonly bindCall: Buffer;
  readonly call: Call;
}

/** Runs `action`, collects its logs, and gives a failure the message that a query would have shown. */
export async function withTestCall<T>(
  shape: Shape,
  given: unknown,
  rows: Iterable<unknown>,
  options: AnyRunOptions,
  action: (test: TestCall) => Promise<T>,
): Promise<T> {
  const definition = requireShape(shape, given);
  const name = definition.spec.name ?? shape.toLowerCase();
  const call = new Call();
  try {
    const input = new Input(definition, [...rows] as Fields[], options);
    const bindCall = bindRequest(name, definition, shape === 'table' ? undefined : input, options);
    const code = { version: 1, modules: [{ path: name, exports: { [name]: definition, '': PLAIN } }] };
    return await action({ definition, name, code, input, bindCall, call });
  } catch (cause) {
    call.abort();
    throw new Error(describeError(cause), { cause });
  } finally {
    for (const entry of call.takeLogs()) options.logs?.push(entry);
  }
}

function requireShape(shape: Shape, given: unknown): AnyDefinition {
  if (isDefinition(given, shape)) return given;
  const found = isDefinition(given) ? `, but this one is from ${given.shape}()` : '';
  throw new TypeError(`Expected one definition from ${shape}()${found}`);
}
