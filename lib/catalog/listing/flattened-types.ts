// Unless `arrow_lossless_conversion` is on, DuckDB sends a TIMETZ as a TIME, without its offset, and a UHUGEINT as a
// signed number. Nothing in the request shows it, so an argument of type ANY would be silently wrong.
import { constant } from '../../functions/arguments.js';
import { type AnyDefinition, untyped } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import { scalar } from '../../functions/scalar.js';
import { sqlString } from '../../quote.js';
import { BOOLEAN, type SqlType, TIMETZ, UHUGEINT, VARCHAR } from '../../types/sql-type.js';
import { kindOf, overloadOf, spellTypes } from '../overloads.js';
import {
  type ListedFunction,
  listedAs,
  PLAN_ONLY_ARGS,
  planOnlyCall,
  type Signature,
  type UniqueName,
} from './entry.js';

const FLATTENED_TYPES: readonly SqlType[] = [TIMETZ, UHUGEINT];
/** Their names in the text of a type. Unlike a field's name, each is followed by `[`, `,` or `)`. */
const FLATTENED_NAME = /\b(?:TIME WITH TIME ZONE|UHUGEINT)(?=[[,)])/;
const QUOTED_TEXT = /"[^"]*"|'[^']*'/g;

/** Lets a macro refuse those types at any depth, while the query is planned. */
export class TypeCheck {
  private name: string | undefined;

  constructor(private readonly uniqueName: UniqueName) {}

  /** The hidden function that makes the check, if any macro calls it. */
  get functions(): ListedFunction[] {
    return this.name ? [listedAs(this.name, [overloadOf(this.name, typeChecker())])] : [];
  }

  /**
   * SQL for a NULL that fails to bind if one of `values` would be flattened. They are bound, but never evaluated.
   * @param declared the types that other overloads declare for a single value, which need no check
   */
  of(functionName: string, values: readonly string[], declared: readonly Parameter['type'][] = []): string {
    this.name ??= this.uniqueName('_check_types');
    const types = `system.main.typeof(system.main.row(${values.join(', ')}))`;
    const isSafe = [
      `system.main.current_setting('arrow_lossless_conversion')`,
      ...(declared.includes(UHUGEINT) ? [`${types} = 'STRUCT(UHUGEINT)'`] : []),
    ];
    return planOnlyCall(this.name, [sqlString(functionName), types, isSafe.join(' OR ')], values);
  }

  /** SQL for `value` itself, once checked. The lambda names it, since DuckDB would run an `unnest` for each mention. */
  around(functionName: string, value: string, declared: readonly Parameter['type'][]): string {
    const checked = `{'value': _v, 'check': ${this.of(functionName, ['_v'], declared)}}['value']`;
    return `system.main.list_transform([${value}], lambda _v: ${checked})[1]`;
  }
}

function typeChecker(): AnyDefinition {
  return untyped(
    scalar({
      description: 'Refuses the types that would not reach a function whole',
      args: { name: constant(VARCHAR), types: constant(VARCHAR), isSafe: constant(BOOLEAN), ...PLAN_ONLY_ARGS },
      returns: BOOLEAN,
      nullHandling: 'default',
      onBind({ args }) {
        const [type] = args.types.replace(QUOTED_TEXT, '').match(FLATTENED_NAME) ?? [];
        if (!type || args.isSafe) return;
        throw new Error(`DuckDB cannot send a ${type} whole to ${args.name}: SET arrow_lossless_conversion = true`);
      },
      compute: () => null,
    }),
  );
}

/** Each one multiplies the number of signatures by three. */
const MAX_EXACT_PARAMETERS = 3;

/**
 * Where no macro can check an ANY column, this adds overloads that declare the flattened types in its place. DuckDB
 * prefers them, and a declared type is either restored or refused when it is read.
 */
export function withExactTypes(signatures: readonly Signature[]): Signature[] {
  const all = new Map(signatures.map((signature) => [spellTypes(signature.parameters), signature]));
  for (const signature of signatures) {
    const open = signature.parameters.filter((parameter) => canDeclare(signature, parameter));
    const variants = [signature];
    for (const parameter of open.slice(0, MAX_EXACT_PARAMETERS)) {
      variants.push(...variants.flatMap((variant) => FLATTENED_TYPES.map((type) => declare(variant, parameter, type))));
    }
    for (const variant of variants) {
      if (!all.has(spellTypes(variant.parameters))) all.set(spellTypes(variant.parameters), variant);
    }
  }
  return [...all.values()];
}

/** Only the parameters' names tell us which overload DuckDB chose, and it omits them for a row transform's varargs. */
function canDeclare({ definition, parameters }: Signature, { type, kind, isConstant }: Parameter): boolean {
  const isUnnamed = kindOf(definition) === 'TABLE' && parameters.some((other) => other.kind === 'varargs');
  return type.id === 'ANY' && !isConstant && kind !== 'table' && !isUnnamed;
}

function declare(signature: Signature, parameter: Parameter, type: SqlType): Signature {
  const index = signature.parameters.indexOf(parameter);
  const name = signature.parameterNames[index] as string;
  // Varargs have no name in a bind, so their first value becomes a parameter of its own.
  const rest = parameter.kind === 'varargs' ? [{ ...parameter, type }] : [];
  return {
    ...signature,
    parameters: signature.parameters.toSpliced(index, 1, { ...parameter, kind: 'positional', type }, ...rest),
    parameterNames: signature.parameterNames.toSpliced(index, rest.length ? 0 : 1, `${name}_${type.id.toLowerCase()}`),
  };
}
