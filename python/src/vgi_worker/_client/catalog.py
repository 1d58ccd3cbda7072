"""Plans calls: finds the overload for some arguments, and binds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa

from vgi_worker._client.records import (
    Array,
    Fields,
    cell,
    decode_batch,
    decode_record,
    decode_schema,
    encode_record,
    encode_schema,
    enum,
)
from vgi_worker._client.worker import borrowed_worker
from vgi_worker._command import WorkerError

Kind = Literal["SCALAR", "AGGREGATE", "TABLE"]
Secrets = Mapping[str, Mapping[str, object]]

KINDS: tuple[Kind, ...] = ("SCALAR", "AGGREGATE", "TABLE")
MAIN_SCHEMA = ["main"]


class Overload:
    """One signature of a function, read from the worker's listing."""

    def __init__(self, info: bytes, *, has_combine: bool = False) -> None:
        listed = decode_record(info)
        self.name: str = listed["name"]
        self.is_buffering: bool = listed["function_type"] == "TABLE_BUFFERING"
        self.kind: Kind = "TABLE" if self.is_buffering else listed["function_type"]
        self.is_volatile: bool = listed["stability"] == "VOLATILE"
        self.is_row_transform: bool = listed["input_from_args"]
        self.has_finalize: bool = listed["has_finalize"]
        self.has_combine = has_combine
        self.needs_all_rows: bool = self.is_buffering or listed["max_workers"] == 1
        self.secret_types: set[str] = {secret["secret_type"] for secret in listed["required_secrets"]}

        parameters = {one.name: one.metadata or {} for one in decode_schema(listed["arguments"])}
        tables = [name for name, marks in parameters.items() if marks.get(b"vgi_type") == b"table"]
        self.takes_table = bool(tables)
        self.named = [name for name, marks in parameters.items() if b"vgi_arg" in marks]
        self._positional = {name: marks for name, marks in parameters.items() if name not in (*tables, *self.named)}
        self.fixed = [name for name, marks in self._positional.items() if b"vgi_varargs" not in marks]

    def has_parameter_at(self, position: int) -> bool:
        return position < len(self.fixed) or len(self.fixed) < len(self._positional)

    def parameter_at(self, position: int) -> str:
        """Varargs come last, and stand for every later position."""
        return list(self._positional)[min(position, len(self._positional) - 1)]

    def has_constant_at(self, position: int) -> bool:
        if self.kind == "TABLE":
            return not self.is_row_transform
        return b"vgi_const" in self._positional[self.parameter_at(position)]


@dataclass(frozen=True)
class Call:
    """All that any worker needs to run a planned call. It can be pickled."""

    overload: Overload
    request: Fields = field(repr=False)
    """The bind request, which holds the secrets."""
    reply: Mapping[str, Any]

    @property
    def output_schema(self) -> pa.Schema:
        return decode_schema(self.reply["output_schema"])

    @cached_property
    def bound(self) -> Fields:
        """The fields by which a later request repeats the bind."""
        return {
            "bind_call": encode_record(self.request),
            "bind_opaque_data": self.reply["opaque_data"],
            "output_schema": self.reply["output_schema"],
        }


class Catalog:
    """The functions of one file, attached with settings and secrets."""

    def __init__(self, functions: str, settings: Mapping[str, object], secrets: Secrets) -> None:
        self.functions = functions
        self._secrets = [_secret(name, fields) for name, fields in secrets.items()]
        given = {name.lower(): value for name, value in settings.items()}
        with borrowed_worker(functions) as worker:
            # Of several catalogs, the main one comes first.
            catalog = decode_record(worker.call_flat("catalog_catalogs")["items"][0])
            options = _declared_values(catalog["attach_option_specs"], given)
            attached = worker.call("catalog_attach", name=catalog["name"], options=encode_record(options))
            self._attachment: bytes = attached["attach_opaque_data"]
            self.overloads = [
                Overload(info)
                for kind in KINDS
                for info in worker.call_flat(
                    "catalog_schema_contents_functions",
                    attach_opaque_data=self._attachment,
                    path=MAIN_SCHEMA,
                    type=enum(f"{kind}_FUNCTION"),
                )["items"]
            ]
        self._settings = _declared_values(attached["settings"], given)
        if unknown := given.keys() - options.keys() - self._settings.keys():
            raise WorkerError(f"no function has a setting called {' or '.join(sorted(unknown))}")

    def always_has_constant_at(self, kind: Kind, name: str, position: int) -> bool:
        overloads = [one for one in self.overloads if one.kind == kind and one.name.lower() == name.lower()]
        return all(one.has_constant_at(position) for one in overloads if one.has_parameter_at(position))

    def resolve(self, kind: Kind, name: str, types: Sequence[pa.DataType]) -> Overload:
        """The overload for positional arguments of these types, whether they are constants or columns."""
        with borrowed_worker(self.functions) as worker:
            chosen = worker.call_flat(
                "catalog_function_resolve",
                function_name=name,
                function_kind=enum(kind),
                argument_types=encode_schema(_numbered(types)),
            )
        return Overload(chosen["overload"], has_combine=chosen["has_combine"])

    def bind(
        self,
        overload: Overload,
        constants: Sequence[Array],
        named: Mapping[str, Array],
        columns: pa.Schema | None,
    ) -> Call:
        if unknown := {name.lower() for name in named} - {name.lower() for name in overload.named}:
            raise WorkerError(f"{overload.name} has no named argument called {' or '.join(sorted(unknown))}")
        arguments = {f"positional_{position}": value for position, value in enumerate(constants)}
        arguments |= {f"named_{name}": value for name, value in named.items()}
        secrets = {str(one["name"]): one for one in self._secrets if one["type"] in overload.secret_types}
        request = {
            "function_name": overload.name,
            "function_type": enum(overload.kind),
            "schema_path": MAIN_SCHEMA,
            "arguments": encode_record({"args": _struct(arguments) if arguments else None}),
            # By these the worker finds the same overload again.
            "argument_names": pa.array([overload.fixed], pa.list_(pa.string())),
            "input_schema": None if columns is None else encode_schema(columns),
            "settings": encode_record(self._settings),
            "secrets": encode_record(secrets) if secrets else None,
            "attach_opaque_data": self._attachment,
        }
        with borrowed_worker(self.functions) as worker:
            reply = worker.call("aggregate_bind" if overload.kind == "AGGREGATE" else "bind", **request)
        return Call(overload, request, reply)

    def plan_splits(self, call: Call) -> tuple[list[bytes], int]:
        """A token for each split of a scan, and how many may be read at once."""
        with borrowed_worker(self.functions) as worker:
            plan = worker.call("table_function_plan", **call.bound)
        return [decode_record(split)["token"] for split in plan["splits"]], plan["max_workers"]


def _declared_values(declarations: Iterable[bytes], given: Mapping[str, object]) -> dict[str, object]:
    """By name in lower case, the value or the default of each declared setting."""
    values: dict[str, object] = {}
    for setting in map(decode_record, declarations):
        name, default = setting["name"].lower(), setting["default_value"]
        values[name] = given.get(name, default and decode_batch(default).column(0))
    return values


def _secret(name: str, fields: Mapping[str, object]) -> dict[str, object]:
    if "type" not in fields:
        raise WorkerError(f"the secret {name} needs a type")
    return {**fields, "name": name, "type": str(fields["type"]).lower()}


def _numbered(types: Sequence[pa.DataType]) -> pa.Schema:
    return pa.schema([(f"argument {position + 1}", one) for position, one in enumerate(types)])


def _struct(fields: Fields) -> Array:
    return pa.StructArray.from_arrays([cell(value) for value in fields.values()], list(fields))
