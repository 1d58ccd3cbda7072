// The extension takes constants out of the plan. So DuckDB confuses `f(x, 1)` with `f(x, 2)`, and loses the constant
// when it copies a plan. But every plan keeps types. A macro therefore hands the constants to a hidden function whose
// result *type* spells them, and passes a NULL of that type as one more argument.
import type { Field } from '../../../protocol/ipc/arrow.js';
import { constant } from '../../functions/arguments.js';
import { type AnyDefinition, untyped } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import { scalar } from '../../functions/scalar.js';
import { decodeState, encodeState } from '../../state/codec.js';
import { fromField, toField } from '../../types/arrow.js';
import type { Cell } from '../../types/columns/cells.js';
import { buildColumn } from '../../types/columns/write.js';
import { ANY, BOOLEAN, type NamedType, type SqlType, structOf } from '../../types/sql-type.js';
import { type Overload, overloadsOf } from '../overloads.js';
import { type ListedFunction, listedAs, PLAN_ONLY_ARGS, planOnlyCall } from './entry.js';
import type { MacroParameter } from './macro-parameters.js';

/** The argument whose type holds the constants. It comes last. */
export const CONSTANTS_PARAMETER: Parameter = { name: '_constants', kind: 'positional', type: ANY, isConstant: false };

/** The constants of one overload. */
type Constants = readonly MacroParameter[];

/** Carries the constants of one function, which may differ in type between its overloads. */
export class ConstantsInType {
  readonly listed: ListedFunction;
  private readonly variants: readonly Constants[];

  constructor(functionName: string, hiddenName: string, ofEachOverload: readonly Constants[]) {
    this.variants = [...new Map(ofEachOverload.map((constants) => [spell(constants), constants])).values()];
    const overloads: Overload[] = [];
    for (const [variant, constants] of this.variants.entries()) {
      overloads.push(...overloadsOf(functionName, typeMaker(functionName, variant, constants), overloads));
    }
    this.listed = listedAs(hiddenName, overloads);
  }

  /** SQL for the argument that carries `values`. */
  argument(values: readonly string[]): string {
    return planOnlyCall(this.listed.name, values, values);
  }

  /** The constants that an argument of this type carries, and a test of whether they suit an overload. */
  read({ type }: Field): { cells: Cell[]; suit(constants: Constants): boolean } {
    const carried = (type.children as Field[]).map((field) => {
      const [variant, value] = decodeState(Buffer.from(field.name.replace(/^.*_/s, ''), 'hex')) as [number, unknown];
      return { field, variant, value };
    });
    const constants = this.variants[carried[0]?.variant ?? -1];
    if (constants?.length !== carried.length) throw new Error('its last argument does not hold its constants');
    const cells = carried.map(({ field, value }, index): Cell => {
      const declared = carriedType(constants[index] as MacroParameter);
      const actual = declared.id === 'ANY' ? fromField(field) : declared;
      return { field: toField(field.name, actual), data: buildColumn(actual, [value]) };
    });
    return { cells, suit: (others) => spell(others) === spell(constants) };
  }
}

/** The type without the checks that we add to DuckDB's, which run once the overload is known. */
function carriedType({ passedType }: MacroParameter): Parameter['type'] {
  return passedType.id === 'ANY' ? ANY : fromField(toField('', passedType));
}

function spell(constants: Constants): string {
  return String(constants.map(carriedType));
}

/** Its result is a STRUCT with a field for each constant: the name holds the value, and the type that of an ANY. */
function typeMaker(functionName: string, variant: number, constants: Constants): AnyDefinition {
  const declared = Object.fromEntries(constants.map((one) => [one.name, constant(carriedType(one))]));
  return untyped(
    scalar({
      description: `Puts the constants of ${functionName} into a type`,
      args: { ...declared, ...PLAN_ONLY_ARGS },
      nullHandling: 'special',
      returns: ({ args, types }: { args: Record<string, unknown>; types: Record<string, SqlType> }) =>
        structOf(
          constants.map(
            ({ name, passedType }): NamedType => [
              `${name}_${Buffer.from(encodeState([variant, args[name]])).toString('hex')}`,
              passedType.id === 'ANY' ? (types[name] as SqlType) : BOOLEAN,
            ],
          ),
        ),
      compute: () => null,
    }),
  );
}
