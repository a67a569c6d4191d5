"""Our own requests, held against those of a botocore client."""

import json
from datetime import UTC, datetime

import boto3
import pytest
from botocore.exceptions import ClientError

from bucketload.aws import Aws
from bucketload.table.wire import Wire
from tests.support.proxy import Proxy, Reply

REQUEST = {"TableName": "t", "Item": {"text": {"S": "größe"}, "bytes": {"B": b"\x00\xff"}}}


@pytest.fixture
def served():
    with Proxy() as proxy:
        yield proxy, Aws(boto3.Session("key", "secret", "token", "eu-west-1"), proxy.endpoint)


def test_a_request_is_what_a_client_would_send_down_to_its_signature(served, monkeypatch):
    proxy, aws = served
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2026, 1, 1, tzinfo=UTC))
    calls = []
    proxy.rule = lambda call: calls.append(call) or Reply.of(200, {})
    Wire(aws).call("PutItem", REQUEST)
    aws.dynamodb.put_item(**REQUEST)
    assert json.loads(calls[0].body) == json.loads(calls[1].body)

    # The two differ in their spaces, and the signature covers those.
    aws.dynamodb.meta.events.register("before-call", lambda params, **_: params.update(body=calls[0].body))
    aws.dynamodb.put_item(**REQUEST)
    ours, theirs = calls[0], calls[2]
    signed = (
        "authorization",
        "content-length",
        "content-type",
        "host",
        "x-amz-date",
        "x-amz-security-token",
        "x-amz-target",
    )
    assert (ours.path, [ours.headers[name] for name in signed]) == (
        theirs.path,
        [theirs.headers[name] for name in signed],
    )


@pytest.mark.parametrize(
    ("reply", "code", "status"),
    [(Reply.error(400, "ThrottlingException"), "ThrottlingException", 400), (Reply(200, b"<html>"), "500", 500)],
)
def test_an_error_or_a_reply_that_is_not_dynamodbs_raises(served, reply, code, status):
    proxy, aws = served
    proxy.rule = lambda _: reply
    with pytest.raises(ClientError) as raised:
        Wire(aws).call("PutItem", REQUEST)
    response = raised.value.response
    assert (response["Error"]["Code"], response["ResponseMetadata"]["HTTPStatusCode"]) == (code, status)
