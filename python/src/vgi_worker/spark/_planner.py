"""On the driver: turns the arguments of a call in Spark into a planned call."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.conversion import LocalDataToArrowConversion
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType

from vgi_worker._client.catalog import Call, Catalog, Kind, Overload
from vgi_worker._client.records import Array, cell
from vgi_worker._client.worker import Worker, borrowed_worker
from vgi_worker._command import WorkerError
from vgi_worker.spark._types import numbered_schema


@dataclass(frozen=True)
class Bundle:
    """The file of functions that Spark has sent to every executor."""

    name: str

    def worker(self) -> AbstractContextManager[Worker]:
        return borrowed_worker(SparkFiles.get(self.name))


class Planner:
    def __init__(self, spark: SparkSession, catalog: Catalog) -> None:
        self.spark = spark
        self.catalog = catalog
        self.bundle = Bundle(Path(catalog.functions).name)

    def plan(
        self, kind: Kind, name: str, source: DataFrame | None, arguments: Sequence[object], named: Mapping[str, object]
    ) -> tuple[Call, list[Column]]:
        """Binds a call on the rows of `source`, and gives those of its arguments that are columns."""
        given = [
            argument if self.catalog.always_has_constant_at(kind, name, position) else as_column(argument)
            for position, argument in enumerate(arguments)
        ]
        types = [self._type_of(argument, source) for argument in given]
        overload = self.catalog.resolve(kind, name, types)
        if kind == "TABLE" and (overload.takes_table or overload.is_row_transform) != (source is not None):
            raise WorkerError(f"{name} must be called with {'table' if source is not None else 'transform'}()")
        constants = [
            self.constant(overload, overload.parameter_at(position), argument)
            for position, argument in enumerate(given)
            if overload.has_constant_at(position)
        ]
        by_name = {parameter: self.constant(overload, parameter, value) for parameter, value in named.items()}
        columns = [as_column(one) for position, one in enumerate(given) if not overload.has_constant_at(position)]
        if source is None:
            schema = None
        elif overload.takes_table:
            schema = pa.schema([(field.name, arrow_type(field.dataType)) for field in source.schema])
        else:
            schema = argument_schema(overload, types)
        return self.catalog.bind(overload, constants, by_name, schema), columns

    def constant(self, overload: Overload, parameter: str, argument: object) -> Array:
        """The value of an argument that is a Python value, or an expression with no columns in it."""
        if not isinstance(argument, Column):
            return cell(argument)
        try:
            # Spark evaluates this on the driver, with no job.
            row = self._no_columns().select(argument.alias("_0"))
        except AnalysisException:
            raise not_constant(overload, parameter) from None
        try:
            table = LocalDataToArrowConversion.convert(row.collect(), numbered_schema([row.schema[0].dataType]), False)
        except (OverflowError, ValueError):
            # Python's dates hold fewer years than Spark's. This way loses none, but it takes a job.
            table = row.toArrow()
        return table.column(0).combine_chunks()

    def _type_of(self, argument: object, source: DataFrame | None) -> pa.DataType:
        if not isinstance(argument, Column):
            return cast(pa.DataType, cell(argument).type)
        return arrow_type((self._no_columns() if source is None else source).select(argument).schema[0].dataType)

    def _no_columns(self) -> DataFrame:
        return self.spark.sql("VALUES (0)").select()


def arrow_type(spark_type: DataType) -> pa.DataType:
    return to_arrow_type(spark_type, timezone="UTC")


def argument_schema(overload: Overload, types: Sequence[pa.DataType]) -> pa.Schema:
    """The columns among positional arguments of these types, named after their parameters."""
    return pa.schema(
        [(overload.parameter_at(at), one) for at, one in enumerate(types) if not overload.has_constant_at(at)]
    )


def not_constant(overload: Overload, parameter: str) -> WorkerError:
    return WorkerError(f"{overload.name}: {parameter} must be a constant value")


def as_one_task(rows: DataFrame) -> DataFrame:
    """All the rows in order, in a task that runs even if there are none. Spark drops a plan that it knows is empty."""
    none = rows.sparkSession.range(0, 1, numPartitions=1).where("id < 0")
    return rows.union(none.select([F.lit(None).cast(field.dataType) for field in rows.schema])).coalesce(1)


def as_column(argument: object) -> Column:
    """As in Spark's own functions, a string names a column."""
    return F.col(argument) if isinstance(argument, str) else F.lit(argument)
