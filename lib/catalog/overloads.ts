import type { AnyDefinition } from '../functions/definition.js';
import type { Parameter } from '../functions/parameters.js';

/** One signature, as DuckDB is told of it. */
export interface Overload {
  readonly name: string;
  /** The name that DuckDB calls, where a macro has taken `name`. */
  readonly publishedName?: string;
  /** Whether DuckDB is told that the constants are columns. */
  readonly hasConstantsInRows?: boolean;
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
  return arities(definition.parameters).map((parameters) => {
    const declared = spell(parameters);
    if (rivals.some((rival) => spell(rival.parameters) === declared)) {
      throw new Error(`${name}(${declared}) is defined twice`);
    }
    const lookalike = rivals.find((rival) => asArriving(spell(rival.parameters)) === asArriving(declared));
    if (lookalike && kind === 'TABLE') {
      throw new Error(`${name}(${declared}) and ${name}(${spell(lookalike.parameters)}) arrive alike: rename one`);
    }
    // An aggregate's bind has the types from before DuckDB's casts, so they cannot identify its overload either.
    const names = parameters.map((parameter) => parameter.name);
    const isTaken =
      (lookalike || kind === 'AGGREGATE') && rivals.some((rival) => `${rival.parameterNames}` === `${names}`);
    const parameterNames = isTaken ? names.map((plain) => `${plain}_${rivals.length + 1}`) : names;
    return { name, definition, parameters, parameterNames };
  });
}

/** DuckDB has no optional positional parameters, so each number of them is a signature of its own. */
function arities(parameters: readonly Parameter[]): (readonly Parameter[])[] {
  const optional = parameters.filter(({ kind, default: value }) => kind === 'positional' && value !== undefined);
  return [parameters, ...optional.map((_, first) => parameters.filter((one) => optional.indexOf(one) < first))];
}

function spell(parameters: readonly Parameter[]): string {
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
