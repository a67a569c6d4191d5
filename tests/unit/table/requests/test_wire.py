"""Our own requests, held against those of a botocore client."""

import json
import zlib
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import pytest
from botocore.compat import HAS_CRT
from botocore.exceptions import ChecksumError, ClientError

from bucketload.aws import Aws
from bucketload.table.requests.wire import Wire
from tests.support.proxy import Proxy, Reply

REQUEST = {"TableName": "t", "Item": {"text": {"S": "größe"}, "bytes": {"B": b"\x00\xff"}}}


@pytest.fixture
def served(monkeypatch):
    # The client's pauses between its tries.
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    with Proxy() as proxy:
        yield proxy, Aws(boto3.Session("key", "se/cr+et:%41", "to/k+en==", "eu-west-1"), proxy.endpoint)


def test_a_request_is_what_a_client_would_send_down_to_its_signature(served, monkeypatch):
    proxy, aws = served
    calls = []
    proxy.rule = lambda call: calls.append(call) or Reply.of(200, {})
    Wire(aws).call("PutItem", REQUEST)
    moment = datetime.strptime(calls[0].headers["x-amz-date"], "%Y%m%dT%H%M%S%z")
    assert abs(datetime.now(UTC) - moment) < timedelta(minutes=5)
    for signer in ["botocore.auth", *["botocore.crt.auth"] * HAS_CRT]:
        monkeypatch.setattr(f"{signer}.get_current_datetime", lambda **_: moment)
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


def both(aws):
    return (lambda: Wire(aws).call("PutItem", REQUEST)), (lambda: aws.dynamodb.put_item(**REQUEST))


def raised_by(call):
    with pytest.raises(ClientError) as raised:
        call()
    response = raised.value.response
    metadata = response["ResponseMetadata"]
    details = [response.get(name) for name in ("Error", "Item", "throttlingReasons")]
    return type(raised.value), metadata["HTTPStatusCode"], metadata.get("RequestId"), details


@pytest.mark.parametrize(
    "reply",
    [
        Reply.error(400, "ThrottlingException", throttlingReasons=[{"reason": "TableWriteAccountLimitExceeded"}]),
        Reply.error(400, "ConditionalCheckFailedException", Item={"id": {"S": "a"}}),
        Reply.error(400, "ValidationException:http://internal.example/validate/"),
        Reply.error(409, "ReplicatedWriteConflictException"),
        Reply.error(500, "InternalServerError"),
        Reply.of(400, {"__type": "AccessDeniedException", "Message": "with a capital"}),
        Reply(403, b"<html>The proxy says no</html>"),
        Reply(413, b""),
        Reply(502, b"Bad gateway"),
        Reply(503, b"<html>Unavailable</html>"),
    ],
    ids=lambda reply: f"{reply.status} {reply.body[-30:].decode()}",
)
def test_an_error_is_raised_as_a_client_raises_it(served, reply):
    proxy, aws = served
    proxy.rule = lambda _: Reply(reply.status, reply.body, reply.headers | {"x-amzn-RequestId": "R1"})
    ours, theirs = map(raised_by, both(aws))
    assert ours == theirs


@pytest.mark.parametrize("status", [200, 400])
def test_a_reply_that_was_damaged_on_its_way_is_not_believed(served, status):
    proxy, aws = served
    proxy.rule = lambda _: Reply(status, b'{"a": 2}', {"x-amz-crc32": str(zlib.crc32(b'{"a": 1}'))})
    for call in both(aws):
        with pytest.raises(ChecksumError):
            call()


def test_a_sound_reply_has_its_request_id(served):
    proxy, aws = served
    proxy.rule = lambda _: Reply(200, b"{}", {"x-amz-crc32": str(zlib.crc32(b"{}")), "x-amzn-RequestId": "R1"})
    assert [call()["ResponseMetadata"]["RequestId"] for call in both(aws)] == ["R1", "R1"]


def test_a_request_names_its_sdk(served):
    proxy, aws = served
    seen = []
    proxy.rule = lambda call: seen.append(call.headers["user-agent"].split()[0]) or Reply.of(200, {})
    for call in both(aws):
        call()
    assert seen[0] == seen[1]


@pytest.mark.parametrize("body", [b"<html>", b"", b"[]"])
def test_unlike_a_client_it_takes_no_strangers_200_for_a_write(served, body):
    proxy, aws = served
    proxy.rule = lambda _: Reply(200, body)
    assert raised_by(both(aws)[0])[1] == 500
