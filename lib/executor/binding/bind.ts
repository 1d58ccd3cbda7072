import type { Call } from '../../../protocol/call.js';
import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import type { BindRequest, CALL_SITE } from '../../../protocol/messages/functions.js';
import type { Read } from '../../../protocol/record.js';
import type { ReadFields } from '../../../protocol/wire-types.js';
import { readSettings } from '../../catalog/attachment.js';
import { chooseOverload, type Match, type Passed } from '../../catalog/choose-overload.js';
import { requireKnownCatalog, requireKnownOptions } from '../../catalog/other-clients.js';
import type { FunctionKind, Overload } from '../../catalog/overloads.js';
import type { Registry } from '../../catalog/registry.js';
import { referencedTable, TABLE_ARGUMENT } from '../../catalog/scan-functions.js';
import type { Table } from '../../catalog/table.js';
import { attributed } from '../../errors.js';
import type { AnyDefinition, AnySpec, AtBind, Shape, SpecOf } from '../../functions/definition.js';
import { type Parameter, requireInRange } from '../../functions/parameters.js';
import type { Pushdown } from '../../functions/pushdown.js';
import { copyValue } from '../../state/portable.js';
import { fromField } from '../../types/arrow.js';
import { cellValue, recordCells, structCells } from '../../types/columns/cells.js';
import { normalize } from '../../types/columns/write.js';
import { type NamedType, requireSqlType, type SqlType, VARCHAR } from '../../types/sql-type.js';
import { type CallValues, createContext } from './context.js';
import { openResources } from './resources.js';
import { readSecrets } from './secrets.js';
import { tableColumns } from './table-input.js';

/** The fields that `bind` and `aggregate_bind` share. */
export type CallSite = ReadFields<typeof CALL_SITE>;

/** The fields by which a `bind` says that it is for a `COPY`. */
export type CopySite = Partial<Pick<Read<typeof BindRequest>, 'copy_from' | 'copy_to'>>;

/** One column of the input batches. */
export interface Input {
  readonly parameter: Parameter;
  readonly type: SqlType;
  /** Its place among the argument columns that are sent. */
  readonly position: number;
}

/** A call site, resolved to one definition and checked by its `onBind`. It is a union on `shape`. */
export type Bound<TShape extends Shape = Shape> = { [One in TShape]: BoundAs<One> }[TShape];

/** The shapes that DuckDB calls as each kind of function. */
interface ShapesOf {
  SCALAR: 'scalar';
  AGGREGATE: 'aggregate';
  TABLE: 'table' | 'tableInOut' | 'buffering';
}

/** One member of {@link Bound}. Code that is generic in the shape takes this. */
export interface BoundAs<TShape extends Shape = Shape> extends CallValues {
  readonly shape: TShape;
  readonly definition: AnyDefinition<TShape>;
  readonly spec: SpecOf[TShape];
  /** The column arguments, in order. Each vararg has one. */
  readonly inputs: readonly Input[];
  /** The constants that come as columns. They join `args`, and `onBind` runs, only with {@link bindConstants}. */
  readonly rowConstants: readonly Input[];
  /** How many argument columns are sent, which may be more than are read. */
  readonly columnCount: number;
  /** The columns of the `TABLE` argument, if there is one. */
  readonly table: readonly NamedType[] | undefined;
  /** Every batch of the `TABLE` argument must pass through this. */
  readonly trimTable: NonNullable<Match['trimTable']>;
  /** The catalog and the schema that hold the function. */
  readonly schemaPath?: readonly string[];
  /** The table of the catalog that this call reads, if that is why it was made. */
  readonly scanned?: Table;
  /** Whether the client's cache can tell this call from every other. */
  readonly mayLabel?: boolean;
  /** Set for a stream that was handed filters or hints. */
  readonly pushdown?: Pushdown;
}

/** A call that is only being planned needs its resources only for the callbacks that plan it. */
type Purpose = 'plan' | 'run';

/** Works from the request alone, since the process that runs a call may never have seen it planned. */
export async function bindCall<TKind extends FunctionKind>(
  registry: Registry,
  site: CallSite & CopySite,
  kind: TKind,
  call: Call,
  purpose: Purpose = 'run',
  resolvedCopy?: Resolved,
): Promise<Bound<ShapesOf[TKind]>> {
  requireKnownCatalog(registry, site, call);
  const schema = registry.schema(site.schema_path?.[0] ?? undefined);
  const listing = schema.listingFor(site, call);
  const listed = listing.find(kind, site.function_name);
  const copy = resolvedCopy ?? (await resolveCopy(registry, site, call));
  return attributed(
    (site.copy_from ?? site.copy_to)?.format ?? listed?.signatures[0]?.name ?? site.function_name,
    async () => {
      const { passed, overloads, table }: Resolved = copy ?? (await withoutTable(registry, site, call));
      const match = overloads ? chooseOverload(overloads, passed) : listed?.match(passed);
      if (!match)
        throw new Error(
          `this worker has no ${kind.toLowerCase()} function of that name. If its file has been edited, run the query again, in a new transaction`,
        );
      const {
        name,
        definition: { spec },
      } = match.overload;
      requireKnownOptions(spec.settings ?? {}, site, call);
      const declared = purpose === 'run' || hasPlanningCallback(spec) ? spec.resources : undefined;
      const bound = bindMatch<ShapesOf[TKind]>(match, passed, {
        settings: readSettings(spec.settings ?? {}, site, name),
        secrets: readSecrets(spec.secrets ?? {}, site.secrets, name),
        resources: declared ? await openResources(registry, { name, declared }, site, call.auth) : {},
        host: registry.host,
        schemaPath: [String(registry), schema.name],
        scanned: table,
        mayLabel: listing.hasMacros && Boolean(table ?? listed?.mayLabel),
      });
      return bound.rowConstants.length > 0 ? bound : accepted(bound, call);
    },
  );
}

/** The function that serves a `COPY`, if the call is one. */
export async function resolveCopy(
  registry: Registry,
  site: CallSite & CopySite,
  call: Call,
): Promise<Resolved | undefined> {
  const copy = site.copy_from ?? site.copy_to;
  if (!copy) return undefined;
  const { copyCall } = await import('../copy/copy-call.js');
  return attributed(copy.format, () => copyCall(registry, site, readPassed(site), call.auth));
}

function hasPlanningCallback(spec: AnySpec): boolean {
  return ['onBind', 'returns', 'columns', 'cardinality', 'statistics'].some(
    (option) => typeof Reflect.get(spec, option) === 'function',
  );
}

/** Completes a bind whose constants came with its rows, and runs its `onBind`. */
export async function bindConstants<B extends BoundAs>(
  bound: B,
  values: Readonly<Record<string, unknown>>,
  call: Call,
): Promise<B> {
  return accepted(withConstants(bound, values), call);
}

/** The callbacks get a copy of the values. */
export function withConstants<B extends BoundAs>(bound: B, values: Readonly<Record<string, unknown>>): B {
  const args = { ...bound.args };
  for (const { parameter } of bound.rowConstants) {
    checkConstants(bound.spec, parameter, [values[parameter.name]]);
    args[parameter.name] = copyValue(values[parameter.name]);
  }
  return { ...bound, args };
}

async function accepted<B extends BoundAs>(bound: B, call: Call): Promise<B> {
  const { name, spec } = bound;
  if (spec.onBind) await attributed(`${name} (onBind)`, () => spec.onBind?.(createContext(bound, call, {})));
  return bound;
}

function checkConstants(spec: AnySpec, parameter: Parameter, values: readonly unknown[]): void {
  if (spec.nullHandling !== 'special' && values.includes(null)) throw new Error(`${parameter.name} cannot be NULL`);
  for (const value of values) requireInRange(parameter, value);
}

/** Binds a call of any shape but an aggregate, whose bind is a method of its own. */
export function bindFunction(
  registry: Registry,
  request: Read<typeof BindRequest>,
  call: Call,
  purpose: Purpose,
  resolvedCopy?: Resolved,
): Promise<Bound<Exclude<Shape, 'aggregate'>>> {
  return bindCall(
    registry,
    request,
    request.function_type === 'SCALAR' ? 'SCALAR' : 'TABLE',
    call,
    purpose,
    resolvedCopy,
  );
}

export function readPassed(site: CallSite): Passed {
  const cells = [...structCells(recordCells(site.arguments).get('args'))];
  return {
    constants: cells.filter(([name]) => name.startsWith('positional_')).map(([, cell]) => cell),
    named: new Map(
      cells
        .filter(([name]) => name.startsWith('named_'))
        .map(([name, cell]) => [name.slice('named_'.length).toLowerCase(), cell]),
    ),
    columns: site.input_schema?.length ? decodeSchemaBlob(site.input_schema).fields : undefined,
    parameterNames: site.argument_names?.filter((name) => name !== null),
  };
}

/** What a call passed. It has `overloads` if it stands for a table or a `COPY`, and not for a listed function. */
export interface Resolved {
  readonly passed: Passed;
  readonly overloads?: readonly Overload[];
  readonly table?: Table;
}

/** Takes off the argument that names a table, which is ours and not the function's. */
async function withoutTable(registry: Registry, site: CallSite, call: Call): Promise<Resolved> {
  const passed = readPassed(site);
  const reference = passed.named.get(TABLE_ARGUMENT);
  if (!reference) return { passed };
  const named = new Map([...passed.named].filter(([name]) => name !== TABLE_ARGUMENT));
  const scan = await referencedTable(registry, String(cellValue(reference, VARCHAR, TABLE_ARGUMENT)), site, call);
  return { passed: { ...passed, named }, ...scan };
}

/** What a call has apart from its arguments. */
type Surroundings = Pick<
  BoundAs,
  'settings' | 'secrets' | 'resources' | 'host' | 'schemaPath' | 'scanned' | 'mayLabel'
>;

/** Reads the arguments of a match, which the caller knows to be of one of the shapes `TShape`. No callback runs. */
export function bindMatch<TShape extends Shape>(
  match: Match,
  { columns: sent = [] }: Passed,
  surroundings: Surroundings,
): Bound<TShape> {
  const { name, definition } = match.overload;
  const { shape, spec } = definition;
  const args: Record<string, unknown> = {};
  const types: Record<string, unknown> = {};
  const inputs: Input[] = [];
  let table: NamedType[] | undefined;

  for (const parameter of definition.parameters) {
    if (parameter.columns) {
      table = tableColumns(parameter, match.table);
      types[parameter.name] = Object.fromEntries(table);
      continue;
    }
    const { type, kind } = parameter;
    const cells = match.constants.get(parameter.name) ?? [];
    const columns = match.columns.get(parameter.name);
    const passed = columns ?? cells.map(({ field }) => ({ field, declared: type }));
    const passedTypes = passed.map(({ field, declared }) => (declared.id === 'ANY' ? fromField(field) : declared));
    types[parameter.name] = kind === 'varargs' ? passedTypes : (passedTypes[0] ?? type);
    if (columns) {
      inputs.push(...columns.map(({ position }, at) => ({ parameter, type: passedTypes[at] as SqlType, position })));
      continue;
    }
    const values = cells.map((cell) => cellValue(cell, type, `${name}, argument ${parameter.name}`));
    checkConstants(spec, parameter, values);
    args[parameter.name] = kind === 'varargs' ? values : values.length > 0 ? values[0] : defaultOf(parameter);
  }

  const rowConstants = inputs.filter(({ parameter }) => parameter.isConstant);
  const bound: BoundAs = {
    name,
    shape,
    definition,
    spec,
    args,
    types,
    table,
    rowConstants,
    inputs: inputs.filter(({ parameter }) => !parameter.isConstant),
    columnCount: sent.length,
    trimTable: match.trimTable ?? ((batch) => batch),
    ...surroundings,
  };
  return bound as Bound<TShape>;
}

/** A copy, in case a callback changes it. */
function defaultOf({ type, default: value }: Parameter): unknown {
  return typeof value === 'object' && type.id !== 'ANY' ? normalize(type, value) : value;
}

/** The value of an option that may be a function of the bind. */
export function atBind<T>(bound: CallValues, call: Call, option: string, value: AtBind<T, never>): Promise<T> {
  return attributed(`${bound.name} (${option})`, () =>
    typeof value === 'function' ? (value as (bind: unknown) => T)(createContext(bound, call, {})) : value,
  );
}

/** The result type of a scalar or an aggregate. It is needed before any constant that comes with the rows. */
export async function resultType(bound: Bound<'scalar' | 'aggregate'>, call: Call): Promise<SqlType> {
  const args = { ...bound.args };
  for (const { parameter } of bound.rowConstants) {
    Object.defineProperty(args, parameter.name, { get: () => refuseEarlyRead(parameter) });
  }
  const type = await atBind<unknown>({ ...bound, args }, call, 'returns', bound.spec.returns);
  return requireSqlType(type, `The result type of ${bound.name}`);
}

function refuseEarlyRead({ name }: Parameter): never {
  throw new Error(
    `the constant ${name} is not known until the first row. To read it here, write returns as ({ args }) => …, in a ` +
      'function that has no varargs, and whose overloads all have their constants in the same places',
  );
}
