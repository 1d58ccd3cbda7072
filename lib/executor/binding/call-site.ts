import type { Field } from '../../../protocol/ipc/arrow.js';
import { decodeSchemaBlob } from '../../../protocol/ipc/schema.js';
import type { CALL_SITE } from '../../../protocol/messages/functions.js';
import type { ReadFields } from '../../../protocol/wire-types.js';
import { type Cell, recordCells, structCells } from '../../types/columns/cells.js';

/** The fields that `bind` and `aggregate_bind` share. */
export type CallSite = ReadFields<typeof CALL_SITE>;

/** What the caller passed. */
export interface Passed {
  readonly constants: readonly Cell[];
  /** By name in lower case. */
  readonly named: ReadonlyMap<string, Cell>;
  /** Column arguments, or the columns of a table. Undefined for a call with no input. */
  readonly columns: readonly Field[] | undefined;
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
  };
}
