import { cacheOf } from '../../functions/cache.js';
import type { Signature } from './entry.js';

/**
 * The signature of a function that DuckDB calls directly, without its partitions if DuckDB would group by the wrong column.
 * It does so, or invalidates the database, when the rows come from its cache or have columns that the query does not read.
 */
export function withSafePartitions(signature: Signature): Signature {
  const { definition, traits } = signature;
  const isSafe = !definition.traits.partition_kind || (definition.traits.projection_pushdown && !cacheOf(definition));
  return isSafe ? signature : { ...signature, traits: { ...traits, partition_kind: 'NOT_PARTITIONED' } };
}
