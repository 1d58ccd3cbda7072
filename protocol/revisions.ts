// How the replies of each protocol version differ from those of the one before. Requests need no such list, because we
// read their fields by name.
import { AttachReply, SchemaInfo } from './messages/catalog.js';
import { FunctionInfo } from './messages/function-info.js';
import { itemsOf, type ReplyType } from './messages/method.js';
import { type RecordType, record } from './record.js';
import { VERSIONS, type Version } from './versions.js';
import { bin, bool, dictionary, type Fields, i64, optional } from './wire-types.js';

type Layout = Exclude<ReplyType, string>;

interface Change {
  readonly of: Layout;
  /** Handlers do not know of these fields, so each must have a neutral value. */
  readonly add?: { readonly after: string; readonly fields: Fields };
  readonly remove?: readonly string[];
  readonly retype?: Fields;
}

const CHANGES: Readonly<Record<Version, readonly Change[]>> = {
  '2.0': [],
  '2.1': [
    // While it is false, clients list schema by schema and never call `catalog_contents`.
    { of: AttachReply, add: { after: 'resolved_implementation_version', fields: { supports_catalog_contents: bool } } },
  ],
  '2.2': [
    { of: SchemaInfo, remove: ['attach_opaque_data'] },
    {
      of: FunctionInfo,
      add: { after: 'input_from_args', fields: { input_rows_per_call: optional(i64) } },
      retype: {
        arguments: dictionary(bin),
        output_schema: dictionary(bin),
        parameter_default_values: optional(dictionary(bin)),
      },
    },
  ],
};

/** The layout that a reply has in `version`. */
export function replyIn(version: Version, reply: ReplyType): ReplyType {
  if (typeof reply === 'string') return reply;
  const revise = (base: Layout): Layout =>
    VERSIONS.slice(0, VERSIONS.indexOf(version) + 1)
      .flatMap((one) => CHANGES[one].filter(({ of }) => of === base))
      .reduce(changed, base);
  return 'item' in reply ? itemsOf(revise(reply.item as Layout) as RecordType) : revise(reply);
}

function changed({ fields }: Layout, { add, remove = [], retype = {} }: Change): Layout {
  const entries = Object.entries({ ...fields, ...retype })
    .filter(([name]) => !remove.includes(name))
    .flatMap((entry) => (entry[0] === add?.after ? [entry, ...Object.entries(add.fields)] : [entry]));
  return record(Object.fromEntries(entries));
}
