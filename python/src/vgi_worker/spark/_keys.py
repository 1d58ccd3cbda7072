"""Finds the rows whose keys are the same, without making Python values of them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from vgi_worker._client.records import Array

ID = pa.int64()


def row_ids(columns: Sequence[Array]) -> Array:
    """Numbers the distinct rows from 0, in the order in which they first appear."""
    ids, *others = map(_value_ids, columns)
    for other in others:
        ids = _value_ids(pc.add(pc.multiply(ids, len(ids)), other))
    return ids


def _value_ids(values: Array) -> Array:
    # Arrow cannot hash a nested value, so the ids of its parts stand for it.
    if isinstance(values, pa.StructArray):
        return row_ids([values.is_null(), *values.flatten()])
    if isinstance(values, pa.ListArray):
        return row_ids([values.is_null(), _item_ids_as_bytes(values.offsets, values.values)])
    return values.dictionary_encode(null_encoding="encode").indices.cast(ID)


def _item_ids_as_bytes(offsets: Array, items: Array) -> Array:
    byte_offsets = pc.multiply(offsets.cast(pa.int64()), ID.byte_width)
    buffers = [None, byte_offsets.buffers()[1], _value_ids(items).buffers()[1]]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
