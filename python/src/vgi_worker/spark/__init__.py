"""Calls vgi-worker's TypeScript functions from Spark."""

import atexit
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from uuid import uuid4

from pyspark.sql import Column, DataFrame, SparkSession

from vgi_worker._client.catalog import Catalog, Secrets
from vgi_worker._command import Files, run_command
from vgi_worker.spark import _aggregates, _relations
from vgi_worker.spark._planner import Planner
from vgi_worker.spark._scalars import register_scalars

__all__ = ["Functions", "register"]

Columns = Column | str | Sequence[Column | str]


class Functions:
    """The functions that SQL cannot call. `register` gives one.

    An argument is a Python value or a `Column`. A string is text where the function takes a constant, and otherwise it
    names a column.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def table(self, name: str, /, *arguments: object, **named: object) -> DataFrame:
        """The rows of a table function, with a task for each of its splits."""
        return _relations.table(self._planner, name, arguments, named)

    def transform(self, rows: DataFrame, name: str, /, *arguments: object, **named: object) -> DataFrame:
        """Passes the rows through a table-in-out or a buffering function, or joins each to those of a row transform."""
        return _relations.transform(self._planner, rows, name, arguments, named)

    def aggregate(
        self, rows: DataFrame, /, by: Columns = (), order_by: Columns = (), **results: tuple[object, ...]
    ) -> DataFrame:
        """A row for each group. Each result is given as `column=(function, *arguments)`."""
        if not results or not all(isinstance(call, tuple) and call for call in results.values()):
            raise TypeError("aggregate() needs results such as price=('weighted_avg', 'price', 'qty')")
        calls = {column: (str(call[0]), call[1:]) for column, call in results.items()}
        return _aggregates.aggregate(self._planner, rows, _listed(by), _listed(order_by), calls)


def register(
    spark: SparkSession,
    functions: Files,
    *,
    settings: Mapping[str, object] | None = None,
    secrets: Secrets | None = None,
) -> Functions:
    """Sends files of functions to the executors as one bundle, and makes their scalars callable from SQL.

    Args:
        settings: Values for the functions' settings and attach options.
        secrets: By name, what `CREATE SECRET` would be given, such as `{"crm": {"type": "api", "token": "…"}}`.
    """
    # Executors that start later fetch the bundle too, so it must last as long as the driver.
    directory = tempfile.mkdtemp(prefix="vgi-worker-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    bundle = str(Path(directory, f"functions-{uuid4().hex}.mjs"))
    run_command("bundle", functions, f"--output={bundle}")
    planner = Planner(spark, Catalog(bundle, settings or {}, secrets or {}))
    spark.sparkContext.addFile(bundle)
    register_scalars(planner)
    return Functions(planner)


def _listed(columns: Columns) -> Sequence[Column | str]:
    return [columns] if isinstance(columns, Column | str) else columns
