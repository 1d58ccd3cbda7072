import type { AnyDefinition } from '../functions/definition.js';
import type { Parameter } from '../functions/parameters.js';

/** One signature of a function. */
export interface Overload {
  readonly name: string;
  readonly definition: AnyDefinition;
  /** The definition's parameters, less the defaulted ones that this signature leaves out. */
  readonly parameters: readonly Parameter[];
  /** What DuckDB calls each parameter. A bind repeats these, and nothing else says which overload it chose. */
  readonly parameterNames: readonly string[];
}

/** The kinds of function whose names DuckDB keeps apart. */
export type FunctionKind = 'SCALAR' | 'AGGREGATE' | 'TABLE';

export function kindOf({ traits }: AnyDefinition): FunctionKind {
  return traits.function_type === 'TABLE_BUFFERING' ? 'TABLE' : traits.function_type;
}

/** The types that arrive as another under default settings. */
const ARRIVES_AS: Readonly<Record<string, string>> = {
  HUGEINT: 'DECIMAL(38,0)',
  UHUGEINT: 'DECIMAL(38,0)',
  UUID: 'VARCHAR',
  JSON: 'VARCHAR',
  BIT: 'BLOB',
  TIMETZ: 'TIME',
};

/** The signatures of `definition`, which joins `siblings` under one name. Throws if it cannot be told from one. */
export function overloadsOf(name: string, definition: AnyDefinition, siblings: readonly Overload[]): Overload[] {
  const kind = kindOf(definition);
  if (
    siblings.some(
      (sibling) =>
        (kindOf(sibling.definition) === 'TABLE') === (kind === 'TABLE') && kindOf(sibling.definition) !== kind,
    )
  ) {
    throw new Error(`${name} cannot be both a scalar and an aggregate`);
  }
  const rivals = siblings.filter((sibling) => kindOf(sibling.definition) === kind);
  const all = [definition, ...rivals.map((rival) => rival.definition)];
  if (all.length > 1 && all.some(({ parameters }) => parameters.some((one) => one.kind === 'table'))) {
    throw new Error(`${name} takes a TABLE, so DuckDB cannot overload it: rename one`);
  }
  return arities(definition.parameters).map((parameters) => overloadOf(name, definition, parameters, rivals));
}

/** One signature of `definition`, with parameter names that tell it from its `rivals`, which are of the same kind. */
export function overloadOf(
  name: string,
  definition: AnyDefinition,
  parameters: readonly Parameter[] = definition.parameters,
  rivals: readonly Overload[] = [],
): Overload {
  const kind = kindOf(definition);
  const declared = spellTypes(parameters);
  if (rivals.some((rival) => spellTypes(rival.parameters) === declared)) {
    throw new Error(`${name}(${declared}) is defined twice`);
  }
  const lookalike = rivals.find((rival) => asArriving(spellTypes(rival.parameters)) === asArriving(declared));
  if (lookalike && kind === 'TABLE') {
    throw new Error(`${name}(${declared}) and ${name}(${spellTypes(lookalike.parameters)}) arrive alike: rename one`);
  }
  // An aggregate's bind has the types from before DuckDB's casts, so they cannot identify its overload either.
  const names = parameters.map((parameter) => parameter.name);
  const isTaken =
    (lookalike || kind === 'AGGREGATE') && rivals.some((rival) => `${rival.parameterNames}` === `${names}`);
  const parameterNames = isTaken ? names.map((plain) => `${plain}_${rivals.length + 1}`) : names;
  return { name, definition, parameters, parameterNames };
}

/** DuckDB has no optional positional parameters, so each number of them is a signature of its own. */
function arities(parameters: readonly Parameter[]): (readonly Parameter[])[] {
  const optional = parameters.filter(({ kind, default: value }) => kind === 'positional' && value !== undefined);
  return [parameters, ...optional.map((_, first) => parameters.filter((one) => optional.indexOf(one) < first))];
}

/** The types of the parameters that DuckDB chooses an overload by. */
export function spellTypes(parameters: readonly Parameter[]): string {
  return parameters
    .filter(({ kind }) => kind !== 'named')
    .map(({ kind, type }) =>
      kind === 'table' ? 'TABLE' : `${type.id === 'ENUM' ? 'VARCHAR' : type}${kind === 'varargs' ? '...' : ''}`,
    )
    .join(', ');
}

function asArriving(signature: string): string {
  return signature.replace(/\w+/g, (word) => ARRIVES_AS[word] ?? word);
}
