// DuckDB chooses an overload itself. Spark cannot, so our Python client asks the worker to choose.
import { decodeSchemaBlob } from '../../protocol/ipc/schema.js';
import type { ReplyOf, RequestOf } from '../../protocol/service.js';
import { attributed } from '../errors.js';
import { isDefinition } from '../functions/definition.js';
import { fromField } from '../types/arrow.js';
import { cheapestMatch } from './choose-overload.js';
import { functionInfo } from './listing/function-info.js';
import { type Overload, spellTypes } from './overloads.js';
import type { Registry } from './registry.js';

/** Finds the overload for the types of a call's positional arguments, whether they are constants or columns. */
export function resolveCall(
  registry: Registry,
  { function_name: name, function_kind: kind, argument_types }: RequestOf<'catalog_function_resolve'>,
): Promise<ReplyOf<'catalog_function_resolve'>> {
  return attributed(name, () => {
    const listed = registry.main.plainListing.find(kind, name);
    if (!listed) throw new Error(`this worker has no ${kind.toLowerCase()} function of that name`);
    const { fields } = decodeSchemaBlob(argument_types);
    const passed = { constants: [], named: new Map(), columns: fields, parameterNames: undefined };
    const candidates = listed.signatures.map(withOnlyColumns);
    const match = cheapestMatch(candidates, passed);
    const chosen = match && listed.signatures[candidates.indexOf(match.overload)];
    if (!chosen) {
      const taken = listed.signatures.map(({ parameters }) => `(${spellTypes(parameters)})`).join(' or ');
      throw new Error(`it takes ${taken}, but was given (${fields.map(fromField).join(', ')})`);
    }
    const { definition } = chosen;
    return {
      overload: functionInfo(registry.main.name, listed.name, chosen),
      has_combine: isDefinition(definition, 'aggregate') && definition.spec.combine !== undefined,
    };
  });
}

function withOnlyColumns(overload: Overload): Overload {
  const positional = overload.parameters.filter(({ kind }) => kind !== 'table');
  return { ...overload, parameters: positional.map((parameter) => ({ ...parameter, isConstant: false })) };
}
