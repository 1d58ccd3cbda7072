"""Our functions on two executors, against Spark's own answers."""

import os
import shutil
import subprocess
import time
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest
from cluster import cluster
from pyspark.sql import Window
from pyspark.sql import functions as F

from vgi_worker import WorkerError
from vgi_worker.spark import register

ROWS = 30_000
TOKEN = "s3cr3t-t0ken"


@pytest.fixture(scope="module")
def spark():
    # These tests are too short to repay the optimizing compiler.
    with cluster("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") as session:
        session.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
        yield session


@pytest.fixture(scope="module", autouse=True)
def fns(spark, functions):
    secrets = {"mine": {"type": "api", "token": TOKEN}}
    return register(spark, functions, settings={"greeting": "Hi", "mark": "?"}, secrets=secrets)


@pytest.fixture(scope="module")
def sales(spark):
    rows = spark.range(ROWS, numPartitions=2).selectExpr(
        "id",
        "if(id % 101 = 0, NULL, concat('région ', id % 7)) AS region",
        "id % 3001 AS shop",
        "if(id % 13 = 0, NULL, double(id % 50)) AS price",
        "int(id % 4 + 1) AS qty",
    )
    rows.createOrReplaceTempView("sales")
    return rows


def rows_of(frame):
    return [tuple(row) for row in frame.collect()]


def assert_same(ours, own):
    assert ours.dtypes == own.dtypes
    expected = Counter(map(repr, rows_of(own)))
    assert expected
    assert Counter(map(repr, rows_of(ours))) == expected


def test_scalars_with_constants_and_overloads(spark, sales):
    pairs = {
        "shout(region)": "concat(upper(region), '!')",
        "times(id, 3)": "id * 3",
        "times(id, 2 + 2)": "id * 4",
        "times(qty)": "bigint(qty * 2)",
        "twice(qty)": "bigint(qty * 2)",
        "twice(price)": "price * 2",
        "twice(region)": "repeat(region, 2)",
        "shout(twice(region))": "concat(upper(repeat(region, 2)), '!')",
        "with_scale(qty, 3)": "cast(qty AS DECIMAL(12, 3))",
        "joined('-', region, 'x', string(id))": "concat(region, '-x-', id)",
        "parity(id)": "if(id % 2 = 1, 'odd', 'even')",
        "greet(region)": "concat('Hi, ', region, '?')",
        "signed(region)": f"concat(region, ':{TOKEN}')",
        "shout(NULL)": "string(NULL)",
    }
    ours, own = (
        sales.selectExpr(*(f"{one} AS c{at}" for at, one in enumerate(side))) for side in (pairs, pairs.values())
    )
    assert_same(ours, own)


def test_a_scalar_as_a_group_key_and_a_filter(spark, sales):
    query = "SELECT {0} AS name, count(*) AS n FROM sales WHERE {1} < 100 GROUP BY {0}"
    own = query.format("concat(upper(region), '!')", "id * 3")
    assert_same(spark.sql(query.format("shout(region)", "times(id, 3)")), spark.sql(own))


def test_values_come_back_unchanged(spark):
    values = [
        *["true", "1Y", "1S", "9223372036854775807L", "1.5F", "double('NaN')", "12345678901234567890.123BD", "X'00ff'"],
        *["DATE '1500-02-28'", "TIMESTAMP '2024-10-27 02:30:00.000001'", "TIMESTAMP_NTZ '2024-03-31 02:30:00'"],
        *["array(1, NULL)", "named_struct('a', 1, 'b', array('x'))", "map('k', array(1.5D), 'none', NULL)"],
    ]
    rows = spark.range(2, numPartitions=1).selectExpr(
        *(f"if(id = 0, {one}, NULL) AS c{at}" for at, one in enumerate(values))
    )
    assert_same(rows.selectExpr(*(f"same({name}) AS {name}" for name in rows.columns)), rows)


def test_a_type_that_spark_lacks_is_cast_without_loss(spark):
    result = spark.sql(f"SELECT unusual('-{'9' * 38}') AS value")
    uuid = "00112233-4455-6677-8899-aabbccddeeff"
    assert tuple(result.first().value) == (255, Decimal(2**64 - 1), Decimal("-" + "9" * 38), [uuid, None], {"a": uuid})
    with pytest.raises(Exception, match="more than the 38 digits"):
        spark.sql(f"SELECT unusual('1{'0' * 38}')").collect()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("days(1)", "Spark cannot take the result of days: it has no type that holds every INTERVAL"),
        ("times(id, id)", "times: factor must be a constant value"),
        ("times(id, 13)", "13 is unlucky"),
        ("times(factor => 2, value => id)", "takes its arguments by position"),
        ("shout(id)", r"it takes \(VARCHAR\), but was given \(BIGINT\)"),
        ("times(price)", r"but was given \(DOUBLE\)"),
        ("same(INTERVAL 1 DAY)", "is not supported"),
    ],
)
def test_a_bad_call_is_refused_while_it_is_planned(sales, call, message):
    with pytest.raises(Exception, match=message):
        sales.selectExpr(call)


def test_bad_uses_of_the_api(spark, fns, functions, sales):
    for call, message in [
        (lambda: register(spark, functions, settings={"greting": "Hi"}), "no function has a setting called greting"),
        (lambda: register(spark, "missing.ts"), r"missing\.ts"),
        (lambda: fns.table("missing"), "no table function of that name"),
        (lambda: fns.table("fibonacci", 3, frist=1), "no named argument called frist"),
        (lambda: fns.table("with_word_count"), r"must be called with transform\(\)"),
        (lambda: fns.transform(sales, "fibonacci", 3), r"must be called with table\(\)"),
        (lambda: fns.transform(sales, "with_word_count"), "text"),
        (lambda: fns.aggregate(sales, top=("largest", "id", F.col("qty"))), "count must be a constant value"),
    ]:
        with pytest.raises(WorkerError, match=message):
            call()


def test_an_error_shows_our_message_and_no_secret(spark):
    with pytest.raises(Exception, match=r"fail_at \(compute\): bad row 777"):
        spark.range(1000, numPartitions=1).selectExpr("fail_at(id, 777)").collect()
    leaking = spark.sql("SELECT signed('leak')")
    with pytest.raises(Exception, match=r"signed \(compute\): refused") as failure:
        leaking.collect()
    assert TOKEN not in str(failure.value) + leaking._jdf.queryExecution().toString()


def test_the_bundle_brings_npm_packages(spark, tmp_path):
    project = tmp_path / "project"
    (project / "node_modules/exclaim").mkdir(parents=True)
    (project / "node_modules/exclaim/index.js").write_text("module.exports = (text) => text + '!!';")
    (project / "functions.ts").write_text("""
        import exclaim from 'exclaim';
        import { scalar, VARCHAR } from 'vgi-worker';
        export const loud = scalar({ args: { text: VARCHAR }, returns: VARCHAR, compute: ({ text }) => exclaim(text) });
    """)
    register(spark, project / "functions.ts")
    shutil.rmtree(project)
    assert rows_of(spark.range(2, numPartitions=2).selectExpr("loud(string(id))")) == [("0!!",), ("1!!",)]


def test_of_several_catalogs_the_main_one_is_registered(spark, two_catalogs):
    register(spark, two_catalogs)
    assert rows_of(spark.sql("SELECT whose('')")) == [("first",)]


def test_a_worker_is_reused_between_tasks(spark):
    tasks = 24
    python_pid = F.arrow_udf(lambda ids: pa.repeat(os.getpid(), len(ids)), "long").asNondeterministic()
    pids = rows_of(spark.range(tasks, numPartitions=tasks).select(python_pid("id"), F.expr("worker_pid()")))
    # Spark chooses how many Python processes share the tasks. Each of them must keep to one worker.
    assert len(set(pids)) == len({python for python, _ in pids}) < len(pids) == tasks


def test_a_reused_worker_keeps_nothing_of_an_earlier_call(spark, tmp_path):
    (tmp_path / "functions.ts").write_text("""
        import { scalar, VARCHAR } from 'vgi-worker';
        export const ticket = scalar({
          args: { name: VARCHAR },
          returns: VARCHAR,
          memoize: { name: 'tickets', version: '1' },
          compute: () => crypto.randomUUID(),
        });
    """)
    register(spark, tmp_path / "functions.ts")

    def tickets():
        return set(rows_of(spark.range(8, numPartitions=8).selectExpr("ticket('a')")))

    [before] = tickets()
    subprocess.run(["vgi-worker", "memo", "clear", "tickets"], check=True)
    [after] = tickets()
    assert after != before


def test_each_query_gets_the_result_type_that_the_function_now_gives(spark, tmp_path):
    scale = tmp_path / "scale"
    (tmp_path / "functions.ts").write_text("""
        import { readFileSync } from 'node:fs';
        import { constant, DECIMAL, scalar, VARCHAR } from 'vgi-worker';
        export const unit = scalar({
          args: { path: constant(VARCHAR) },
          returns: ({ args }) => DECIMAL(9, Number(readFileSync(args.path, 'utf8'))),
          compute: () => 1,
        });
    """)
    register(spark, tmp_path / "functions.ts")
    for digits, expected in [("1", "1.0"), ("3", "1.000")]:
        scale.write_text(digits)
        assert spark.sql("SELECT string(unit(?))", [str(scale)]).first()[0] == expected


@pytest.fixture
def driver_in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("driver_in_new_york")
def test_constants_arrive_unchanged(spark, tmp_path):
    (tmp_path / "functions.ts").write_text("""
        import { ANY, constant, scalar } from 'vgi-worker';
        export const fixed = scalar({
          args: { value: constant(ANY) },
          returns: ({ types }) => types.value,
          compute: ({ value }) => value,
        });
    """)
    register(spark, tmp_path / "functions.ts")
    # In New York the first two are both 01:30, and the third does not exist.
    values = [
        *["TIMESTAMP '2024-11-03 05:30:00.001Z'", "TIMESTAMP '2024-11-03 06:30:00.001Z'"],
        *["TIMESTAMP_NTZ '2024-03-10 02:30:00'", "array(TIMESTAMP '2024-11-03 06:30:00Z')"],
        *["TIMESTAMP '1800-01-01 00:00:00Z'", "TIMESTAMP '1969-12-31 23:59:59.5Z'"],
        *["TIMESTAMP '0001-01-01 00:00:00Z'", "DATE '+10000-01-01'"],
        *["1.10BD", "1.1F", "X'00ff'", "named_struct('a', map('k', array(1, NULL)))"],
    ]
    [same] = spark.sql(
        "SELECT " + ", ".join(f"to_json(array(fixed({one}))) = to_json(array({one}))" for one in values)
    ).collect()
    assert dict(zip(values, same, strict=True)) == dict.fromkeys(values, True)


def test_table_functions(spark, fns):
    assert rows_of(fns.table("fibonacci", 5, first=2)) == list(enumerate([2, 1, 3, 4, 7]))
    paged = fns.table("paged", 3).withColumn("task", F.spark_partition_id())
    assert_same(paged, spark.range(30_000).selectExpr("int(id / 10000) page", "int(id) n", "int(id / 10000) task"))
    assert rows_of(fns.table("paged", 0)) == []
    limited = fns.table("two_at_once").withColumn("task", F.spark_partition_id())
    assert rows_of(limited) == [(0, 0), (1, 0), (2, 1), (3, 1), (4, 1)]
    assert rows_of(fns.table("stored_offset", F.lit(1))) == [(100,), (101,), (102,)]


def test_a_table_in_out_without_state_runs_on_each_partition(fns, sales):
    texts = sales.select("id", F.col("region").alias("text"))
    counted = fns.transform(texts, "with_word_count")
    assert_same(counted, texts.withColumn("words", F.coalesce(F.size(F.split("text", " ")), F.lit(0))))
    assert rows_of(fns.transform(sales, "partial_counts")) == [(ROWS // 2,), (ROWS // 2,)]


def test_a_function_with_state_sees_every_row_in_order(fns, sales):
    descending = sales.select("id").orderBy(F.desc("id"))
    own = descending.withColumn("total", F.sum("id").over(Window.orderBy(F.desc("id"))) + 5)
    last = (None, sum(range(ROWS)) + 5)
    assert rows_of(fns.transform(descending, "running_total", start=5)) == [*rows_of(own), last]
    assert rows_of(fns.transform(sales.where("false"), "running_total")) == [(None, 0)]
    assert rows_of(fns.transform(sales, "reversed")) == rows_of(descending)


def test_a_row_transform_is_joined_to_its_rows(fns, sales):
    own = sales.withColumn("token", F.explode(F.regexp_extract_all("region", F.lit("[a-z]+"), 0)))
    assert_same(fns.transform(sales, "tokens", "region", pattern="[a-z]+"), own)


WEIGHTED_AVG = "sum(price * qty) / sum(if(price IS NULL, NULL, qty)) AS avg"


@pytest.mark.parametrize("by", [["region"], ["shop", "qty"], []])
def test_aggregates(fns, sales, by):
    ours = fns.aggregate(
        sales, by=by, avg=("weighted_avg", "price", "qty"), n=("count_distinct", "price"), top=("largest", "id", 2)
    )
    top = F.slice(F.sort_array(F.collect_list("id"), asc=False), 1, 2)
    assert_same(
        ours,
        sales.groupBy(*by).agg(
            F.expr(WEIGHTED_AVG), F.count_distinct("price").cast("int").alias("n"), top.alias("top")
        ),
    )


def test_only_states_are_shuffled(fns, sales):
    ours = fns.aggregate(sales, by="qty", states=("state_count", "id"))
    assert sorted(rows_of(ours)) == [(qty, 2) for qty in range(1, 5)]
    in_order = fns.aggregate(sales, by="qty", order_by="id", states=("state_count", "id"))
    assert sorted(rows_of(in_order)) == [(qty, 1) for qty in range(1, 5)]


def test_keys_are_equal_when_spark_says_so(spark, fns):
    rows = spark.range(60, numPartitions=2).selectExpr(
        "id",
        "array(0D, -0D, double('NaN'), NULL, 1D)[id % 5] AS number",
        "array(id % 2) AS list",
        "array('a', 'A', 'b')[id % 3] COLLATE UTF8_LCASE AS text",
    )
    keys = ["number", "list", "text"]
    ours = fns.aggregate(rows, by=keys, top=("largest", "id", 99)).select("top")
    assert_same(ours, rows.groupBy(keys).agg(F.sort_array(F.collect_list("id"), asc=False).alias("top")).select("top"))


def test_nested_keys(spark, fns):
    rows = spark.range(600, numPartitions=2).selectExpr(
        "id",
        "array(NULL, array(), array(NULL), array(''), array('a', 'b'), array('ab'), array('b', 'a'))[id % 7] AS list",
        # Python's own dates end before this one. In Berlin, the two instants are both 02:30.
        """if(id % 5 = 0, NULL, named_struct(
            'day', if(id % 5 = 1, NULL, DATE '+10000-01-01'),
            'at', array(TIMESTAMP '2024-10-27 00:30:00Z', TIMESTAMP '2024-10-27 01:30:00Z', NULL)[id % 3]
        )) AS record""",
        "array(named_struct('of', array(id % 2))) AS deep",
    )
    keys = ["list", "record", "deep"]
    ours = fns.aggregate(rows, by=keys, top=("largest", "id", 99))
    own = rows.groupBy(keys).agg(F.sort_array(F.collect_list("id"), asc=False).alias("top"))
    assert_same(*(side.select(F.to_json(F.struct("*")).alias("row")) for side in (ours, own)))


def test_aggregates_of_no_rows(fns, sales):
    results = {"avg": ("weighted_avg", "price", "qty"), "n": ("count_distinct", "id")}
    assert rows_of(fns.aggregate(sales.where("id < 0"), **results)) == [(None, 0)]
    assert rows_of(fns.aggregate(sales.where("false"), order_by="id", **results)) == [(None, 0)]
    assert rows_of(fns.aggregate(sales.where("id < 0"), by="region", **results)) == []


@pytest.mark.parametrize("by", [["region"], ["shop"], []])
def test_an_ordered_aggregate(fns, sales, by):
    ours = fns.aggregate(sales, by=by, order_by=[F.desc("id")], ids=("join_text", F.col("id").cast("string"), ", "))
    assert_same(
        ours, sales.groupBy(*by).agg(F.array_join(F.sort_array(F.collect_list("id"), asc=False), ", ").alias("ids"))
    )


def test_an_aggregate_without_combine(fns, sales):
    ours = fns.aggregate(sales, by="shop", text=("join_text", F.lit("x"), ""), avg=("weighted_avg", "price", "qty"))
    assert_same(ours, sales.groupBy("shop").agg(F.repeat(F.lit("x"), F.count("*")).alias("text"), F.expr(WEIGHTED_AVG)))


@pytest.mark.parametrize("shape", ["scalar", "table", "aggregate"])
def test_a_killed_worker_never_shortens_a_result(spark, fns, tmp_path, shape):
    def total(marker):
        rows = spark.range(20_000, numPartitions=2)
        if shape == "scalar":
            return rows.select(F.sum(F.call_function("die_at", "id", F.lit(19_000), F.lit(marker)))).first()[0]
        if shape == "table":
            return fns.table("paged", 2, dieAt=19_000, marker=marker).select(F.sum("n")).first()[0]
        return fns.aggregate(rows, total=("dying_sum", "id", 19_000, marker)).first()[0]

    killed_once = tmp_path / "killed"
    assert total(str(killed_once)) == sum(range(20_000))
    assert killed_once.exists()
    with pytest.raises(Exception, match="the worker ended with status"):
        total("")
