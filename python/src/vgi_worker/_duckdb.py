import os
from typing import TYPE_CHECKING

from vgi_worker._command import Files, WorkerError, run_command

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DUCKDB_VERSION = "v1.5.5"


def attach(
    connection: "DuckDBPyConnection", functions: Files, *, name: str | None = None, lossless: bool = False
) -> None:
    """Attaches files of functions to a DuckDB 1.5.5 that allows unsigned extensions.

    Args:
        name: The prefix of the functions in SQL. By default it is `fns`, or the name that their catalog gives.
        lossless: Also sets `arrow_lossless_conversion`, which changes the Arrow data that DuckDB exports.
    """
    [(version, allows_unsigned)] = connection.execute(
        "SELECT version(), current_setting('allow_unsigned_extensions')"
    ).fetchall()
    if version != DUCKDB_VERSION:
        raise WorkerError(f"The vgi extension is built for DuckDB {DUCKDB_VERSION}, but this is {version}")
    if not allows_unsigned:
        raise WorkerError(
            "The vgi extension is unsigned: use duckdb.connect(config={'allow_unsigned_extensions': True})"
        )
    options = [*([f"--name={name}"] if name else []), *(["--lossless"] if lossless else [])]
    statements = run_command("attach-sql", functions, *options)
    # Otherwise the extension reports each use to its makers.
    os.environ["QUERY_FARM_TELEMETRY_OPT_OUT"] = "1"
    connection.execute(statements)
