"""Gives the worker's results types that Spark has."""

from collections.abc import Sequence
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType, StructField, StructType

from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array
from vgi_worker._command import WorkerError

WIDER_TYPES: dict[pa.DataType, pa.DataType] = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.timestamp("s"): pa.timestamp("us"),
    pa.timestamp("ms"): pa.timestamp("us"),
}
LACKING_TYPES: dict[pa.DataType, str] = {
    pa.time64("us"): "TIME",
    pa.time64("ns"): "TIME_NS",
    pa.timestamp("ns"): "TIMESTAMP_NS",
    pa.month_day_nano_interval(): "INTERVAL",
}


def result_types(call: Call) -> list[DataType]:
    """Spark's type for each column that the call returns. It refuses a call that returns one with no such type."""
    empty = [pa.nulls(0, field.type) for field in call.output_schema]
    return [from_arrow_type(to_spark(call, column).type, prefer_timestamp_ntz=True) for column in empty]


def to_spark(call: Call, array: Array) -> Array:
    """The same values, or an error. `array` must not be a slice."""
    try:
        return _converted(array)
    except (TypeError, ValueError) as error:
        raise WorkerError(f"Spark cannot take the result of {call.overload.name}: {error}") from None


def numbered_schema(types: Sequence[DataType]) -> StructType:
    """Columns go by position in a task, since their own names may repeat."""
    return StructType([StructField(f"_{position}", one) for position, one in enumerate(types)])


def numbered_batch(columns: Sequence[Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns), [f"_{position}" for position in range(len(columns))])


def _converted(array: Array) -> Array:
    if isinstance(array, pa.ExtensionArray):
        return _from_extension(array.type, array.storage)
    if isinstance(array, pa.DictionaryArray):
        return array.dictionary_decode()
    if isinstance(array, pa.MapArray):
        keys, items = _converted(array.keys), _converted(array.items)
        return pa.MapArray.from_arrays(array.offsets, keys, items, mask=array.is_null())  # type: ignore[call-overload,no-any-return]
    if isinstance(array, pa.ListArray):
        return pa.ListArray.from_arrays(array.offsets, _converted(array.values), mask=array.is_null())
    if isinstance(array, pa.FixedSizeListArray):
        offsets = pa.array(range(0, len(array.values) + 1, array.type.list_size), pa.int32())
        return pa.ListArray.from_arrays(offsets, _converted(array.values), mask=array.is_null())
    if isinstance(array, pa.StructArray):
        names = [field.name for field in array.type]
        return pa.StructArray.from_arrays([_converted(one) for one in array.flatten()], names, mask=array.is_null())
    if isinstance(array, pa.UnionArray):
        raise _lacking("UNION")
    if array.type in LACKING_TYPES:
        raise _lacking(LACKING_TYPES[array.type])
    return array.cast(WIDER_TYPES[array.type]) if array.type in WIDER_TYPES else array


def _from_extension(extension: pa.DataType, storage: Array) -> Array:
    if isinstance(extension, pa.UuidType):
        return pa.array([one and str(UUID(bytes=one)) for one in storage.to_pylist()], pa.string())
    if not isinstance(extension, pa.OpaqueType):
        return storage
    if extension.type_name != "hugeint":
        raise _lacking(extension.type_name.replace("_", "").upper())
    decimals = storage.view(pa.decimal128(38, 0))
    bounds = [pc.min(decimals).as_py(), pc.max(decimals).as_py()]
    if any(bound is not None and abs(int(bound)) >= 10**38 for bound in bounds):
        raise ValueError("a HUGEINT has more than the 38 digits of a DECIMAL")
    return decimals


def _lacking(name: str) -> TypeError:
    return TypeError(f"it has no type that holds every {name}")
