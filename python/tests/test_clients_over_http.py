"""vgi-python and vgi-polars against a server. Batches that are alike must not pass for repeats."""

import polars as pl
import pyarrow as pa
import pytest
import vgi_polars
from vgi.arguments import Arguments
from vgi.client import Client, ClientError


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def test_vgi_python(url):
    def values(method, name, column, **options):
        with Client.from_http(url) as client:
            results = getattr(client, method)(function_name=name, schema_path=["main"], **options)
            batches = [results] if isinstance(results, pa.RecordBatch) else results
            return [value for batch in batches for value in batch[column].to_pylist()]

    def thrice(**columns):
        return iter([pa.record_batch(columns)] * 3)

    assert values("scalar_function", "shout", "result", input=thrice(text=["a"])) == ["A!"] * 3
    assert sorted(values("table_function", "paged", "n", arguments=Arguments((pa.scalar(3),)))) == list(range(30_000))
    assert values("table_in_out_function", "running_total", "total", input=thrice(id=[2])) == [2, 4, 6, 6]
    assert values("table_buffering_function", "reversed", "id", input=thrice(id=[1, 2])) == [2, 1] * 3
    plus = Arguments((pa.scalar("+"),))
    assert values("aggregate_function", "join_text", "result", input=thrice(text=["a"]), arguments=plus) == ["a+a+a"]
    with pytest.raises(ClientError, match="bad row 7"):
        values("scalar_function", "fail_at", "result", input=thrice(value=[7], bad=[7]))


def test_polars(url):
    with vgi_polars.attach(url, name="fns") as fns:
        numbers = fns.table("main", "numbers").scan().select(fns.scalar_function("main", "times")(pl.col("square"), 3))
        assert numbers.collect().to_series().sort().to_list() == [n * n * 3 for n in range(300)]
