"""The tests' S3 and DynamoDB in memory, behind HTTP in a process of their own, so that a client pays only its part."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import orjson
from botocore.exceptions import ClientError

from tests.support.gate import item_size
from tests.support.memory.stack import MemoryAccount, MemoryStack

# So much that no task waits for its budget.
WARM = {"WriteUnitsPerSecond": 200_000, "ReadUnitsPerSecond": 200_000}
PAGE_BYTES = 1 << 20
# Reading them is part of a client's work.
DYNAMODB_HEADERS = {
    "Server": "Server",
    "Date": "Thu, 01 Jan 2026 00:00:00 GMT",
    "Content-Type": "application/x-amz-json-1.0",
    "Connection": "keep-alive",
    "x-amzn-RequestId": "R" * 52,
}
Reply = tuple[int, dict[str, Any], bytes]


@contextmanager
def server() -> Iterator[str]:
    """Gives the endpoint."""
    spawn = get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield f"http://127.0.0.1:{ours.recv()}"
    finally:
        process.terminate()
        process.join()


def _serve(parent: Connection) -> None:
    account = MemoryAccount()
    account.s3._now = time.time
    services = _Services(MemoryStack(account=account))

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if target := self.headers["X-Amz-Target"]:
                status, headers, content = services.dynamodb(target.partition(".")[2], orjson.loads(body))
            else:
                status, headers, content = services.s3(self.command, self.path, self.headers["Range"], body)
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            self.wfile.write(f"HTTP/1.1 {status} -\r\n{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)

        do_GET = do_PUT = do_POST = do_DELETE = answer

    ThreadingHTTPServer.request_queue_size = 512
    listening = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    parent.send(listening.server_port)
    listening.serve_forever()


class _Services:
    def __init__(self, stack: MemoryStack) -> None:
        self._account, self._results = stack.account, stack.results
        self._table = stack.account.dynamodb.tables[stack.results]
        self._table.description["WarmThroughput"] = WARM

    def dynamodb(self, operation: str, request: dict[str, Any]) -> Reply:
        quicker = {"Query": self._query, "Scan": self._scan} if request.get("TableName") == self._results else {}
        try:
            call = quicker.get(operation) or (lambda request: self._account.dynamodb.call(operation, request))
            status, reply = 200, call(request)
        except ClientError as error:
            found = error.response
            status, reply = 400, {"__type": found["Error"]["Code"], "message": found["Error"]["Message"]}
            reply |= {"Item": found["Item"]} if "Item" in found else {}
        content = orjson.dumps(reply)
        return status, DYNAMODB_HEADERS | {"x-amz-crc32": zlib.crc32(content)}, content

    def _query(self, request: dict[str, Any]) -> dict[str, Any]:
        """For a partition that has one item at most, without a look at all the others."""
        (partition,) = request["ExpressionAttributeValues"].values()
        item = self._table.items.get(self._table.key({"_pk": partition, "_sk": {"S": "0"}}))
        return {"Items": [_projected(item, request)] if item else [], "ConsumedCapacity": {"CapacityUnits": 1}}

    def _scan(self, request: dict[str, Any]) -> dict[str, Any]:
        """In pages and segments. A filter is ignored, since the table has the items of one job."""
        keys = list(self._table.items)[request.get("Segment", 0) :: request.get("TotalSegments", 1)]
        start = keys.index(self._table.key(after)) + 1 if (after := request.get("ExclusiveStartKey")) else 0
        page, size = {"Items": []}, 0
        for item in map(self._table.items.get, keys[start:]):
            page["Items"].append(_projected(item, request))
            if (size := size + item_size(item)) >= PAGE_BYTES:
                page["LastEvaluatedKey"] = {name: item[name] for name in self._table.key_names}
                break
        return page | {"ConsumedCapacity": {"CapacityUnits": size / 4096}}

    def s3(self, method: str, path: str, wanted: str | None, body: bytes) -> Reply:
        s3, url = self._account.s3, urlsplit(path)
        (bucket, _, key), query = unquote(url.path[1:]).partition("/"), dict(parse_qsl(url.query, True))
        if method == "PUT":
            return 200, _headers(s3.put_object(Bucket=bucket, Key=key, Body=body)), b""
        if method != "GET":
            for one in (
                [key] if key else [element.text for element in ElementTree.fromstring(body).findall(".//{*}Key")]
            ):
                s3.delete_object(Bucket=bucket, Key=one)
            return 200, {}, b"<DeleteResult/>"
        if not key:
            versions = s3.list_object_versions(Bucket=bucket, Prefix=query["prefix"])["Versions"]
            if "versions" in query:
                return 200, {}, _listing("Version", versions)
            return 200, {}, _listing("Contents", {one["Key"]: one for one in versions}.values())
        try:
            found = s3.get_object(Bucket=bucket, Key=key, VersionId=query.get("versionId"), Range=wanted)
        except ClientError as error:
            return 404, {}, f"<Error><Code>{error.response['Error']['Code']}</Code></Error>".encode()
        return 206 if wanted else 200, _headers(found), found["Body"].read()


def _projected(item: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    if "ProjectionExpression" not in request:
        return item
    names = (request["ExpressionAttributeNames"][name.strip()] for name in request["ProjectionExpression"].split(","))
    return {name: item[name] for name in names if name in item}


def _headers(found: dict[str, Any]) -> dict[str, Any]:
    names = {"ETag": "ETag", "VersionId": "x-amz-version-id", "ContentRange": "Content-Range"}
    return {header: found[name] for name, header in names.items() if name in found}


def _listing(tag: str, entries: Any) -> bytes:
    def element(name: str, value: object) -> str:
        return f"<{name}>{escape(value.isoformat() if isinstance(value, datetime) else str(value))}</{name}>"

    listed = (f"<{tag}>{''.join(element(*field) for field in entry.items())}</{tag}>" for entry in entries)
    return f"<Result>{''.join(listed)}</Result>".encode()
