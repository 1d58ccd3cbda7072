"""The worker under vgi-python's client. The pinned release speaks protocol 2.2, and an older one runs these too."""

import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pytest
from vgi.arguments import Arguments
from vgi.catalog import SchemaObjectType
from vgi.client import Client, ClientError

MAIN = ["main"]
PROTOCOL = {"0.42.1": b"2.1.0", "0.47.0": b"2.2.0"}[version("vgi-python")]


@pytest.fixture(scope="module")
def command(functions):
    return shlex.join(["vgi-worker", "--functions", functions])


@pytest.fixture(scope="module")
def attachment(command):
    attached = Client(command, pool=None).catalog_attach(
        name="fns", data_version_spec=None, implementation_version=None
    )
    return attached.attach_opaque_data


@pytest.fixture
def client(command, attachment):
    with Client(command, attach_opaque_data=attachment, pool=None) as started:
        yield started


def arguments(*positional, **named):
    return Arguments(tuple(map(pa.scalar, positional)), {name: pa.scalar(value) for name, value in named.items()})


def batches(size, **columns):
    return iter(pa.table(columns).to_batches(size))


def column(results, name):
    return [value for batch in results for value in batch[name].to_pylist()]


def call(method, name, **options):
    return method(function_name=name, schema_path=MAIN, **options)


def test_the_client_speaks_the_version_that_these_tests_are_for(command, tmp_path):
    with Client(f"{command} --record {shlex.quote(str(tmp_path))}", pool=None) as client:
        assert column(call(client.scalar_function, "shout", input=batches(1, x=["a"])), "result") == ["A!"]
    recorded = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert set(re.findall(rb"2\.\d\.0", recorded)) == {PROTOCOL}


def test_protocol_2_1():
    here = Path(__file__)
    subprocess.run(
        [sys.executable, "-m", "pytest", here, here.with_name("test_polars.py"), "-k", "not test_protocol_2_1"],
        env={**os.environ, "PYTHONPATH": str(Path(sys.prefix).with_name("protocol-2.1").resolve(strict=True))},
        check=True,
    )


def test_the_listing_is_plain(client, attachment):
    def listed(kind):
        return client.schema_contents(attach_opaque_data=attachment, path=MAIN, type=SchemaObjectType[kind])

    def constants(function):
        fields = pa.ipc.read_schema(pa.py_buffer(function.arguments))
        return [field.name for field in fields if b"vgi_const" in (field.metadata or {})]

    assert [schema.path for schema in client.schemas(attach_opaque_data=attachment)] == [MAIN]
    assert list(listed("SCALAR_MACRO")) == list(listed("TABLE_MACRO")) == []
    functions = [*listed("SCALAR_FUNCTION"), *listed("AGGREGATE_FUNCTION"), *listed("TABLE_FUNCTION")]
    assert [function.name for function in functions if function.name.startswith("_")] == []
    assert [constants(function) for function in functions if function.name == "times"] == [["factor"], []]
    assert [constants(function) for function in functions if function.name == "largest"] == [["count"]]


def test_scalars(client):
    def scalar(name, values, *constants, **options):
        results = call(
            client.scalar_function, name, input=batches(2, x=values), arguments=arguments(*constants), **options
        )
        return column(results, "result")

    assert scalar("shout", ["a", None, "é"]) == ["A!", None, "É!"]
    assert scalar("times", [1, None, 3], 5) == [5, None, 15]
    assert scalar("twice", [1.5]) == [3.0]
    assert scalar("twice", ["ab"]) == ["abab"]
    assert scalar("joined", ["a"], "-") == ["a"]
    assert scalar("greet", ["Ann"], settings={"greeting": "Hi"}) == ["Hi, Ann."]
    assert scalar("signed", ["a"], secrets={"mine": {"type": "api", "token": "abc"}}) == ["a:abc"]


def test_a_client_that_never_attached_is_served_plainly(command):
    with Client(command, pool=None) as client:
        result = call(client.aggregate_function, "largest", input=batches(2, x=[1, 3, 2]), arguments=arguments(2))
    assert result["result"].to_pylist() == [[3, 2]]


@pytest.mark.parametrize(
    ("name", "columns", "constants", "message"),
    [
        ("fail_at", {"x": [7], "bad": [7]}, [], "bad row 7"),
        ("times", {"x": [1]}, [13], "13 is unlucky"),
        ("shout", {"x": [b"bytes"]}, [], "expected VARCHAR but got BLOB"),
        ("missing", {"x": [1]}, [], "no scalar function of that name"),
    ],
)
def test_every_failure_of_a_scalar_is_an_error(client, name, columns, constants, message):
    with pytest.raises(ClientError, match=message):
        list(call(client.scalar_function, name, input=batches(1, **columns), arguments=arguments(*constants)))


def test_scans(client):
    assert column(call(client.table_function, "fibonacci", arguments=arguments(5, first=2)), "value") == [2, 1, 3, 4, 7]
    projected = list(call(client.table_function, "paged", arguments=arguments(5), projection_ids=[1]))
    assert {tuple(batch.schema.names) for batch in projected} == {("n",)}
    assert sorted(column(projected, "n")) == list(range(50_000))


def read_splits(client, name, *positional):
    plan = call(client.table_function_plan, name, arguments=arguments(*positional))
    return [
        column(call(client.table_function, name, arguments=arguments(*positional), split_tokens=[split.token]), "n")
        for split in plan.splits
    ]


def test_a_plan_has_a_split_for_each_item(client):
    assert read_splits(client, "paged", 2) == [list(range(10_000)), list(range(10_000, 20_000))]
    assert read_splits(client, "paged", 0) == []


def test_a_split_can_be_read_again_by_another_process_but_not_for_another_call(client, command):
    token = call(client.table_function_plan, "paged", arguments=arguments(3)).splits[2].token
    with Client(command, pool=None) as other:
        for _ in range(2):
            rows = call(other.table_function, "paged", arguments=arguments(3), split_tokens=[token])
            assert column(rows, "n") == list(range(20_000, 30_000))
        with pytest.raises(ClientError, match="planned for another call"):
            list(call(other.table_function, "paged", arguments=arguments(1), split_tokens=[token]))


def test_splits_that_share_storage_stay_together(client):
    assert [sorted(rows) for rows in read_splits(client, "stored_offset", 1)] == [[100, 101, 102]]
    with pytest.raises(ClientError, match=r"share no ctx\.storage"):
        read_splits(client, "stored_offset", 0)


def test_aggregates(client):
    rows = range(20_000)
    data = {"key": [row % 5000 for row in rows], "value": [float(row) for row in rows], "weight": [1.0] * len(rows)}
    result = call(client.aggregate_function, "weighted_avg", input=batches(3000, **data), group_by=["key"])
    assert dict(zip(*result.to_pydict().values(), strict=True)) == {key: key + 7500 for key in range(5000)}
    ordered = call(client.aggregate_function, "join_text", input=batches(2, x=list("abc")), arguments=arguments("+"))
    assert ordered["result"].to_pylist() == ["a+b+c"]


def test_buffering(client):
    results = call(client.table_buffering_function, "reversed", input=batches(7, id=list(range(100))))
    assert column(results, "id") == list(range(99, -1, -1))


def test_a_function_without_finalize_can_be_finalized(client):
    counted = call(client.table_in_out_function, "with_word_count", input=batches(1, text=["a b", "c"]))
    assert column(counted, "words") == [2, 1]
    assert column(call(client.table_in_out_function, "tokens", input=batches(1, text=["a b", "c"])), "token") == list(
        "abc"
    )


def test_a_table_in_out_with_state_sees_every_row_in_order(client):
    totals = call(client.table_in_out_function, "running_total", input=batches(1, id=[1, 2, 3]))
    assert column(totals, "total") == [1, 3, 6, 6]


@pytest.mark.skipif(os.process_cpu_count() == 1, reason="the worker offers a stream for each core")
def test_a_parallel_table_in_out_has_a_primary_and_secondaries(client):
    results = list(call(client.table_in_out_function, "shared_total", input=batches(10, id=list(range(1000)))))
    assert column(results, "total") == [sum(range(1000))]
    assert 0 < column(results, "bySecondaries")[0] < sum(range(1000))


def test_state_that_only_finalize_reports_is_not_left_in_a_secondary(client):
    results = call(client.table_in_out_function, "partial_counts", input=batches(10, id=list(range(1000))))
    assert sum(column(results, "rows")) == 1000
