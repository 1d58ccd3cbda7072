// The extension takes constants out of the plan. Where no macro can carry them, DuckDB is told that they are columns.
import type { Parameter } from '../../functions/parameters.js';
import { findCast } from '../../types/columns/casts/find-cast.js';
import { SQLNULL, type SqlType, VARCHAR } from '../../types/sql-type.js';
import { type Overload, spellTypes } from '../overloads.js';
import { type ListedFunction, listedAs, type Signature } from './entry.js';
import { withExactTypes } from './flattened-types.js';

export function withConstantsAsColumns(name: string, overloads: readonly Overload[]): ListedFunction {
  const listed = listedAs(name, withExactTypes(overloads.map(asColumns)));
  const lone = overloads.filter((one) => !overloads.some((other) => other !== one && hasSameLength(one, other)));
  const twins = lone.filter(({ definition }) => definition.shape === 'aggregate').flatMap(twinsForParameters);
  const signatures = new Map([...twins, ...listed.signatures].map((one) => [spellTypes(one.parameters), one]));
  return { ...listed, signatures: [...signatures.values()] };
}

function hasSameLength(one: Overload, other: Overload): boolean {
  return one.parameters.length === other.parameters.length;
}

function asColumns(overload: Overload): Signature {
  if (!overload.parameters.some(({ isConstant }) => isConstant)) return overload;
  const parameters = overload.parameters.map((parameter) => ({ ...parameter, isConstant: false }));
  // Otherwise DuckDB answers a NULL constant with NULL, and we never see it to refuse it.
  return { ...overload, parameters, traits: { null_handling: 'SPECIAL' } };
}

/**
 * The extension cannot bind an aggregate to a prepared parameter whose type is unknown. DuckDB waits for its value only
 * if two overloads would take it, so each constant gets a twin that differs in the type of that constant alone.
 */
function twinsForParameters(overload: Overload): Signature[] {
  const signature = asColumns(overload);
  return overload.parameters.flatMap((parameter, index) => {
    const type = parameter.isConstant && twinType(parameter);
    if (!type) return [];
    return { ...signature, parameters: signature.parameters.with(index, { ...parameter, isConstant: false, type }) };
  });
}

/** A text literal suits every type equally but VARCHAR, so that must be one of the two. We then cast it ourselves. */
function twinType({ type }: Parameter): SqlType | undefined {
  if (type.id === 'VARCHAR' || type.id === 'ENUM') return SQLNULL;
  return type.id !== 'ANY' && type.id !== 'TIMESTAMPTZ' && findCast(VARCHAR, type) ? VARCHAR : undefined;
}
