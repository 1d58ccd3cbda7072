"""Calls vgi-worker's TypeScript functions from DuckDB for Python. `vgi_worker.spark` does so from Spark."""

from vgi_worker._command import WorkerError
from vgi_worker._duckdb import attach

__all__ = ["WorkerError", "attach"]
