"""Arrow that DuckDB never sends, as pyarrow writes it."""

import pyarrow as pa
import pytest

from vgi_worker import WorkerError
from vgi_worker._client.catalog import Catalog
from vgi_worker._client.streams import compute
from vgi_worker._client.worker import borrowed_worker

INDEX_TYPES = [pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64()]
MEMBERS = [pa.array([1, 2, 3]), pa.array(["a", "b", "c"])]


@pytest.fixture(scope="module")
def call(functions):
    catalog = Catalog(functions, {}, {})

    def run(name, column):
        batch = pa.record_batch({"value": column})
        bound = catalog.bind(catalog.resolve("SCALAR", name, [column.type]), [], {}, batch.schema)
        with borrowed_worker(functions) as worker:
            return pa.concat_arrays(list(compute(worker, bound, batch))).to_pylist()

    return run


@pytest.mark.parametrize("index_type", INDEX_TYPES, ids=str)
def test_dictionaries_of_any_index_width(call, index_type):
    column = pa.DictionaryArray.from_arrays(pa.array([1, None, 0, 2], index_type), ["a", "b", None])
    assert call("shout", column) == ["B!", None, "A!", None]


def test_a_null_in_a_dictionary_stays_null_as_a_number(call):
    assert call("times", pa.DictionaryArray.from_arrays([0, 1], ["4", None])) == [8, None]


def test_an_index_outside_its_dictionary_is_damage(call):
    column = pa.DictionaryArray.from_arrays(pa.array([-1], pa.int8()), list(map(str, range(300))), safe=False)
    with pytest.raises(WorkerError, match="damaged: an index is outside its dictionary"):
        call("shout", column)


@pytest.mark.parametrize("codes", [[0, 1], [1, 0], [5, 127]], ids=str)
def test_unions_with_any_type_ids(call, codes):
    chosen = pa.array([codes[1], codes[0], codes[1]], pa.int8())
    assert call("same", pa.UnionArray.from_sparse(chosen, MEMBERS, ["n", "s"], codes)) == ["a", 2, "c"]


@pytest.mark.parametrize(
    "column",
    [
        pa.UnionArray.from_dense(pa.array([0, 1], pa.int8()), pa.array([0, 0], pa.int32()), MEMBERS),
        pa.RunEndEncodedArray.from_arrays([2], ["a"]),
        pa.array([1, 1]).dictionary_encode(),
        *(pa.array([[1]], kind(pa.int8())) for kind in [pa.list_view, pa.large_list_view]),
        *(pa.array([1], kind) for kind in [pa.duration("s"), pa.time32("s"), pa.date64(), pa.decimal256(40, 0)]),
        pa.array([100], pa.decimal128(5, -2)),
        pa.array([1.0], pa.float16()),
        pa.array([b""], pa.binary(0)),
    ],
    ids=lambda column: str(column.type),
)
def test_a_type_that_we_do_not_take_is_named_as_unsupported(call, column):
    with pytest.raises(WorkerError, match="not supported") as failure:
        call("same", column)
    assert "damaged" not in str(failure.value)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"compression": "zstd"}, [pa.array(["a"])]),
        ({"emit_dictionary_deltas": True}, [pa.array(texts).dictionary_encode() for texts in (["a"], ["a", "b"])]),
        (
            {"metadata_version": pa.ipc.MetadataVersion.V4},
            [pa.UnionArray.from_sparse(pa.array([0] * 3, pa.int8()), MEMBERS)],
        ),
    ],
    ids=["compression", "deltas", "old unions"],
)
def test_an_encoding_that_we_do_not_take_is_named_as_unsupported(functions, options, columns):
    sink = pa.BufferOutputStream()
    batches = [pa.record_batch({"value": column}) for column in columns]
    with pa.ipc.new_stream(sink, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)
    with pytest.raises(WorkerError, match="not supported") as failure, borrowed_worker(functions) as worker:
        worker.call_flat("bind", request=sink.getvalue().to_pybytes())
    assert "damaged" not in str(failure.value)
