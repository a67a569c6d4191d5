"""Replies that are parsed as plain JSON, held against botocore's own reading of them."""

import json
from itertools import islice
from types import SimpleNamespace

import boto3
import pytest
from botocore.parsers import JSONParser

from bucketload.aws import Aws
from bucketload.client.results import results
from tests.support.proxy import Proxy, Reply

PLAIN = {"s": {"S": 'größe "B":'}, "n": {"N": "1.10"}, "m": {"M": {"l": {"L": [{"NULL": True}, {"BOOL": False}]}}}}


@pytest.fixture
def served(monkeypatch):
    # The client's pauses between its tries.
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    with Proxy() as proxy:
        session = boto3.Session("key", "secret", None, "eu-west-1")
        yield proxy, Aws(session, proxy.endpoint).dynamodb, session.client("dynamodb", endpoint_url=proxy.endpoint)


@pytest.mark.parametrize("item", [PLAIN, {"b": {"L": [{"B": "AP8="}]}}, {"b": {"BS": ["AP8="]}}])
def test_items_are_those_that_botocore_gives(served, item):
    proxy, ours, theirs = served
    proxy.rule = lambda call: Reply.of(200, {"Items": [item], "Count": 1})
    found, expected = (client.scan(TableName="table") | {"ResponseMetadata": None} for client in (ours, theirs))
    assert found == expected
    proxy.rule = lambda call: Reply.of(200, {"Attributes": item, "ConsumedCapacity": {"CapacityUnits": 1.0}})
    request = {"TableName": "table", "Key": {"id": {"S": "1"}}}
    found, expected = (client.update_item(**request) | {"ResponseMetadata": None} for client in (ours, theirs))
    assert found == expected


def test_a_throttle_is_retried_and_the_items_do_not_pass_through_botocores_parser(served, monkeypatch):
    proxy, ours, _ = served
    replies = [Reply.of(400, {"__type": "ThrottlingException"}), Reply.of(200, {"Items": [PLAIN]})]
    proxy.rule = lambda call: replies.pop(0)
    monkeypatch.delattr(JSONParser.__base__, "_handle_map")
    assert (ours.scan(TableName="table")["Items"], replies) == ([PLAIN], [])


def test_a_scan_gives_all_pages_in_order_and_reads_no_second_one_for_a_few_items(served):
    proxy, ours, _ = served
    starts = []

    def page(call):
        start = int(json.loads(call.body).get("ExclusiveStartKey", {"n": {"N": "0"}})["n"]["N"])
        starts.append(start)
        # The filter leaves nothing of the second page.
        items = [{"n": {"N": str(number)}} for number in range(start, start + 200) if start != 200]
        more = {"LastEvaluatedKey": {"n": {"N": str(start + 200)}}} if start < 400 else {}
        return Reply.of(200, {"Items": items} | more)

    proxy.rule = page
    job = SimpleNamespace(id="j", chunks=1, preview_of=None, table=None, ordering=None, totals=None)
    assert (len(list(islice(results(ours, "table", job), 10))), starts) == (10, [0])
    assert [item["n"] for item in results(ours, "table", job)] == [*range(200), *range(400, 600)]
