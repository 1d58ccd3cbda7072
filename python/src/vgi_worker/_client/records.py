"""The protocol's control messages, each of which is an Arrow batch of one row."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

# Only pyarrow's stubs are generic.
if TYPE_CHECKING:
    Array = pa.Array[Any]
else:
    Array = pa.Array

Fields = Mapping[str, object]


def cell(value: object) -> Array:
    """An array of one value. Pass an array where the type cannot be inferred."""
    return value if isinstance(value, pa.Array) else pa.array([value])


def enum(name: str) -> Array:
    return pa.array([name], pa.dictionary(pa.int16(), pa.string()))


def one_row(fields: Fields) -> pa.RecordBatch:
    """A field that is None is left out, which the worker reads as NULL."""
    given = {name: cell(value) for name, value in fields.items() if value is not None}
    # Without a column, a batch would have no row.
    return pa.RecordBatch.from_pydict(given or {"unused": pa.nulls(1)})


def encode_batch(batch: pa.RecordBatch, metadata: Mapping[bytes, bytes] | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch, custom_metadata=metadata)
    return sink.getvalue().to_pybytes()


def decode_batch(encoded: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(encoded).read_next_batch()


def encode_record(fields: Fields) -> bytes:
    return encode_batch(one_row(fields))


def decode_record(encoded: bytes) -> dict[str, Any]:
    return decode_batch(encoded).to_pylist()[0]


def encode_schema(schema: pa.Schema) -> bytes:
    return schema.serialize().to_pybytes()


def decode_schema(encoded: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(encoded))
