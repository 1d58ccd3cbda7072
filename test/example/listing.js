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

  echo(data TABLE) proj filter
  echo_witness(data TABLE) proj
  repeat_inputs(repeat_count, data TABLE)
  filter_by_setting(data TABLE) needs:threshold
  substream_partial_sum(data TABLE) finalize
  geo_encode(latitude DOUBLE, longitude DOUBLE, precision := 4) special input-from-args
  blended_explode(n) input-from-args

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
  crash_on_combine(data TABLE) buffering
  crash_on_finalize(data TABLE) buffering`
  .split('\n')
  .flatMap((line) => line.trim() || []);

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
];
