"""Makes each AWS client once, with every retry and timeout setting stated."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
import orjson
from botocore.config import Config
from botocore.exceptions import ClientError

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_sns import SNSClient
    from mypy_boto3_sqs import SQSClient
    from mypy_boto3_stepfunctions import SFNClient

CONNECTIONS = 32
DYNAMODB_SECONDS = 5
THROTTLES = {"ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"}

_STANDARD = Config(
    retries={"mode": "standard", "total_max_attempts": 5},
    connect_timeout=5,
    read_timeout=30,
    max_pool_connections=CONNECTIONS,
)
# DynamoDB uses the legacy retry mode, which starts at 50 ms and has no retry quota that a bad minute could use up.
# Validation is off: for a request of 100 keys it costs more CPU than all else, and DynamoDB checks the request too.
_LEDGER = _STANDARD.merge(
    Config(
        retries={"mode": "legacy", "total_max_attempts": 9}, read_timeout=DYNAMODB_SECONDS, parameter_validation=False
    )
)
# Without this, boto3 presigns addresses with an old signature, which newer buckets refuse.
_S3 = _STANDARD.merge(Config(signature_version="s3v4"))
# This configuration gives up quickly. It is for calls that a load can do without.
_BRIEF = Config(retries={"mode": "standard", "total_max_attempts": 2}, connect_timeout=1, read_timeout=2)
# Threads may share a client, but not the session that makes it. The console answers on several threads.
_MAKING_A_CLIENT = threading.Lock()
_REPLIES_WITH_ITEMS = ("GetItem", "BatchGetItem", "Query", "Scan", "UpdateItem")
_BINARY = re.compile(rb'"BS?"\s*:')


def parse_plainly(client: DynamoDBClient) -> None:
    """Makes a client parse replies with items as plain JSON. Its retries, checksums and errors stay as they are.

    botocore walks through its model for every attribute of every item, which takes most of a listing's CPU. All that
    the walk changes in these replies is binary values, so a reply that may have one is still left to it.
    """
    for operation in _REPLIES_WITH_ITEMS:
        event = f"before-parse.dynamodb.{operation}"
        client.meta.events.register(event, _parse, unique_id=f"bucketload-{event}")


def _parse(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    body = response_dict["body"]
    if response_dict["status_code"] == 200 and body.startswith(b"{") and not _BINARY.search(body):
        with suppress(orjson.JSONDecodeError):
            customized_response_dict.update(orjson.loads(body))
            response_dict["body"] = b"{}"


def _client(service: str, config: Config = _STANDARD, adjust: Callable[[Any], None] | None = None) -> Any:
    """Returns a property that makes the service's client when it is first used."""

    def make(aws: Aws) -> Any:
        with _MAKING_A_CLIENT:
            client = aws.session.client(service, endpoint_url=aws.endpoint, config=config)  # type: ignore[call-overload]
        if adjust:
            adjust(client)
        return client

    return cached_property(make)


class Aws:
    """The AWS clients of one boto3 session."""

    s3: S3Client = _client("s3", _S3)
    sns: SNSClient = _client("sns")
    sqs: SQSClient = _client("sqs")
    states: SFNClient = _client("stepfunctions")
    cloudformation: CloudFormationClient = _client("cloudformation")
    dynamodb: DynamoDBClient = _client("dynamodb", _LEDGER, parse_plainly)
    sts = _client("sts")
    secrets = _client("secretsmanager")
    events = _client("events")
    cloudwatch = _client("cloudwatch")
    functions = _client("lambda")
    logs = _client("logs")
    auto_scaling = _client("application-autoscaling", _BRIEF)

    def __init__(self, session: boto3.Session | None = None, endpoint: str | None = None) -> None:
        self.session = session or boto3.Session()
        self.endpoint = endpoint


def error_code(error: BaseException) -> str | None:
    """Returns the name that AWS gave an error, or None if the error did not come from AWS."""
    return error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None


def failed_condition(error: ClientError) -> Any:
    """Returns DynamoDB's reply to a write whose condition did not hold. Any other error is raised again."""
    if error_code(error) != "ConditionalCheckFailedException":
        raise error
    return error.response


def is_throttle(error: ClientError) -> bool:
    """Whether the request was throttled, by DynamoDB or by a proxy in front of it."""
    return error_code(error) in THROTTLES or error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 429
