"""Runs planned calls of every shape but aggregates."""

from base64 import b64decode
from collections.abc import Iterable, Iterator

import pyarrow as pa

from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array, encode_batch, enum
from vgi_worker._client.worker import Worker

BATCH_ROWS = 2048
"""The most that DuckDB sends at once, and so the most that a function's author expects."""

Batches = Iterable[pa.RecordBatch]


def sliced(batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, batch.num_rows, BATCH_ROWS):
            yield batch.slice(start, min(BATCH_ROWS, batch.num_rows - start))


def compute(worker: Worker, call: Call, batch: pa.RecordBatch, *, scope: object = None) -> Iterator[Array]:
    """A scalar's results. Its stream, with whatever that remembers, stays open for the next batch of the same scope."""
    stream = worker.keep_open((scope, call.bound, batch.schema), call.bound)
    for rows in sliced([batch]):
        yield stream.exchange(rows).batch.column(0)


def scan(worker: Worker, call: Call, token: bytes) -> Iterator[pa.RecordBatch]:
    return worker.open(**call.bound, split_tokens=pa.array([[token]], pa.list_(pa.large_binary()))).read_all()


def process(worker: Worker, call: Call, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Runs a table-in-out."""
    stream = worker.open(**call.bound, phase=enum("INPUT"))
    for rows in sliced(batches):
        yield stream.exchange(rows).batch
    stream.close()
    if call.overload.has_finalize:
        yield from worker.open(**call.bound, phase=enum("FINALIZE"), execution_id=stream.execution_id).read_all()


def transform_rows(
    worker: Worker, call: Call, batches: Batches, first_argument: int
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Runs a row transform on the last columns. It gives each answer beside the other columns of its input rows."""
    stream = worker.open(**call.bound, phase=enum("INPUT"))
    for rows in sliced(batches):
        output, metadata = stream.exchange(rows.select(list(range(first_argument, rows.num_columns))))
        indexes = pa.py_buffer(b64decode(metadata[b"vgi_rpc.parent_row#b64"]))
        parents = pa.Array.from_buffers(pa.int32(), output.num_rows, [None, indexes])
        yield rows.select(list(range(first_argument))).take(parents), output
    stream.close()


def buffer(worker: Worker, call: Call, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Runs a buffering function, with one sink."""
    sink = worker.open(**call.bound, phase=enum("TABLE_BUFFERING"))
    sink.close()
    execution = {"function_name": call.overload.name, "execution_id": sink.execution_id}
    state_ids = {
        worker.call("table_buffering_process", **execution, input_batch=encode_batch(rows), batch_index=index)[
            "state_id"
        ]
        for index, rows in enumerate(sliced(batches))
    }
    combined = worker.call(
        "table_buffering_combine", **execution, state_ids=pa.array([list(state_ids)], pa.list_(pa.binary()))
    )
    for finalize_id in combined["finalize_state_ids"]:
        source = {"execution_id": sink.execution_id, "finalize_state_id": finalize_id}
        yield from worker.open(**call.bound, **source, phase=enum("TABLE_BUFFERING_FINALIZE")).read_all()
    worker.call("table_buffering_destructor", **execution)
