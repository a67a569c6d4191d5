"""A server between the functions and the emulator, in a process of its own, that counts what AWS would bill.

It answers the writes to a results table itself, after a set delay, and stores nothing. It forwards all else.
"""

import asyncio
import math
import multiprocessing
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import orjson
import urllib3

from tests.support.proxy import HOP_HEADERS, signed_anew

READS = ("GetItem", "Query")
WRITES = ("PutItem", "UpdateItem")


@dataclass(frozen=True)
class Meter:
    port: int
    _pipe: Connection

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def variables(self) -> dict[str, str]:
        return {f"AWS_ENDPOINT_URL_{service}": self.endpoint for service in ("DYNAMODB", "S3", "SQS")}

    def set(self, **settings: float) -> None:
        """`upstream` is the emulator's port, `delay` the seconds to answer a write, and `warm` the table's capacity."""
        self._ask(settings)

    def counts(self) -> Counter[str]:
        """Since the last call."""
        return self._ask({})

    def _ask(self, settings: dict[str, float]) -> Counter[str]:
        self._pipe.send(settings)
        return Counter(self._pipe.recv())


@contextmanager
def meter() -> Iterator[Meter]:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=_run, args=(theirs,), daemon=True)
    process.start()
    try:
        yield Meter(ours.recv(), ours)
    finally:
        process.terminate()
        process.join()


def _run(pipe: Connection) -> None:
    asyncio.run(_Server(pipe).serve())


def _units(item: dict[str, Any]) -> int:
    """Counted apart from the product, and only for the types that the benchmarks write."""
    size = 0
    for name, value in item.items():
        size += len(name) + (len(value["S"]) if "S" in value else math.ceil(len(value["N"]) / 2) + 1)
    return math.ceil(size / 1024)


def _as_dynamodb(reply: dict[str, Any]) -> tuple[int, dict[str, str], bytes]:
    """With DynamoDB's usual headers, since reading them is part of a client's work."""
    body = orjson.dumps(reply)
    headers = {
        "Server": "Server",
        "Date": "Thu, 01 Jan 2026 00:00:00 GMT",
        "Content-Type": "application/x-amz-json-1.0",
        "Connection": "keep-alive",
        "x-amzn-RequestId": "R" * 52,
        "x-amz-crc32": str(zlib.crc32(body)),
    }
    return 200, headers, body


class _Server:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._settings = {"delay": 0.0, "warm": 0.0}
        self._counts: Counter[str] = Counter()
        self._upstream: urllib3.HTTPConnectionPool

    async def serve(self) -> None:
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=512)
        asyncio.get_running_loop().add_reader(self._pipe, self._asked)
        self._pipe.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    def _asked(self) -> None:
        settings = self._pipe.recv()
        self._settings |= settings
        if "upstream" in settings:
            self._upstream = urllib3.HTTPConnectionPool("127.0.0.1", settings["upstream"], maxsize=32)
        self._pipe.send(self._counts)
        self._counts = Counter()

    async def _connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                if "expect" in headers:
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                status, sent, content = await self._answer(*first.split()[:2], headers=headers, body=body)
                head = "".join(f"{name}: {value}\r\n" for name, value in sent.items())
                writer.write(f"HTTP/1.1 {status} -\r\n{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
                await writer.drain()
        writer.close()

    async def _answer(self, *line: str, headers: dict[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
        service, _, operation = headers.get("x-amz-target", "").partition(".")
        request = orjson.loads(body) if service.startswith("DynamoDB") else {}
        table = request.get("TableName") or next(iter(request.get("RequestItems", {})), "")
        if "Results" in table and operation != "DescribeTable":
            items = [put["PutRequest"]["Item"] for put in request.get("RequestItems", {}).get(table, [])]
            units = sum(map(_units, items or [request["Item"]]))
            self._counts.update({"items": len(items) or 1, "write units": units})
            await asyncio.sleep(self._settings["delay"])
            used = {"TableName": table, "CapacityUnits": units}
            reply = {"UnprocessedItems": {}, "ConsumedCapacity": [used]} if items else {"ConsumedCapacity": used}
            return _as_dynamodb(reply)
        if operation in (*READS, *WRITES):
            body = orjson.dumps(request | {"ReturnConsumedCapacity": "TOTAL"})
            headers = signed_anew(headers, body)
        sent = {name: value for name, value in headers.items() if name not in HOP_HEADERS}
        got = await asyncio.to_thread(self._upstream.urlopen, *line, body, sent, retries=False, decode_content=False)
        if operation == "DescribeTable" and self._settings["warm"]:
            described = orjson.loads(got.data)["Table"] | {
                "WarmThroughput": {"WriteUnitsPerSecond": self._settings["warm"]}
            }
            return 200, {}, orjson.dumps({"Table": described})
        self._count(service, operation, *line, reply=got.data)
        passed_on = {name: value for name, value in got.headers.items() if name.lower() not in HOP_HEADERS}
        return got.status, passed_on, got.data

    def _count(self, service: str, operation: str, *line: str, reply: bytes) -> None:
        method, path = line
        if operation in (*READS, *WRITES):
            # A write whose condition fails reports nothing, and is billed all the same.
            units = orjson.loads(reply).get("ConsumedCapacity", {}).get("CapacityUnits", 1)
            self._counts["ledger reads" if operation in READS else "ledger writes"] += units
        elif operation == "TransactWriteItems":
            self._counts["ledger writes"] += 4
        elif service == "AmazonSQS":
            self._counts["sqs"] += 1
        elif not service and method in ("PUT", "GET"):
            listing = "list-type" in path or "versions" in path
            self._counts["s3 puts" if method == "PUT" or listing else "s3 gets"] += 1
