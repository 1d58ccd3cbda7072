// What the example catalog must list. Types are BIGINT unless shown, and properties are off unless named.

export const FUNCTIONS = `
  double(value ANY)
  add_values(col1 ANY, col2 ANY)
  sum_values(values ANY...)
  upper_case(value VARCHAR)
  null_handling(value) special
  random_int(min_val, max_val) volatile
  hash_seed(seed const)
  conditional_message(repeat_count const, message VARCHAR const, condition BOOLEAN)
  binary_packet(header BLOB const, payload BLOB, config STRUCT("label" VARCHAR, "version" BIGINT) const)
  geo_centroid_struct(points STRUCT(lat DOUBLE, lon DOUBLE)...)
  geo_centroid_list(points DOUBLE[]...)
  geo_centroid_fixed(points DOUBLE[2]...)
  multiply_by_setting(value) needs:multiplier
  scale_by_setting(value DOUBLE) needs:scale_factor
  format_number(value DOUBLE)
  format_number(precision const, value DOUBLE)
  format_number(precision const, prefix VARCHAR const, value DOUBLE)
  type_info(value INTEGER)
  type_info(value)
  type_info(value UINTEGER)
  type_info(value UBIGINT)
  type_info(value VARCHAR)
  smart_format(width const, value DOUBLE)
  smart_format(prefix VARCHAR const, value DOUBLE)
  pair_type(a, b)
  pair_type(a VARCHAR, b VARCHAR)
  pair_type(a, b VARCHAR)
  any_mixed(a ANY, b)
  any_mixed(a ANY, b VARCHAR)
  concat_values(values...)
  concat_values(values VARCHAR...)
  multiply(value, factor const)
  whoami(x)
  geo_distance_struct(p1 STRUCT(lat DOUBLE, lon DOUBLE), p2 STRUCT(lat DOUBLE, lon DOUBLE))
  geo_distance_list(p1 DOUBLE[], p2 DOUBLE[])
  geo_distance_fixed(p1 DOUBLE[2], p2 DOUBLE[2])
  unnest_tensor(tensor ANY)
  return_secret_value()
  secret_field()
  global_scalar(value)
  cached_double_scalar(value)
  cached_add_const(value, addend const)
  cached_label(value)

  vgi_count() special window
  vgi_sum(value)
  vgi_avg(value)
  vgi_weighted_sum(value DOUBLE, weight DOUBLE)
  vgi_generic_sum(value ANY)
  vgi_sum_all(columns DOUBLE...) special
  vgi_listagg(value VARCHAR) order-dependent
  vgi_percentile(value DOUBLE, percentile DOUBLE const) special
  vgi_window_sum(value) window
  vgi_window_median(value DOUBLE) window
  vgi_window_listagg(value VARCHAR) order-dependent window
  vgi_streaming_sum(value) streaming
  nest_tensor(value ANY, axes ANY) special
  secret_typed_sum(value)
  global_agg(value)

  sequence(count, batch_size := 1000, increment := 1) proj filter
  double_sequence(count, batch_size := 1000, increment DOUBLE := 1)
  nested_sequence(count, batch_size := 1000, history_size := 20) proj filter
  ten_thousand()
  projected_data(count) proj
  constant_columns(count, values ANY...) special
  named_params_echo(count, greeting VARCHAR := "hello", multiplier := 1, scale DOUBLE := 1, enabled BOOLEAN := true)
  typed_probe(n, ts TIMESTAMP WITH TIME ZONE := "2026-01-02 03:04:05+00", iv INTERVAL := "00:00:01.5", blob BLOB := "\\\\x76\\\\x67\\\\x69", ub UBIGINT := 9, f DOUBLE := 2.5)
  settings_aware(count) needs:vgi_verbose_mode needs:greeting needs:multiplier
  struct_settings(count) needs:config
  generator_exception(fail_after)
  logging_generator(count)
  profiling_demo(count, batch_size := 2048)
  make_series(count)
  make_series(start, stop)
  make_series(start, stop, step)
  make_series(values VARCHAR)
  make_series(step DOUBLE)
  make_pairs(start, stop)
  make_pairs(prefix VARCHAR, suffix VARCHAR)
  make_pairs(start, label VARCHAR)
  repeat_value(count, values...)
  repeat_value(count, values VARCHAR...)
  filter_echo_partitioned(count) proj filter
  dict_filter_echo(count) proj filter
  value_prune(count) proj filter
  order_echo(count) proj filter
  sample_echo(count) proj sampling
  partitioned_sequence(count, increment := 1)
  partitioned_preserves_order(count) PRESERVES_ORDER
  partitioned_no_order_guarantee(count) NO_ORDER_GUARANTEE
  partitioned_fixed_order(count) FIXED_ORDER
  partitioned_batch_index(count) proj batch-index FIXED_ORDER
  partitioned_batch_index_marked(count, chunk_size := 1000) batch-index FIXED_ORDER
  union_varargs(values UNION(i BIGINT, s VARCHAR)...) special
  filtered_columns_echo(count) proj filter
  tx_cached_value(key VARCHAR, seed)
  secret_demo()
  global_table()
  rowid_sequence(count, layout VARCHAR := "first", row_id_type VARCHAR := "int64") proj
  late_materialization(rows_per_id := 1, null_stride := null) proj filter

  cacheable_numbers(n := 10, ttl := 300)
  cache_nonce()
  cache_no_store(n := 10)
  cache_scoped_txn(n := 10)
  cache_big(rows := 5000)
  cache_bench(rows)
  cache_parallel(rows, batch_size := 24000)
  cache_ordered(rows := 200000, chunk_size := 1000) batch-index FIXED_ORDER
  cache_multicol(n := 4, ttl := 300)
  cache_projection() proj
  cache_filtered(rows := 100) filter
  cache_revalidatable()
  cache_poison()
  cache_types(rows)
  test_same_name_cached()
  test_same_name_cached()

  country_partitioned_sales(rows_per_country) SINGLE_VALUE_PARTITIONS
  region_year_partitioned(rows_per_partition) SINGLE_VALUE_PARTITIONS
  partitioned_with_explicit_override(rows_per_category) SINGLE_VALUE_PARTITIONS
  disjoint_range_partitioned(partitions, rows_per_partition := 10) DISJOINT_PARTITIONS
  overlapping_range_partitioned(partitions, rows_per_partition := 10) OVERLAPPING_PARTITIONS
  cache_partitioned(rows_per_country) SINGLE_VALUE_PARTITIONS
  cache_partition_scope(rows_per_country) filter SINGLE_VALUE_PARTITIONS
  cache_partition_parallel(rows_per_country) filter SINGLE_VALUE_PARTITIONS
  cache_partition_multicol(rows_per_partition) filter SINGLE_VALUE_PARTITIONS
  cache_partition_proj(rows_per_country) proj filter SINGLE_VALUE_PARTITIONS

  echo(data TABLE) proj filter
  echo_witness(data TABLE) proj
  repeat_inputs(repeat_count, data TABLE)
  filter_by_setting(data TABLE) needs:threshold
  substream_partial_sum(data TABLE) finalize
  geo_encode(latitude DOUBLE, longitude DOUBLE, precision := 4) special input-from-args
  blended_explode(n) input-from-args
  secret_in_out(data TABLE)
  unnest_tensor_rows(data TABLE)
  cached_echo(data TABLE)
  cached_reval_echo(data TABLE)
  cached_double(x) special input-from-args
  cached_reval_double(x) special input-from-args
  cached_explode(n) input-from-args

  buffer_input(data TABLE) buffering
  echo_buffering(data TABLE) buffering proj filter
  ordered_buffer_input(data TABLE) buffering sink-order
  batch_index_buffer_input(data TABLE) buffering input-batch-index
  ordered_source(data TABLE) buffering source-order
  buffer_emit_wide(rows, data TABLE) buffering
  large_state(data TABLE) buffering
  sum_all_columns(data TABLE, logging BOOLEAN := false) buffering
  sum_all_columns_simple_distributed(data TABLE) buffering
  exception_process(data TABLE) buffering
  exception_finalize(data TABLE) buffering
  cached_sum_all(data TABLE, logging BOOLEAN := false) buffering
  global_buffered(data TABLE) buffering
  crash_on_process(data TABLE) buffering
  crash_on_combine(data TABLE) buffering
  crash_on_finalize(data TABLE) buffering`
  .split('\n')
  .flatMap((line) => line.trim() || []);

const each = (names, sql) => Object.fromEntries(names.split(' ').map((name) => [name, sql]));
const LATE = `SELECT 2654435761 * i % 1000000007 AS ord, 'payload_' || i AS payload, 'rid:in=0;rng=none' AS pushed
  FROM range(1000) r(i)`;

/** The tables whose rows are random, or come from files or a secret. */
export const OTHER_TABLES = `cache_nonce cache_poison cache_revalidatable cache_scoped_txn secret_demo_table
  multi_branch_hetero multi_branch_nopushdown multi_branch_recon rff_hive rff_hive_mixed rff_parquet`.split(/\s+/);

/** Each table's rows, as a query that DuckDB answers alone. */
export const TABLES = {
  numbers: 'FROM range(100) r(value)',
  volatile_numbers: 'FROM range(100) r(value)',
  funny_numbers: 'FROM range(123456) r(n)',
  large_sequence: 'FROM range(1000000) r(n)',
  ten_thousand_table: 'FROM range(10000) r(n)',
  cardinality_inlined_table: 'FROM range(10000) r(n)',
  generated_sequence: "SELECT n, n * 2 AS doubled, 'item_' || n AS label FROM range(10) r(n)",
  filter_echo_table: "SELECT n, 'row_' || n AS s, '(none)' AS pushed_filters FROM range(100) r(n)",
  rff_struct: 'SELECT {a: k, b: 10 * k} AS s, 100 * k AS other FROM range(1, 4) r(k)',
  rff_nested: 'SELECT {mid: {leaf: k}} AS wrapper FROM range(1, 4) r(k)',
  departments: `SELECT id, ['Engineering', 'Sales', 'HR'][id] AS name, [5e5, 3e5, 2e5][id] AS budget
    FROM range(1, 4) r(id)`,
  employees: `SELECT id, ['Alice', 'Bob', 'Carol', 'Dave', 'Eve'][id] AS name, lower(name) || '@co.com' AS email,
    [1, 1, 2, 2, 3][id]::BIGINT AS department_id FROM range(1, 6) r(id)`,
  projects: `SELECT [1, 1, 2][k]::BIGINT AS department_id, 'P00' || k AS project_code,
    ['Backend API', 'Frontend UI', 'Sales Portal'][k] AS title FROM range(1, 4) r(k)`,
  products: `SELECT id, ['Widget', 'Gadget', 'Doohickey'][id] AS name, [100, 50, 200][id]::BIGINT AS quantity,
    [9.99, 24.99, 4.99][id]::DOUBLE AS price FROM range(1, 4) r(id)`,
  colors: `SELECT id, ['blue', 'green', 'red'][id] AS color, ['#0000FF', '#00FF00', '#FF0000'][id] AS hex_code
    FROM range(1, 4) r(id)`,
  geo_points: `SELECT 5 * x + y + 1 AS id, format('POINT ({} {})', x, y)::GEOMETRY AS geom
    FROM range(5) a(x), range(5) b(y)`,
  versioned_constraints: `SELECT id, ['Alice', 'Bob', 'Carol'][id] AS name, lower(name[1]) || '@co' AS email,
    2 - id % 2 AS department_id FROM range(1, 4) r(id)`,
  ...each(
    'tt_pushdown_fn tt_pushdown_cols',
    "SELECT id, 10 * id AS val, 2::BIGINT AS seen_version, '(none)' AS pushed_filters FROM range(1, 11) r(id)",
  ),
  ...each('rff_simple rff_or rff_none', 'SELECT a, 10 * a AS b FROM range(1, 4) r(a)'),
  rff_multi: 'SELECT {a: k, b: 10 * k} AS s, 100 * k AS top FROM range(1, 3) r(k)',
  rff_rowid: `SELECT {xmin: i::FLOAT, ymin: 2::FLOAT, xmax: 3::FLOAT, ymax: 4::FLOAT} AS bbox, 10 * i AS other
    FROM range(10) r(i)`,
  ...each(
    'rowid_first rowid_middle rowid_last',
    "SELECT 'item_' || i AS name, 'val_' || i AS value FROM range(20) r(i)",
  ),
  ...each('rowid_string rowid_struct', "SELECT 'val_' || i AS value FROM range(20) r(i)"),
  ...each('late_mat late_mat_dup', LATE),
  late_mat_nulls: `SELECT * REPLACE (if(payload[9:]::INTEGER % 7 = 0, NULL, ord) AS ord) FROM (${LATE})`,
  multi_branch_numbers: 'SELECT i % 50 AS n FROM range(100) r(i)',
  multi_branch_filtered_numbers: 'FROM range(100) r(n)',
  ...each('cacheable_numbers cache_no_store', 'FROM range(10) r(n)'),
  cache_big: 'FROM range(5000) r(n)',
  cache_ordered: 'FROM range(200000) r(n)',
  cache_filtered: 'FROM range(100) r(n)',
  cache_multicol: 'SELECT a, 10 * a AS b, 100 * a AS c FROM range(4) r(a)',
  cache_projection: 'SELECT a, 10 * a AS b, 100 * a AS c FROM range(1, 4) r(a)',
  cache_versioned: 'FROM range(301, 305) r(v)',
  versioned_data: 'SELECT id, 10e0 * id + 5 AS score FROM range(1, 5) r(id)',
};

/** Column, min, max, has NULL, distinct count, contains Unicode, max length. DuckDB keeps 8 bytes of a text bound. */
export const STATISTICS = {
  numbers: ['value 0 99 false 100'],
  volatile_numbers: ['value 0 99 false 100'],
  departments: ['id 1 10 false 10', 'name Accounti Sales false 10 false 20', 'budget 50000.0 500000.0 false 10'],
  products: [
    'id 1 100 false 100',
    'name Anvil Zebra Ta false 100 false 30',
    'quantity 0 10000 true 100',
    'price 0.99 999.99 false 100',
  ],
  colors: ['id 1 3 false 3', 'color blue red false 3 false 5', 'hex_code #0000FF #FF0000 false 3 false 7'],
  geo_points: ['id 1 25 false 25', 'geom BOX(0 0, 4 4) BOX(0 0, 4 4) false 25'],
};

export const CONSTRAINTS = [
  'departments CHECK((budget >= 0))',
  'departments NOT NULL id',
  'departments NOT NULL name',
  'departments PRIMARY KEY id',
  'departments UNIQUE name',
  'employees FOREIGN KEY department_id departments id',
  'employees NOT NULL email',
  'employees NOT NULL id',
  'employees NOT NULL name',
  'employees PRIMARY KEY id',
  'employees UNIQUE email',
  'products NOT NULL id',
  'products PRIMARY KEY id',
  'projects FOREIGN KEY department_id departments id',
  'projects NOT NULL department_id',
  'projects NOT NULL project_code',
  'projects NOT NULL title',
  'projects PRIMARY KEY department_id,project_code',
  'versioned_constraints FOREIGN KEY department_id departments id',
  'versioned_constraints NOT NULL id',
  'versioned_constraints NOT NULL name',
  'versioned_constraints PRIMARY KEY id',
  'versioned_constraints UNIQUE email',
];
