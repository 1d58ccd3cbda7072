import type { Field } from '../../../../protocol/ipc/arrow.js';
import { fromField } from '../../arrow.js';
import type { AnyType, SqlType } from '../../sql-type.js';
import type { Decimal } from '../../values/index.js';
import { decodeBit } from '../byte-formats.js';
import { formatUuid, memberCheck, uuidDigits } from '../exact.js';
import { jsonParser } from '../json-schema.js';
import { type Cast, COST, type Convert } from './cast.js';
import { literalCast } from './literals.js';
import { nestedCast } from './nested.js';
import { isNumeric, numberCast } from './numbers.js';
import { timeCast } from './times.js';

const MISSING_OFFSET =
  'expected TIMETZ but got a time with no offset; DuckDB sends the offset only after SET arrow_lossless_conversion = true';

/** By default DuckDB sends several types as a plainer one, and only the declaration says what they were. */
function wireFormCast(from: SqlType, to: SqlType): Cast | undefined {
  const form = (convert?: Convert): Cast => ({ conversion: 'exact', cost: COST.wireForm, convert });
  if (from.id === 'NULL') return form();
  if (from.id === 'DECIMAL' && from.precision === 38 && from.scale === 0) {
    if (to.id === 'HUGEINT') return form((value: Decimal) => value.unscaled);
    if (to.id === 'UHUGEINT') return form((value: Decimal) => BigInt.asUintN(128, value.unscaled));
  }
  if (from.id === 'VARCHAR') {
    if (to.id === 'JSON') return form();
    if (to.id === 'ENUM') return form(memberCheck(to, to.members));
    if (to.id === 'UUID') return form((text: string) => formatUuid(uuidDigits(to, text).toLowerCase()));
  }
  if (from.id === 'BLOB' && to.id === 'BIT') return form(decodeBit);
  if (from.id === 'TIME' && to.id === 'TIMETZ') return { ...form(), refusal: MISSING_OFFSET };
  return undefined;
}

function jsonCast(from: SqlType, to: SqlType): Cast | undefined {
  if (!('schema' in to) || (from.id !== 'JSON' && from.id !== 'VARCHAR')) return undefined;
  const cost = from.id === 'JSON' ? COST.same : COST.wireForm;
  return { conversion: 'exact', cost, convert: jsonParser(to, to.schema) };
}

/** How to read values of the wire type `from` as `to`, or undefined if that cannot be done. */
export function findCast(from: SqlType, to: SqlType): Cast | undefined {
  const cast = jsonCast(from, to) ?? wireFormCast(from, to) ?? nestedCast(from, to, findCast);
  if (cast) return cast;
  if (String(from) === String(to)) return { conversion: 'exact', cost: COST.same };
  // These two arrive as VARCHAR by default, so a declaration that works then must work in lossless mode too.
  if (to.id === 'VARCHAR' && from.id === 'JSON') return { conversion: 'exact', cost: COST.widening };
  if (to.id === 'VARCHAR' && from.id === 'UUID') return { conversion: 'lossless', cost: COST.widening };
  if (isNumeric(from) && isNumeric(to)) return numberCast(from, to);
  return from.id === 'VARCHAR' ? literalCast(to) : timeCast(from, to);
}

/**
 * Ranks overloads: 0 for the same type, 1 for a wire form that has lost its identity, 2 for ANY, 3 and up for a
 * conversion, and undefined if `field` cannot be read as `declared` at all.
 */
export function matchCost(field: Field, declared: SqlType | AnyType): number | undefined {
  return declared.id === 'ANY' ? COST.any : findCast(fromField(field), declared)?.cost;
}
