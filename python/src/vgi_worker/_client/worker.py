"""A worker process, and the requests and streams on its pipes."""

import atexit
import logging
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, BufferedWriter
from typing import Any, NamedTuple, cast

import pyarrow as pa

from vgi_worker._client.records import Fields, decode_record, encode_batch, encode_record, one_row
from vgi_worker._command import WorkerError, executable

PROTOCOL = {b"vgi_rpc.request_version": b"1", b"vgi_rpc.protocol": b"vgi.v2", b"vgi_rpc.protocol_version": b"2.2.0"}
TICK = pa.RecordBatch.from_pydict({})
LOG_LEVELS = {b"DEBUG": logging.DEBUG, b"INFO": logging.INFO, b"WARN": logging.WARNING, b"ERROR": logging.ERROR}
MAX_IDLE_WORKERS = 4

logger = logging.getLogger("vgi_worker")


class Answer(NamedTuple):
    batch: pa.RecordBatch
    metadata: dict[bytes, bytes]


class Pipes:
    """A process as a file that never ends. pyarrow would take the end of a pipe for the end of a stream."""

    closed = False

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._input = cast(BufferedWriter, self.process.stdin)
        self._output = cast(BufferedReader, self.process.stdout)

    def read(self, size: int) -> bytes:
        data = self._output.read(size)
        if len(data) < size:
            raise WorkerError(f"the worker ended with status {self.stop()} before it had answered")
        return data

    def write(self, data: bytes) -> None:
        # The read that follows finds the worker's last words, or else that it is gone.
        with suppress(BrokenPipeError):
            self._input.write(data)

    def flush(self) -> None:
        with suppress(BrokenPipeError):
            self._input.flush()

    def stop(self) -> int:
        """Gives the exit status. The launcher kills a worker that overlooks the signal."""
        with suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self.process.terminate()
        return self.process.wait()

    def answers(self) -> Iterator[Answer]:
        """The batches of the next stream. It reads nothing until the first is asked for."""
        reader = pa.ipc.open_stream(cast(pa.NativeFile, self))
        for batch, pairs in reader.iter_batches_with_custom_metadata():
            metadata = dict(pairs or {})
            level, message = metadata.get(b"vgi_rpc.log_level"), metadata.get(b"vgi_rpc.log_message", b"").decode()
            if level is None:
                yield Answer(batch, metadata)
            elif level in LOG_LEVELS:
                logger.log(LOG_LEVELS[level], "%s", message)
            else:
                raise WorkerError(message)


class Stream:
    """What follows an `init`: each side sends one batch in turn."""

    def __init__(self, pipes: Pipes, execution_id: bytes) -> None:
        self.execution_id = execution_id
        self._pipes = pipes
        self._answers = pipes.answers()
        self._writer: pa.RecordBatchStreamWriter | None = None

    def exchange(self, batch: pa.RecordBatch) -> Answer:
        answer = self._send(batch)
        if answer is None:
            raise WorkerError("the worker ended its output before its input")
        return answer

    def read_all(self) -> Iterator[pa.RecordBatch]:
        """Every batch of a stream that takes no input. It is then closed."""
        while answer := self._send(TICK):
            yield answer.batch
        self.close()

    def close(self) -> None:
        self._writer_of(TICK.schema).close()
        self._pipes.flush()
        # The function's clean-up may still fail.
        for _ in self._answers:
            pass

    def _send(self, batch: pa.RecordBatch) -> Answer | None:
        self._writer_of(batch.schema).write_batch(batch)
        self._pipes.flush()
        return next(self._answers, None)

    def _writer_of(self, schema: pa.Schema) -> pa.RecordBatchStreamWriter:
        if self._writer is None:
            self._writer = pa.ipc.new_stream(cast(pa.NativeFile, self._pipes), schema)
        return self._writer


class Worker:
    """It serves one call at a time, and is of no further use after an error."""

    def __init__(self, functions: str) -> None:
        self.functions = functions
        self.pipes = Pipes([executable(), "--functions", functions])
        self._kept: tuple[object, Stream] | None = None

    def call(self, method: str, **fields: object) -> dict[str, Any]:
        """For a method whose fields travel as one record, as most do."""
        return self.call_flat(method, request=encode_record(fields))

    def call_flat(self, method: str, **fields: object) -> dict[str, Any]:
        return decode_record(self._request(method, fields)["result"])

    def open(self, **fields: object) -> Stream:
        return Stream(self.pipes, self._request("init", {"request": encode_record(fields)})["execution_id"])

    def keep_open(self, key: object, fields: Fields) -> Stream:
        """A stream that lasts until the next request, and is given again for the same key."""
        if self._kept is None or self._kept[0] != key:
            self._kept = (key, self.open(**fields))
        return self._kept[1]

    def _request(self, method: str, fields: Fields) -> dict[str, Any]:
        if self._kept:
            self._kept[1].close()
            self._kept = None
        self.pipes.write(encode_batch(one_row(fields), {**PROTOCOL, b"vgi_rpc.method": method.encode()}))
        self.pipes.flush()
        [reply] = self.pipes.answers()
        return reply.batch.to_pylist()[0]


_idle: list[Worker] = []
_idle_lock = threading.Lock()


@contextmanager
def borrowed_worker(functions: str) -> Iterator[Worker]:
    """An idle worker for this file, or a new one. Idle workers end with this process."""
    worker = _take_idle(functions) or Worker(functions)
    try:
        yield worker
    except BaseException:
        worker.pipes.stop()
        raise
    with _idle_lock:
        _idle.append(worker)
        if len(_idle) > MAX_IDLE_WORKERS:
            _idle.pop(0).pipes.stop()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().pipes.stop()


def _take_idle(functions: str) -> Worker | None:
    with _idle_lock:
        for worker in [one for one in _idle if one.functions == functions]:
            _idle.remove(worker)
            if worker.pipes.process.poll() is None:
                return worker
            worker.pipes.stop()
    return None
