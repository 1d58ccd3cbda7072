import { Call } from '../../protocol/call.js';
import { catalog } from '../catalog/catalog.js';
import { Catalogs } from '../catalog/catalogs.js';
import type { LoadedCode } from '../catalog/loaded-code.js';
import type { Registry } from '../catalog/registry.js';
import { describeError } from '../errors.js';
import { type AnyDefinition, Definition, isDefinition, type Shape, untyped } from '../functions/definition.js';
import { checkKeys } from '../functions/options.js';
import { resource } from '../functions/resource.js';
import { bindRequest } from './bind-request.js';
import { withKnownNames } from './given.js';
import { Input } from './input.js';
import type { AnyRunOptions, Fields } from './options.js';

/** A test calls a definition directly, and not through the macro that SQL would. */
const PLAIN = catalog({ plainListing: true });

const OPTIONS = {
  args: 'object',
  types: 'object',
  settings: 'object',
  secrets: 'object',
  resources: 'object',
  logs: 'object',
  batchSize: 'any',
} as const;
const CHECK_OPTIONS = { trials: 'any', seed: 'any', tolerance: 'any' } as const;

/** One call of a definition, as a query would make it. */
export interface TestCall {
  readonly definition: AnyDefinition;
  /** A definition does not know its export's name, so without a `name` its shape stands in. */
  readonly name: string;
  /** A functions file that exports only the definition. */
  readonly code: LoadedCode;
  /** The same code, for a test that needs no worker. */
  readonly registry: Registry;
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
  checkKeys('a test', options, {
    ...OPTIONS,
    ...(shape === 'table' && { limit: 'any' }),
    ...(shape === 'aggregate' && CHECK_OPTIONS),
  });
  const definition = withResources(requireShape(shape, given), options.resources);
  const name = definition.spec.name ?? shape.toLowerCase();
  const call = new Call();
  const code = { version: 1, modules: [{ path: name, exports: { [name]: definition, '': PLAIN } }] };
  const registry = new Catalogs(code).main;
  try {
    const input = new Input(definition, [...rows] as Fields[], options);
    const bindCall = bindRequest(name, definition, shape === 'table' ? undefined : input, options);
    return await action({ definition, name, code, registry, input, bindCall, call });
  } catch (cause) {
    call.abort();
    throw new Error(describeError(cause), { cause });
  } finally {
    await registry.resources.close();
    for (const entry of call.takeLogs()) options.logs?.push(entry);
  }
}

function requireShape(shape: Shape, given: unknown): AnyDefinition {
  if (isDefinition(given, shape)) return given;
  const found = isDefinition(given) ? `, but this one is from ${given.shape}()` : '';
  throw new TypeError(`Expected one definition from ${shape}()${found}`);
}

function withResources(definition: AnyDefinition, values: object | undefined): AnyDefinition {
  if (!values) return definition;
  const { shape, spec, parameters, traits } = definition;
  const given = Object.entries(withKnownNames(values, Object.keys(spec.resources ?? {}), 'The option resources'));
  const replaced = Object.fromEntries(given.map(([name, value]) => [name, resource({ open: () => value })]));
  return untyped(new Definition(shape, { ...spec, resources: { ...spec.resources, ...replaced } }, parameters, traits));
}
