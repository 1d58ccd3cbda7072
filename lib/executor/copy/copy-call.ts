// `COPY … FROM` is a scan and `COPY … TO` a buffering function, each defined for the one statement.
import { existsSync } from 'node:fs';
import type { Auth } from '../../../protocol/call.js';
import { NO_BYTES } from '../../../protocol/ipc/bytes.js';
import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import type { ReplyOf, RequestOf } from '../../../protocol/service.js';
import type { Passed } from '../../catalog/choose-overload.js';
import { overloadOf } from '../../catalog/overloads.js';
import type { Registry } from '../../catalog/registry.js';
import { attributed } from '../../errors.js';
import { named, TABLE } from '../../functions/arguments.js';
import { buffering } from '../../functions/buffering.js';
import type { CopyContext, CopyFormat, CopyOptions } from '../../functions/copy-format.js';
import { type AnyDefinition, Definition, untyped } from '../../functions/definition.js';
import type { Secrets } from '../../functions/environment.js';
import { type Parameter, parseParameters } from '../../functions/parameters.js';
import { table } from '../../functions/table.js';
import { fromField } from '../../types/arrow.js';
import { cellValue, isNull } from '../../types/columns/cells.js';
import { BOOLEAN, type Columns } from '../../types/sql-type.js';
import type { CopySite, Resolved } from '../binding/bind.js';
import { secretLookups } from '../binding/secrets.js';
import type { SpooledInput } from '../buffering/buffering.js';
import { requireWriter } from '../writes/permission.js';
import { isReplacement, readablePath, refuseUnprotectedFile, replaceFile, withoutTmp, writablePath } from './paths.js';

/** No option can have this name, since DuckDB keeps it for itself. */
const INPUT = 'format';

/** A `COPY` is sent no secrets until it asks. Gives the reply that asks, unless there is no need. */
export function askForSecrets({ overloads }: Resolved, bind: RequestOf<'bind'>): ReplyOf<'bind'> | undefined {
  const secrets = overloads?.[0]?.definition.spec.secrets ?? {};
  if (bind.resolved_secrets_provided || Object.keys(secrets).length === 0) return undefined;
  return { output_schema: NO_BYTES, ...secretLookups(secrets) };
}

interface CopyStatement {
  readonly name: string;
  readonly format: CopyFormat;
  readonly options: CopyOptions;
  readonly given: Passed;
  readonly secrets: Secrets;
}

function statementOf({ formats, host }: Registry, site: CopySite, passed: Passed, auth: Auth): CopyStatement {
  if (site.copy_to) requireWriter(host, auth);
  const copy = site.copy_from ?? site.copy_to;
  const name = copy?.format.toLowerCase() ?? '';
  const format = formats.get(name);
  if (!format) throw formatGone(name);
  const { options, given } = withFlags(format, passed);
  const optionValue = (option: Parameter): unknown => {
    const cell = given.named.get(option.name.toLowerCase());
    return cell ? cellValue(cell, option.type, option.name) : option.default;
  };
  const { secrets: declared = {} } = format.spec;
  const chosen =
    typeof declared === 'function'
      ? declared({
          args: Object.fromEntries(parseParameters(options, 'constant').map((one) => [one.name, optionValue(one)])),
        })
      : declared;
  const path = copy?.file_path ?? '';
  const scope = site.copy_to && isReplacement(writablePath(path, host)) ? withoutTmp(path) : path;
  const scoped = Object.entries(chosen).map(([key, one]) => [key, { ...one, scope: one.scope ?? scope }]);
  return { name, format, options, given, secrets: Object.fromEntries(scoped) };
}

function formatGone(name: string): Error {
  return new Error(`this worker no longer has the format ${name}: ATTACH it again`);
}

/** The function that serves a `COPY`, and what the statement passed to it. */
export function copyCall(registry: Registry, site: CopySite, passed: Passed, auth: Auth): Resolved {
  const { host } = registry;
  const { copy_from: from, copy_to: to } = site;
  const { name, format, options, given, secrets } = statementOf(registry, site, passed, auth);
  const { read, write, lenient, ordered = true } = format.spec;
  const call = (definition: AnyDefinition): Resolved => ({
    passed: given,
    overloads: [overloadOf(name, definition)],
  });

  if (from && read) {
    const path = readablePath(from.file_path, host);
    const { fields } = decodeSchemaBlob(from.expected_schema);
    const columns = inOrder(fields.map((field) => [field.name, fromField(field)]));
    const definition = table({
      args: options,
      columns,
      secrets,
      lenient,
      projectionPushdown: false,
      rows: (_, ctx) => read(path, copyContext(ctx, columns)),
    });
    const { spec, parameters, traits } = definition;
    return call(untyped(new Definition('table', { ...spec, castsText: true }, parameters, traits)));
  }
  if (to && write) {
    const path = writablePath(to.file_path, host);
    const definition = buffering({
      args: { [INPUT]: TABLE(), ...options },
      secrets,
      sinkOrderDependent: ordered,
      onInit: () => attributed(name, () => refuseUnprotectedFile(path, host)),
      async combine(_, ctx) {
        const { input, inputColumns } = ctx as typeof ctx & SpooledInput;
        const context = {
          ...copyContext(ctx, inOrder(inputColumns)),
          input,
          replacesFile: existsSync(path) || isReplacement(path),
        };
        await attributed(`${name} (write)`, () => replaceFile(path, (draft) => write(draft, context)));
        return [];
      },
      finalize: () => [],
    });
    return call(untyped(definition));
  }
  throw formatGone(name);
}

/** A BOOLEAN option that is given with no value, as in `(HEADER)`, arrives as NULL and means true. */
function withFlags(format: CopyFormat, passed: Passed): { options: CopyOptions; given: Passed } {
  const options = { ...format.spec.options };
  const cells = new Map(passed.named);
  for (const { name, type } of format.parameters) {
    const cell = cells.get(name.toLowerCase());
    if (!cell || type.id !== 'BOOLEAN' || !isNull(cell)) continue;
    options[name] = named(BOOLEAN, true);
    cells.delete(name.toLowerCase());
  }
  return { options, given: { ...passed, named: cells } };
}

/** An object lists names such as `2024` first, which would move their values to other columns. */
function inOrder(columns: SpooledInput['inputColumns']): Columns {
  return new Proxy(Object.fromEntries(columns), { ownKeys: () => columns.map(([name]) => name) });
}

function copyContext(
  { args, secrets, auth, signal, log }: Omit<CopyContext, 'columns'>,
  columns: Columns,
): CopyContext {
  return { args, columns, secrets, auth, signal, log };
}
