"""Runs a planned call of an aggregate."""

import pyarrow as pa

from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array, decode_batch, encode_batch
from vgi_worker._client.streams import sliced
from vgi_worker._client.worker import Worker


class Aggregation:
    """One execution. Its caller numbers the groups from 0, and reads each of them once."""

    def __init__(self, worker: Worker, call: Call) -> None:
        self._worker = worker
        self._execution_id = worker.call("aggregate_bind", **call.request)["execution_id"]

    def update(self, group_ids: Array, arguments: pa.RecordBatch) -> None:
        self._write("aggregate_update", group_ids, arguments)

    def merge(self, group_ids: Array, states: pa.RecordBatch) -> None:
        """Combines into the groups what `take_states` gave, in any process."""
        self._write("aggregate_states_merge", group_ids, states)

    def take_states(self, groups: range) -> Array:
        return self._read("aggregate_states_take", groups)

    def finalize(self, groups: range) -> Array:
        return self._read("aggregate_finalize", groups)

    def close(self) -> None:
        self._worker.call("aggregate_destructor", execution_id=self._execution_id)

    def _write(self, method: str, group_ids: Array, columns: pa.RecordBatch) -> None:
        for rows in sliced([columns.append_column("__vgi_group_id", group_ids)]):
            self._worker.call(method, execution_id=self._execution_id, input_batch=encode_batch(rows))

    def _read(self, method: str, groups: range) -> Array:
        ids = encode_batch(pa.RecordBatch.from_pydict({"group_id": pa.array(groups, pa.int64())}))
        reply = self._worker.call(method, execution_id=self._execution_id, group_ids_batch=ids)
        return decode_batch(reply["result_batch"]).column(0)
