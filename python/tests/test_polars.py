"""The worker under vgi-polars, against Polars' own answers."""

import shlex

import polars as pl
import pytest
import vgi_polars
from polars.testing import assert_frame_equal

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
