"""The casts of results for Spark, on what the worker really sends. They need no cluster."""

from datetime import datetime

import pyarrow as pa
import pytest

from vgi_worker import WorkerError
from vgi_worker._client.catalog import Catalog
from vgi_worker._client.streams import compute
from vgi_worker._client.worker import borrowed_worker
from vgi_worker.spark._types import result_types, to_spark


@pytest.fixture(scope="module")
def bind_same(functions):
    catalog = Catalog(functions, {}, {})
    return lambda kind: catalog.bind(catalog.resolve("SCALAR", "same", [kind]), [], {}, pa.schema({"value": kind}))


@pytest.mark.parametrize(
    ("kind", "value", "in_spark"),
    [
        (pa.uint16(), 2**16 - 1, "int"),
        (pa.uint32(), 2**32 - 1, "bigint"),
        (pa.timestamp("s"), datetime(9999, 12, 31, 23, 59, 59), "timestamp_ntz"),
        (pa.timestamp("ms"), datetime(1, 1, 1, microsecond=1000), "timestamp_ntz"),
        (pa.json_(), '{"a": 1}', "string"),
        (pa.list_(pa.uint8(), 2), [255, None], "array<smallint>"),
    ],
    ids=str,
)
def test_a_cast_loses_nothing(functions, bind_same, kind, value, in_spark):
    call = bind_same(kind)
    assert [one.simpleString() for one in result_types(call)] == [in_spark]
    with borrowed_worker(functions) as worker:
        [results] = compute(worker, call, pa.record_batch({"value": pa.array([None, value], kind)}))
    assert to_spark(call, results).to_pylist() == [None, value]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (pa.time64("us"), "TIME"),
        (pa.list_(pa.timestamp("ns")), "TIMESTAMP_NS"),
        (pa.sparse_union([pa.field("n", pa.int8())]), "UNION"),
        (pa.opaque(pa.binary(16), "uhugeint", "DuckDB"), "UHUGEINT"),
        (pa.opaque(pa.binary(8), "time_tz", "DuckDB"), "TIMETZ"),
    ],
    ids=str,
)
def test_any_other_type_is_refused(bind_same, kind, name):
    with pytest.raises(WorkerError, match=f"no type that holds every {name}$"):
        result_types(bind_same(kind))
