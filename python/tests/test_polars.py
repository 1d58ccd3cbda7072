"""The worker under vgi-polars, against Polars' own answers."""

import shlex

import polars as pl
import pytest
import vgi_polars
from polars.testing import assert_frame_equal
from vgi.client import Client

NUMBERS = pl.DataFrame({"n": pl.Series(range(300), dtype=pl.Int32), "square": [n * n for n in range(300)]})


@pytest.fixture(scope="module")
def fns(functions):
    with vgi_polars.attach(shlex.join(["vgi-worker", "--functions", functions]), name="fns", pool=None) as catalog:
        yield catalog


def test_the_listing_is_plain(fns):
    assert fns.macros("main") == []
    assert {"times", "largest", "running_total"} <= set(fns.functions("main"))
    assert [name for name in fns.functions("main") if name.startswith("_")] == []
    assert sorted(fns.tables("main")) == ["both", "cities", "numbers"]


def test_scans(fns):
    cities = fns.table("main", "cities").scan()
    assert cities.filter(pl.col("people") > 800).select("name").collect().rows() == [("Lima",)]
    numbers = fns.table("main", "numbers").scan()
    assert_frame_equal(numbers.collect(), NUMBERS)
    for wanted in [pl.col("n") >= 150, pl.col("n").is_in([3, 250]), (pl.col("square") < 50) & (pl.col("n") != 2)]:
        assert_frame_equal(numbers.filter(wanted).select("square").collect(), NUMBERS.filter(wanted).select("square"))


def test_a_table_with_branches(fns):
    assert fns.table("main", "both").scan().collect()["n"].sort().to_list() == [0, 1, 298, 299]


def test_scalars(fns):
    frame = pl.DataFrame({"text": ["a", None, "é", "a"], "x": [1, 2, None, 1]})
    shout, times = (fns.scalar_function("main", name) for name in ["shout", "times"])
    assert_frame_equal(
        frame.select(a=shout(pl.col("text")), b=times(pl.col("x"), 3), c=times(pl.col("x"), 4)),
        frame.select(a=pl.col("text").str.to_uppercase() + "!", b=pl.col("x") * 3, c=pl.col("x") * 4),
    )


def test_an_error_shows_our_message(fns):
    fail_at = fns.scalar_function("main", "fail_at")
    with pytest.raises(Exception, match="bad row 2"):
        pl.DataFrame({"x": [1, 2], "bad": [2, 2]}).select(fail_at(pl.col("x"), pl.col("bad")))


def test_aggregates(fns):
    frame = pl.DataFrame({"key": ["a", "b", "a", None], "value": [1.0, 2.0, 4.0, 8.0], "weight": [1.0, 1.0, 2.0, 1.0]})
    ours = fns.aggregate_function("main", "weighted_avg")(frame, group_by=["key"])
    own = frame.group_by("key").agg(result=(pl.col("value") * pl.col("weight")).sum() / pl.col("weight").sum())
    assert_frame_equal(ours, own, check_row_order=False)
    joined = fns.aggregate_function("main", "join_text")(pl.DataFrame({"text": list("abc")}), "+")
    assert joined.rows() == [("a+b+c",)]


def test_functions_of_rows(fns):
    texts = pl.LazyFrame({"id": [1, 2, 3], "text": ["a b", "", "c"]})
    counted = fns.table_in_out_function("main", "with_word_count")(texts)
    assert counted.collect().rows() == [(1, "a b", 2), (2, "", 0), (3, "c", 1)]
    tokens = fns.row_transform_function("main", "tokens")(texts, pl.col("text"))
    assert tokens.select("id", "token").collect().rows() == [(1, "a"), (1, "b"), (3, "c")]
    assert fns.table_in_out_function("main", "reversed")(texts.select("id")).collect().rows() == [(3,), (2,), (1,)]


@pytest.mark.parametrize("engine", ["auto", "streaming", "in-memory"])
@pytest.mark.parametrize("count", [10, 120_000])
def test_a_function_that_needs_all_rows_sees_them_once_and_in_order(fns, engine, count):
    ids = pl.DataFrame({"id": pl.int_range(count, eager=True)})

    def collected(name, **named):
        return fns.table_in_out_function("main", name)(ids.lazy(), **named).collect(engine=engine)

    last = pl.DataFrame([(None, ids["id"].sum() + 5)], schema={"id": pl.Int64, "total": pl.Int64}, orient="row")
    own = pl.concat([ids.with_columns(total=pl.col("id").cum_sum() + 5), last])
    assert_frame_equal(collected("running_total", start=5), own)
    assert_frame_equal(collected("reversed"), ids.reverse())


@pytest.mark.parametrize("name", ["running_total", "reversed"])
def test_a_function_that_needs_all_rows_refuses_an_empty_frame(fns, name):
    with pytest.raises(Exception, match="has no rows to send"):
        fns.table_in_out_function("main", name)(pl.LazyFrame(schema={"id": pl.Int64})).collect()


def test_what_follows_a_function_with_state_does_not_change_its_input(fns):
    totals = fns.table_in_out_function("main", "running_total")(pl.LazyFrame({"id": range(10)}))
    assert totals.filter(pl.col("id") == 9).select("total").collect().rows() == [(45,)]
    assert totals.tail(1).collect().rows() == [(None, 45)]


def test_a_function_with_state_keeps_its_callbacks(tmp_path):
    (tmp_path / "functions.ts").write_text("""
        import { BIGINT, TABLE, tableInOut } from 'vgi-worker';
        export const checked = tableInOut({
          args: { data: TABLE({ id: BIGINT }) },
          onInit: ({ storage }) => storage.put('limit', 3n),
          initialState: ({ storage }) => storage.get('limit'),
          async *process(batch, { state, isPrimary, rowCount }) {
            if (!isPrimary || rowCount !== batch.rowCount) throw new Error('wrong context');
            for (const { id } of batch) if (id > state) throw new Error(`${id} is over ${state}`);
            yield batch;
          },
        });
    """)
    command = shlex.join(["vgi-worker", "--functions", str(tmp_path / "functions.ts")])
    with vgi_polars.attach(command, name="fns", pool=None) as catalog:
        checked = catalog.table_in_out_function("main", "checked")
        assert checked(pl.LazyFrame({"id": [1, 2, 3]})).collect()["id"].to_list() == [1, 2, 3]
        with pytest.raises(Exception, match=r"checked \(process\): 4 is over 3"):
            checked(pl.LazyFrame({"id": [1, 4]})).collect()


def test_an_attach_option_is_never_mistaken_for_its_default(functions):
    command = shlex.join(["vgi-worker", "--functions", functions])

    def greeting(**options):
        with vgi_polars.attach(command, name="fns", pool=None, options={"mark": "?"}, **options) as catalog:
            return (
                pl.DataFrame({"name": ["Ann"]}).select(catalog.scalar_function("main", "greet")(pl.col("name"))).item()
            )

    with pytest.raises(Exception, match="reads the attach option mark, but this call names no attachment"):
        greeting()
    attached = Client(command, pool=None).catalog_attach(
        name="fns", options={"mark": "?"}, data_version_spec=None, implementation_version=None
    )
    assert greeting(attach_opaque_data=attached.attach_opaque_data) == "Hello, Ann?"


def test_one_catalog_is_never_mistaken_for_another(two_catalogs):
    command = shlex.join(["vgi-worker", "--functions", two_catalogs])

    def whose(**options):
        with vgi_polars.attach(command, name="second", pool=None, **options) as catalog:
            return pl.DataFrame({"text": [""]}).select(catalog.scalar_function("main", "whose")(pl.col("text"))).item()

    with pytest.raises(Exception, match="several catalogs or versions, but this call names no attachment"):
        whose()
    attached = Client(command, pool=None).catalog_attach(
        name="second", data_version_spec=None, implementation_version=None
    )
    assert whose(attach_opaque_data=attached.attach_opaque_data) == "second"
