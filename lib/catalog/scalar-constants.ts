// The extension takes a scalar's constants out of the call and leaves them out when it compares two calls. DuckDB then
// computes `f(x, 1)` once and gives its result for `f(x, 2)` too. So a scalar with constants is published in a form in
// which those two calls differ in their columns.
import type { MacroInfo } from '../../protocol/messages/catalog.js';
import type { Written } from '../../protocol/record.js';
import { constantsAsColumns } from '../functions/constants-as-columns.js';
import { type AnyDefinition, Definition } from '../functions/definition.js';
import type { Parameter } from '../functions/parameters.js';
import type { ScalarSpec } from '../functions/scalar.js';
import { sqlName } from '../quote.js';
import { UBIGINT } from '../types/sql-type.js';
import { encodeConstants, inferredConstant } from './constants.js';
import { type Overload, overloadsOf } from './overloads.js';

/** What DuckDB is told of the overloads of one name. */
export interface Publication {
  readonly overloads: readonly Overload[];
  readonly macro?: Written<typeof MacroInfo>;
}

const FINGERPRINT: Parameter = {
  name: '_constants',
  kind: 'positional',
  type: UBIGINT,
  isConstant: false,
  isHidden: true,
};

/** The types whose defaults survive as a macro's. */
const MACRO_DEFAULT_TYPES = new Set(['BOOLEAN', 'VARCHAR', 'ENUM', 'INTEGER', 'BIGINT', 'DOUBLE']);

export function publish(schema: string, overloads: readonly Overload[]): Publication {
  const scalars = overloads.filter(({ definition }) => definition.shape === 'scalar');
  const definitions = [...new Set(scalars.map(({ definition }) => definition))];
  const [first] = scalars;
  if (!first || !definitions.some(isAtRisk)) return { overloads };

  const others = overloads.filter((overload) => !scalars.includes(overload));
  const { name } = first;
  if (others.length > 0 || !fitOneMacro(definitions)) {
    const adapted = definitions.map((definition) =>
      isAtRisk(definition) ? constantsAsColumns(definition) : definition,
    );
    return { overloads: [...others, ...signatures(name, adapted)] };
  }
  const publishedName = `_${name}`;
  return {
    overloads: signatures(name, definitions.map(withFingerprint)).map((overload) => ({ ...overload, publishedName })),
    macro: macroFor(schema, name, publishedName, definitions),
  };
}

function isAtRisk({ spec, parameters }: AnyDefinition): boolean {
  return !(spec as ScalarSpec).rawConstants && parameters.some(({ isConstant }) => isConstant);
}

function signatures(name: string, definitions: readonly AnyDefinition[]): Overload[] {
  const overloads: Overload[] = [];
  for (const definition of definitions) overloads.push(...overloadsOf(name, definition, overloads));
  return overloads;
}

/** A macro has one list of parameters, and no varargs. */
function fitOneMacro(definitions: readonly AnyDefinition[]): boolean {
  const isPlain = ({ kind, type, default: value }: Parameter): boolean =>
    kind === 'positional' &&
    (value === undefined || (definitions.length === 1 && MACRO_DEFAULT_TYPES.has(type.id) && !Object.is(value, -0)));
  const count = definitions[0]?.parameters.length;
  return definitions.every(({ parameters }) => parameters.length === count && parameters.every(isPlain));
}

function withFingerprint({ shape, spec, parameters, traits }: AnyDefinition): AnyDefinition {
  const required = parameters.map((parameter) => ({ ...parameter, default: undefined }));
  // Otherwise DuckDB answers a NULL constant with NULL, and we never see it to refuse it.
  return new Definition(shape, spec, [...required, FINGERPRINT], { ...traits, null_handling: 'SPECIAL' });
}

/** The macro that callers see: it passes its arguments on, with a hash of the constants as one more column. */
function macroFor(
  schema: string,
  name: string,
  target: string,
  definitions: readonly AnyDefinition[],
): Written<typeof MacroInfo> {
  const { parameters, spec } = definitions[0] as AnyDefinition;
  const names = parameters.map((parameter) => sqlName(parameter.name));
  const hashed = names
    .filter((_, index) => definitions.some((definition) => definition.parameters[index]?.isConstant))
    .map((constant) => `system.main.typeof(${constant}), ${constant}::VARCHAR`);
  const defaults = parameters
    .filter((parameter) => parameter.default !== undefined)
    .map((parameter) => [parameter.name, inferredConstant(parameter.default)] as const);
  return {
    name,
    schema_path: [schema],
    comment: spec.description,
    tags: spec.tags,
    macro_type: 'SCALAR',
    parameters: parameters.map((parameter) => parameter.name),
    parameter_default_values: defaults.length > 0 ? encodeConstants(defaults) : null,
    definition: `${sqlName(target)}(${names.join(', ')}, system.main.hash(${hashed.join(', ')}))`,
  };
}
