"""The functions that return rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame

from vgi_worker._client import streams
from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array
from vgi_worker._client.streams import Batches
from vgi_worker._client.worker import Worker
from vgi_worker.spark._planner import Bundle, Planner, as_one_task
from vgi_worker.spark._types import numbered_batch, numbered_schema, result_types, to_spark


def table(planner: Planner, name: str, arguments: Sequence[object], named: Mapping[str, object]) -> DataFrame:
    call, _ = planner.plan("TABLE", name, None, arguments, named)
    tokens, task_count = planner.catalog.plan_splits(call)

    def read_splits(worker: Worker, call: Call, batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for split in batch.to_pydict()["id"]:
                yield from streams.scan(worker, call, tokens[split])

    return _run(planner.bundle, call, planner.spark.range(0, len(tokens), numPartitions=task_count), read_splits)


def transform(
    planner: Planner, source: DataFrame, name: str, arguments: Sequence[object], named: Mapping[str, object]
) -> DataFrame:
    call, columns = planner.plan("TABLE", name, source, arguments, named)
    if call.overload.is_row_transform:
        return _join_rows(planner.bundle, call, source.select("*", *columns), len(source.columns))
    rows = _numbered(source)
    run = streams.buffer if call.overload.is_buffering else streams.process
    return _run(planner.bundle, call, as_one_task(rows) if call.overload.needs_all_rows else rows, run)


def _run(bundle: Bundle, call: Call, rows: DataFrame, run: Callable[[Worker, Call, Batches], Batches]) -> DataFrame:
    def task(batches: Batches) -> Iterator[pa.RecordBatch]:
        with bundle.worker() as worker:
            for output in run(worker, call, batches):
                yield numbered_batch(_columns(call, output))

    return rows.mapInArrow(task, numbered_schema(result_types(call))).toDF(*call.output_schema.names)


def _join_rows(bundle: Bundle, call: Call, rows: DataFrame, first_argument: int) -> DataFrame:
    """Puts each row of a row transform beside the row that it came from."""

    def task(batches: Batches) -> Iterator[pa.RecordBatch]:
        with bundle.worker() as worker:
            for parents, output in streams.transform_rows(worker, call, batches, first_argument):
                yield numbered_batch([*parents.columns, *_columns(call, output)])

    kept = rows.schema.fields[:first_argument]
    schema = numbered_schema([*(field.dataType for field in kept), *result_types(call)])
    return _numbered(rows).mapInArrow(task, schema).toDF(*(field.name for field in kept), *call.output_schema.names)


def _numbered(rows: DataFrame) -> DataFrame:
    return rows.toDF(*numbered_schema([field.dataType for field in rows.schema]).names)


def _columns(call: Call, output: pa.RecordBatch) -> list[Array]:
    return [to_spark(call, column) for column in output.columns]
