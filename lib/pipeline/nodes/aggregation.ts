import type { Setting } from '../definition/setting.js';
import type { Column } from '../relation.js';

/** An aggregate expression, and what is known of its values. */
export type Result = Omit<Column, 'name'>;

/** Has an expression computed for each input row, and returns what an aggregate calls it. */
export type PerRow = (sql: string) => string;

/** One entry of `aggregations`, checked. */
export interface Aggregation {
  readonly name: string;
  readonly fields: readonly Setting[];
  compile(find: (field: Setting) => Column, perRow: PerRow): Promise<Result>;
}
