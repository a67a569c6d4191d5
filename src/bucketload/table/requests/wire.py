"""Calls DynamoDB without botocore's walk through the model of each request and reply.

That walk would take most of a write's CPU, and our items are already in wire form. The endpoint, the credentials and
the reading of errors are still botocore's. Nothing is retried here: the writer has to see each throttle.
"""

import threading
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import orjson
from botocore.exceptions import ChecksumError
from botocore.parsers import JSONParser

from bucketload.aws import Aws
from bucketload.table.items.attributes import to_json
from bucketload.table.requests.connections import Connections, Response

T = TypeVar("T")
# A parsed reply can take 25 times its length. So within `sparingly`, only one thread at a time may parse and hold
# a reply that is longer than this.
LARGE_REPLY_BYTES = 64 << 10


class _ThreadState(threading.local):
    """What one thread is doing with the wire."""

    is_sparing = False
    has_large_reply = False


class Wire:
    """A DynamoDB client that takes and returns plain JSON. It is thread-safe."""

    def __init__(self, aws: Aws) -> None:
        self._connections = Connections(aws)
        self._exceptions: Any = aws.dynamodb.exceptions
        self._one_large_reply, self._thread = threading.Lock(), _ThreadState()

    def call(self, operation: str, request: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the reply, in which binary values are still base64. Raises what a botocore client would."""
        return self._parse(operation, self._connections.post(f"DynamoDB_20120810.{operation}", to_json(request)))

    def read(
        self, operation: str, request: Mapping[str, Any], take: Callable[[dict[str, Any], int], T], most_bytes: int = 0
    ) -> T:
        """Makes a call whose reply may be large, and returns what `take` makes of the reply and its length in bytes.

        That is done `sparingly`. Raises `ReplyTooLarge` if the reply is longer than `most_bytes`, unless that is 0.
        """
        response = self._connections.post(f"DynamoDB_20120810.{operation}", to_json(request), most_bytes)
        return self.sparingly(lambda: take(self._parse(operation, response), len(response.body)))

    def sparingly(self, work: Callable[[], T]) -> T:
        """Runs `work`. From its first large reply until it returns, other threads wait before they parse one too."""
        thread = self._thread
        thread.is_sparing = True
        try:
            return work()
        finally:
            thread.is_sparing = False
            if thread.has_large_reply:
                thread.has_large_reply = False
                self._one_large_reply.release()

    def _parse(self, operation: str, response: Response) -> dict[str, Any]:
        status, headers, body = response
        if len(body) > LARGE_REPLY_BYTES and self._thread.is_sparing and not self._thread.has_large_reply:
            self._thread.has_large_reply = self._one_large_reply.acquire()
        _check_crc32(headers.get("x-amz-crc32"), body)
        content = _json_object(body)
        if status < 300 and content is not None:
            content["ResponseMetadata"] = {"RequestId": headers.get("x-amzn-requestid"), "HTTPStatusCode": status}
            return content
        # A client would take a 200 that is not DynamoDB's for a success, although nothing may have been written.
        text = body if status >= 300 else b""
        failed = {"status_code": status if status >= 300 else 500, "headers": headers, "body": text}
        error: Any = JSONParser().parse(failed, None)  # type: ignore[arg-type]
        raise self._exceptions.from_code(error["Error"]["Code"])((content or {}) | error, operation)


def _check_crc32(stated: str | None, body: bytes) -> None:
    if stated is not None and int(stated) != (actual := zlib.crc32(body)):
        raise ChecksumError(checksum_type="crc32", expected_checksum=stated, actual_checksum=str(actual))


def _json_object(body: bytes) -> dict[str, Any] | None:
    """Returns the body as a JSON object. None means that something between here and DynamoDB has answered."""
    try:
        content = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    return content if isinstance(content, dict) else None
