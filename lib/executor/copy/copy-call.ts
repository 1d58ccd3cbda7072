// `COPY … FROM` is a scan and `COPY … TO` a buffering function, each defined for the one statement.
import type { Auth } from '../../../protocol/call.js';
import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import type { Passed } from '../../catalog/choose-overload.js';
import { overloadOf } from '../../catalog/overloads.js';
import type { Registry } from '../../catalog/registry.js';
import { attributed } from '../../errors.js';
import { named, TABLE } from '../../functions/arguments.js';
import { buffering } from '../../functions/buffering.js';
import type { CopyContext, CopyFormat, CopyOptions } from '../../functions/copy-format.js';
import { type AnyBindContext, type AnyDefinition, untyped } from '../../functions/definition.js';
import { table } from '../../functions/table.js';
import { fromField } from '../../types/arrow.js';
import { isNull } from '../../types/columns/cells.js';
import { BOOLEAN, type Columns } from '../../types/sql-type.js';
import type { CopySite, Resolved } from '../binding/bind.js';
import type { SpooledInput } from '../buffering/buffering.js';
import { requireWriter } from '../writes/permission.js';
import { readablePath, refuseUnprotectedFile, replaceFile, writablePath } from './paths.js';

/** No option can have this name, since DuckDB keeps it for itself. */
const INPUT = 'format';

/** The function that serves a `COPY`, and what the statement passed to it. */
export function copyCall(
  { formats, host }: Registry,
  { copy_from: from, copy_to: to }: CopySite,
  passed: Passed,
  auth: Auth,
): Resolved {
  const name = (from ?? to)?.format.toLowerCase() ?? '';
  const format = formats.get(name);
  const { read, write, lenient } = format?.spec ?? {};
  const { options, given } = withFlags(format, passed);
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
      lenient,
      projectionPushdown: false,
      rows: (_, ctx) => read(path, copyContext(ctx, columns)),
    });
    return call(untyped(definition));
  }
  if (to && write) {
    requireWriter(host, auth);
    const path = writablePath(to.file_path, host);
    const definition = buffering({
      args: { [INPUT]: TABLE(), ...options },
      onInit: () => attributed(name, () => refuseUnprotectedFile(path, host)),
      async combine(_, ctx) {
        const { input, inputColumns } = ctx as typeof ctx & SpooledInput;
        const context = { ...copyContext(ctx, inOrder(inputColumns)), input };
        await attributed(`${name} (write)`, () => replaceFile(path, (draft) => write(draft, context)));
        return [];
      },
      finalize: () => [],
    });
    return call(untyped(definition));
  }
  throw new Error(`this worker no longer has the format ${name}: ATTACH it again`);
}

/** A BOOLEAN option that is given with no value, as in `(HEADER)`, arrives as NULL and means true. */
function withFlags(format: CopyFormat | undefined, passed: Passed): { options: CopyOptions; given: Passed } {
  const options = { ...format?.spec.options };
  const cells = new Map(passed.named);
  for (const { name, type } of format?.parameters ?? []) {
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

function copyContext(ctx: Pick<AnyBindContext, 'args' | 'auth' | 'signal' | 'log'>, columns: Columns): CopyContext {
  const { args, auth, signal, log } = ctx;
  return { args, columns, auth, signal, log };
}
