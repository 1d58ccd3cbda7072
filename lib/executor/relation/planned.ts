import { record } from '../../../protocol/record.js';
import { bin, optional } from '../../../protocol/wire-types.js';

/** The opaque data of a bind, which DuckDB carries to each of its scans. */
export const Planned = record({
  /** Statistics. */
  of_function: optional(bin),
  of_table: optional(bin),
  /** Where in the store the two scans of late materialisation meet. */
  scans_id: optional(bin),
});
