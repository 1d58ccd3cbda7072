import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import type { CALL_SITE } from '../../../protocol/messages/functions.js';
import type { ReadFields } from '../../../protocol/wire-types.js';
import type { Passed } from '../../catalog/choose-overload.js';
import { recordCells, structCells } from '../../types/columns/cells.js';

/** The fields that `bind` and `aggregate_bind` share. */
export type CallSite = ReadFields<typeof CALL_SITE>;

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
