"""Scalars in Spark's SQL.

A registered UDF has one result type, and sees every argument as a column. So each name is registered as Spark's own
functions are, with a builder. Spark calls that while it analyzes a query, and it makes a UDF for that one call.
"""

from typing import Any, ClassVar, cast

import pyarrow as pa
from pyspark import TaskContext
from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import _parse_datatype_json_string

from vgi_worker._client.catalog import Call
from vgi_worker._client.records import Array, encode_record
from vgi_worker._client.streams import compute
from vgi_worker._command import WorkerError
from vgi_worker.spark._planner import Bundle, Planner, argument_schema, arrow_type, not_constant
from vgi_worker.spark._types import numbered_batch, result_types, to_spark

JavaObject = Any


def register_scalars(planner: Planner) -> None:
    ensure_callback_server_started(planner.spark.sparkContext._gateway)  # type: ignore[no-untyped-call]
    registry = planner.spark._jsparkSession.sessionState().functionRegistry()
    for name in {overload.name for overload in planner.catalog.overloads if overload.kind == "SCALAR"}:
        registry.createOrReplaceTempFunction(name, Builder(planner, name), "python_udf")


class Builder:
    """To the JVM, a function from the expressions of the arguments to that of the call."""

    class Java:
        implements: ClassVar = ["scala.Function1"]

    def __init__(self, planner: Planner, name: str) -> None:
        self._planner = planner
        self._name = name
        self._jvm = cast(JavaObject, planner.spark._jvm)
        self._sql = self._jvm.org.apache.spark.sql
        # Equal calls must be one UDF, or `GROUP BY f(x)` would not cover `SELECT f(x)`. Their result
        # type is part of the key, since it may have changed since an earlier query.
        self._udfs: dict[bytes, JavaObject] = {}

    def apply(self, expressions: JavaObject) -> JavaObject:
        arguments = [expressions.apply(position) for position in range(expressions.size())]
        if any(argument.nodeName() == "NamedArgumentExpression" for argument in arguments):
            raise WorkerError(f"{self._name} takes its arguments by position")
        types = [arrow_type(_parse_datatype_json_string(argument.dataType().json())) for argument in arguments]
        overload = self._planner.catalog.resolve("SCALAR", self._name, types)

        constants, columns = [], []
        for position, argument in enumerate(arguments):
            if not overload.has_constant_at(position):
                columns.append(argument)
                continue
            parameter = overload.parameter_at(position)
            if not argument.foldable():
                raise not_constant(overload, parameter)
            expression = Column(self._sql.classic.ExpressionUtils.column(argument))
            constants.append(self._planner.constant(overload, parameter, expression))

        call = self._planner.catalog.bind(overload, constants, {}, argument_schema(overload, types))
        key = encode_record(call.bound)
        if key not in self._udfs:
            self._udfs[key] = _udf(self._planner.bundle, call, len(columns))._unwrapped._judf
        # Without a column, a UDF could not tell how many rows it has.
        padding = self._sql.catalyst.expressions.Literal(True, self._sql.types.DataTypes.BooleanType)
        return self._udfs[key].builder(self._jvm.PythonUtils.toSeq(columns or [padding]))


def _udf(bundle: Bundle, call: Call, column_count: int) -> Any:
    def evaluate(*columns: Array) -> Array:
        with bundle.worker() as worker:
            arguments = numbered_batch(columns).select(list(range(column_count)))
            parts = compute(worker, call, arguments, scope=_task_id())
            return pa.concat_arrays([to_spark(call, results) for results in parts])

    evaluate.__name__ = call.overload.name
    udf = F.arrow_udf(evaluate, result_types(call)[0])  # type: ignore[attr-defined]
    return udf.asNondeterministic() if call.overload.is_volatile else udf


def _task_id() -> int:
    return cast(TaskContext, TaskContext.get()).taskAttemptId()
