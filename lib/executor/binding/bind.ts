import type { Call } from '../../../protocol/call.js';
import type { Field } from '../../../protocol/ipc/arrow.js';
import type { BindRequest } from '../../../protocol/messages/functions.js';
import type { Read } from '../../../protocol/record.js';
import { type FunctionKind, kindOf } from '../../catalog/overloads.js';
import { readSettings } from '../../catalog/read-settings.js';
import type { Registry } from '../../catalog/registry.js';
import { scannedTable, TABLE_ARGUMENT } from '../../catalog/scan-functions.js';
import type { Table } from '../../catalog/table.js';
import { attributed } from '../../errors.js';
import type { AnyDefinition, AnySpec, AtBind } from '../../functions/definition.js';
import type { Parameter } from '../../functions/parameters.js';
import type { Pushdown } from '../../functions/pushdown.js';
import { copyValue } from '../../state/portable.js';
import { fromField } from '../../types/arrow.js';
import { cellValue } from '../../types/columns/cells.js';
import { normalize } from '../../types/columns/write.js';
import { type NamedType, requireSqlType, type SqlType, VARCHAR } from '../../types/sql-type.js';
import type { Runtime } from '../runtime.js';
import { type CallSite, type Passed, readPassed } from './call-site.js';
import { chooseOverload, type Match } from './choose-overload.js';
import { createContext, type Planned } from './context.js';
import { readSecrets } from './environment.js';
import { tableColumns } from './table-input.js';

/** One column of the input batches. */
export interface Input {
  readonly parameter: Parameter;
  readonly type: SqlType;
}

/** A call site, resolved to one definition and checked by its `onBind`. */
export interface Bound<Spec = AnySpec> extends Planned {
  readonly definition: AnyDefinition;
  readonly spec: Spec;
  /** The column arguments, in order. Each vararg has one. */
  readonly inputs: readonly Input[];
  /** For an aggregate whose constants come with its rows: every column that is sent, the constants included. */
  readonly sentInputs?: readonly Input[];
  /** The values of those constants, once they are known. Callbacks have a copy of their own. */
  readonly sentConstants?: Readonly<Record<string, unknown>>;
  /** The columns of the `TABLE` argument, if there is one. */
  readonly table: readonly NamedType[] | undefined;
  /** The table of the catalog that this call reads, if that is why it was made. */
  readonly scanned?: Table;
  /** Set for a stream that was handed filters or hints. */
  readonly pushdown?: Pushdown;
}

/** Works from the request alone, since the process that runs a call may never have seen it planned. */
export function bindCall(registry: Registry, site: CallSite, kind: FunctionKind, call: Call): Promise<Bound> {
  return attributed(site.function_name, async () => {
    const { passed, scan } = await withoutTable(registry, readPassed(site));
    const siblings = scan?.overloads ?? registry.lookUp(site.schema_path?.[0] ?? undefined, site.function_name);
    const candidates = siblings.filter(({ definition }) => kindOf(definition) === kind);
    if (candidates.length === 0) throw new Error(`this worker has no ${kind.toLowerCase()} function of that name`);
    const match = chooseOverload(candidates, passed, site.argument_names);
    const bound = { ...resolve(match, site, passed.columns ?? []), scanned: scan?.table };
    return bound.sentInputs ? bound : accepted(bound, call);
  });
}

/** Completes a bind whose constants came with its rows. */
export function bindConstants(bound: Bound, values: Readonly<Record<string, unknown>>, call: Call): Promise<Bound> {
  const args = { ...bound.args };
  for (const { parameter } of bound.sentInputs ?? []) {
    if (!parameter.isConstant) continue;
    refuseNull(bound.spec, parameter, [values[parameter.name]]);
    args[parameter.name] = copyValue(values[parameter.name]);
  }
  return accepted({ ...bound, args, sentConstants: values }, call);
}

async function accepted(bound: Bound, call: Call): Promise<Bound> {
  const { name, spec } = bound;
  if (spec.onBind) await attributed(`${name} (onBind)`, () => spec.onBind?.(createContext(bound, call, {})));
  return bound;
}

function refuseNull(spec: AnySpec, { name }: Parameter, values: readonly unknown[]): void {
  if (spec.nullHandling !== 'special' && values.includes(null)) throw new Error(`${name} cannot be NULL`);
}

/** Binds a call of any shape but an aggregate. */
export async function bindFunction(runtime: Runtime, request: Read<typeof BindRequest>, call: Call): Promise<Bound> {
  return bindCall(await runtime.registry(), request, request.function_type === 'SCALAR' ? 'SCALAR' : 'TABLE', call);
}

/** Takes off the argument that names a table, which is ours and not the function's. */
async function withoutTable(
  registry: Registry,
  passed: Passed,
): Promise<{ passed: Passed; scan?: Awaited<ReturnType<typeof scannedTable>> }> {
  const reference = passed.named.get(TABLE_ARGUMENT);
  if (!reference) return { passed };
  const named = new Map([...passed.named].filter(([name]) => name !== TABLE_ARGUMENT));
  const scan = await scannedTable(registry, String(cellValue(reference, VARCHAR, TABLE_ARGUMENT)));
  return { passed: { ...passed, named }, scan };
}

function resolve(match: Match, site: CallSite, inputFields: readonly Field[]): Bound {
  const { name, definition } = match.overload;
  const { spec } = definition;
  const args: Record<string, unknown> = {};
  const types: Record<string, unknown> = {};
  const inputs: Input[] = [];
  let table: NamedType[] | undefined;

  for (const parameter of definition.parameters) {
    if (parameter.columns) {
      table = tableColumns(parameter, inputFields);
      types[parameter.name] = Object.fromEntries(table);
      continue;
    }
    const { type, kind, isConstant } = parameter;
    const cells = match.constants.get(parameter) ?? [];
    const fields = match.columns.get(parameter) ?? cells.map((cell) => cell.field);
    const passedTypes = fields.map((field) => (type.id === 'ANY' ? fromField(field) : type));
    types[parameter.name] = kind === 'varargs' ? passedTypes : (passedTypes[0] ?? type);
    if (!isConstant || match.columns.has(parameter)) {
      for (const passedType of passedTypes) inputs.push({ parameter, type: passedType });
      continue;
    }
    const values = cells.map((cell) => cellValue(cell, type, `${name}, argument ${parameter.name}`));
    refuseNull(spec, parameter, values);
    args[parameter.name] = kind === 'varargs' ? values : values.length > 0 ? values[0] : defaultOf(parameter);
  }

  const settings = readSettings(spec.settings ?? {}, site, name);
  const secrets = readSecrets(spec.secrets ?? {}, site.secrets, name);
  const columns = inputs.filter(({ parameter }) => !parameter.isConstant);
  const sentInputs = columns.length < inputs.length ? inputs : undefined;
  return { name, definition, spec, inputs: columns, sentInputs, table, args, types, settings, secrets };
}

/** A copy, in case a callback changes it. */
function defaultOf({ type, default: value }: Parameter): unknown {
  return typeof value === 'object' && type.id !== 'ANY' ? normalize(type, value) : value;
}

/** The value of an option that may be a function of the bind. */
export function atBind<T>(bound: Bound<unknown>, call: Call, option: string, value: AtBind<T, never>): Promise<T> {
  return attributed(`${bound.name} (${option})`, () =>
    typeof value === 'function' ? (value as (bind: unknown) => T)(createContext(bound, call, {})) : value,
  );
}

/** The result type of a scalar or an aggregate. */
export async function resultType(bound: Bound<{ readonly returns: unknown }>, call: Call): Promise<SqlType> {
  const type = await atBind(bound, call, 'returns', bound.spec.returns);
  return requireSqlType(type, `The result type of ${bound.name}`);
}
