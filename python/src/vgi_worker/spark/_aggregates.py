"""Aggregates.

In two phases, each task first folds its own rows, and only the states are shuffled. Otherwise the rows are shuffled. In
both cases it is Spark that decides which keys are equal: a window brings each group together and numbers its rows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType

from vgi_worker._client.aggregation import Aggregation
from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array
from vgi_worker._client.streams import Batches, sliced
from vgi_worker._command import WorkerError
from vgi_worker.spark._keys import row_ids
from vgi_worker.spark._planner import Bundle, Planner, as_column, as_one_task
from vgi_worker.spark._types import numbered_batch, numbered_schema, result_types, to_spark

CHUNK_BYTES = 64 << 20
"""How much input the first phase holds at once. It gives a state for each group of each such chunk."""

Add = Callable[[Aggregation, Array, pa.RecordBatch], None]


def aggregate(
    planner: Planner,
    source: DataFrame,
    by: Sequence[Column | str],
    order_by: Sequence[Column | str],
    results: Mapping[str, tuple[str, Sequence[object]]],
) -> DataFrame:
    calls, arguments = [], []
    for name, given in results.values():
        call, columns = planner.plan("AGGREGATE", name, source, given, {})
        calls.append(call)
        arguments.append(columns)
    # Without `by`, all the rows have one key.
    key_columns = [as_column(key) for key in by] or [F.lit(None).cast("int")]
    keys = source.select(*key_columns)
    key_types = [field.dataType for field in keys.schema]
    key_names = [f"_vgi_key_{position}" for position in range(len(key_types))]
    rows = source.select("*", *(key.alias(name) for key, name in zip(key_columns, key_names, strict=True)))
    values = [column.alias(f"_vgi_value_{at}") for at, column in enumerate(one for own in arguments for one in own)]
    fold = Fold(planner.bundle, calls, len(key_types), [len(own) for own in arguments], Aggregation.update)

    if not order_by and all(call.overload.has_combine for call in calls):
        states = numbered_schema([*key_types, *(BinaryType() for _ in calls)])
        rows = rows.select(*key_names, *values).mapInArrow(fold.to_states, states)
        key_names, values = states.names[: fold.key_count], [F.col(name) for name in states.names[fold.key_count :]]
        fold = Fold(planner.bundle, calls, fold.key_count, [1] * len(calls), Aggregation.merge)

    row_number = F.row_number().over(Window.partitionBy(*key_names).orderBy(*order_by or [F.lit(0)]))
    grouped = rows.select(*key_names, *values, row_number.alias("_vgi_row_number"))
    schema = numbered_schema([*key_types, *(result_types(call)[0] for call in calls)])
    if by:
        return grouped.mapInArrow(fold.to_results, schema).toDF(*keys.columns, *results)
    return as_one_task(grouped).mapInArrow(fold.to_one_result, schema).drop(schema.names[0]).toDF(*results)


@dataclass(frozen=True)
class Fold:
    """The work of a task. Its batches have the keys first, and then the columns of each call."""

    bundle: Bundle
    calls: Sequence[Call]
    key_count: int
    column_counts: Sequence[int]
    add: Add

    def to_states(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Takes rows in any order. Keys that only Spark finds equal, such as 0.0 and -0.0, may get a state each."""
        with self._started() as aggregations:
            done = 0
            for chunk in _chunks(batches):
                ids = row_ids(self._keys(chunk).columns)
                self._add(aggregations, pc.add(ids, done), chunk)
                first_rows = pc.index_in(pc.unique(ids), ids)
                for keys in sliced([self._keys(chunk).take(first_rows)]):
                    groups = range(done, done := done + keys.num_rows)
                    yield numbered_batch([*keys.columns, *(one.take_states(groups) for one in aggregations)])

    def to_results(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Takes the rows of one group after another. The last column numbers each group's rows from 1."""
        with self._started() as aggregations:
            done, last_number = 0, 0
            # The keys of the group that may go on in the next batch.
            unfinished: list[pa.RecordBatch] = []
            for batch in sliced(batches):
                is_first = _group_starts(batch.columns[-1], last_number)
                last_number = batch.columns[-1][-1].as_py()
                ids = pc.cumulative_sum(is_first.cast(pa.int64()), pa.scalar(done + len(unfinished) - 1))
                self._add(aggregations, ids, batch)
                keys = _joined([*unfinished, self._keys(batch).filter(is_first)])
                finished, unfinished = keys[:-1], [keys[-1:]]
                if finished.num_rows > 0:
                    yield self._results(aggregations, finished, done)
                    done += finished.num_rows
            for keys in unfinished:
                yield self._results(aggregations, keys, done)

    def to_one_result(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """As in SQL, an aggregate of the whole input has a row even if that is empty."""
        results = list(self.to_results(batches))
        if not results:
            with self._started() as aggregations:
                results = [self._results(aggregations, numbered_batch([pa.nulls(1, pa.int32())]), 0)]
        yield from results

    @contextmanager
    def _started(self) -> Iterator[list[Aggregation]]:
        with self.bundle.worker() as worker:
            aggregations = [Aggregation(worker, call) for call in self.calls]
            yield aggregations
            for aggregation in aggregations:
                aggregation.close()

    def _keys(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.select(list(range(self.key_count)))

    def _add(self, aggregations: Sequence[Aggregation], ids: Array, batch: pa.RecordBatch) -> None:
        start = self.key_count
        for aggregation, count in zip(aggregations, self.column_counts, strict=True):
            self.add(aggregation, ids, batch.select(list(range(start, start + count))))
            start += count

    def _results(self, aggregations: Sequence[Aggregation], keys: pa.RecordBatch, first_id: int) -> pa.RecordBatch:
        groups = range(first_id, first_id + keys.num_rows)
        results = [to_spark(call, one.finalize(groups)) for call, one in zip(self.calls, aggregations, strict=True)]
        return numbered_batch([*keys.columns, *results])


def _chunks(batches: Batches) -> Iterator[pa.RecordBatch]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= CHUNK_BYTES:
            yield _joined(held)
            held, size = [], 0
    if held:
        yield _joined(held)


def _joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches(batches)  # type: ignore[attr-defined,no-any-return]


def _group_starts(numbers: Array, last_number: int) -> Array:
    """Whether each row is its group's first. Spark does not promise to keep a window's order, so this checks it."""
    expected = pc.add(pa.concat_arrays([pa.array([last_number], numbers.type), numbers[:-1]]), 1)
    is_first = pc.equal(numbers, pa.scalar(1))
    if not pc.all(pc.or_(is_first, pc.equal(numbers, expected))).as_py():
        raise WorkerError("Spark did not keep the rows of a group together and in order")
    return is_first
