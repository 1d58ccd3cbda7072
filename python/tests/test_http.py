"""What a server must keep from its callers. The requests are those of our own client."""

from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pyarrow as pa
import pytest

from vgi_worker._client.catalog import Catalog
from vgi_worker._client.records import decode_record, encode_batch, encode_record, one_row
from vgi_worker._client.worker import PROTOCOL


@pytest.fixture(scope="module")
def post(url):
    def send(method, **fields):
        metadata = {**PROTOCOL, b"vgi_rpc.method": method.encode()}
        body = encode_batch(one_row({"request": encode_record(fields)}), metadata)
        route = "init/init" if method == "init" else method
        request = Request(f"{url}/vgi.v2/{route}", body, {"Content-Type": "application/vnd.apache.arrow.stream"})
        try:
            return build_opener(ProxyHandler({})).open(request).read()
        except HTTPError as refusal:
            return refusal.read()

    return send


def result_of(reply):
    return decode_record(decode_record(reply)["result"])


def test_a_split_token_is_signed(post, functions):
    catalog = Catalog(functions, {}, {})
    call = catalog.bind(catalog.resolve("TABLE", "two_at_once", []), [], {}, None)
    signed = decode_record(result_of(post("table_function_plan", **call.bound))["splits"][3])["token"]
    unsigned = catalog.plan_splits(call)[0][3]

    def read(token):
        return post("init", **call.bound, split_tokens=pa.array([[token]], pa.list_(pa.large_binary())))

    assert decode_record(read(signed))["max_workers"] == 1
    assert b"The split token was altered" in read(unsigned)


def test_states_are_not_handed_out(post, functions):
    catalog = Catalog(functions, {}, {})
    overload = catalog.resolve("AGGREGATE", "state_count", [pa.int64()])
    call = catalog.bind(overload, [], {}, pa.schema({"value": pa.int64()}))
    execution_id = result_of(post("aggregate_bind", **call.request))["execution_id"]
    ids = encode_record({"group_id": 0})
    reply = post("aggregate_states_take", execution_id=execution_id, group_ids_batch=ids)
    assert b"does not implement aggregate_states_take" in reply
