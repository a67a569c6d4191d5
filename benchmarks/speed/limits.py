"""The planner on the files that are worst for it, scaled to the limits on a file's size."""

import gzip
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes
from benchmarks.speed.served_stack import ServedStack
from benchmarks.speed.server import server
from bucketload import Feed
from bucketload.observe import logger
from bucketload.reading import limits

MB = 1000**2
FILE_BYTES, BLOCK_RECORDS = scaled(100 * MB), 10_000


class Order(BaseModel):
    order_id: str
    total: Decimal
    placed: date


def _order(number: int) -> dict[str, Any]:
    return {
        "order_id": f"A-{number * 7919 % 10**8:08}",
        "customer": f"customer{number * 31 % 99_991}@example.com",
        "total": number * 37 % 100_000 / 100,
        # No day is above 12, so a typed feed has to look for the order of day and month to the very end.
        "placed": f"{number % 12 + 1:02}/{number % 11 + 1:02}/2024",
        "country": ("DE", "US", "JP")[number % 3],
        "status": ("shipped", "open")[number % 2],
        "note": f"Leave the parcel at door {number % 997} please",
    }


def _csv(number: int) -> str:
    return ",".join(map(str, _order(number).values())) + "\n"


def _json(number: int) -> str:
    return json.dumps(_order(number), separators=(",", ":"))


def _narrow_json(number: int) -> str:
    """About 100 bytes, the size at which a file reaches its byte limit and its record limit together."""
    return json.dumps({name: value for name, value in _order(number).items() if name not in ("customer", "note")})


def _dynamodb(number: int) -> str:
    item = {name: {"S" if isinstance(value, str) else "N": str(value)} for name, value in _order(number).items()}
    return json.dumps({"Item": item}, separators=(",", ":")) + "\n"


@dataclass(frozen=True)
class Case:
    file: str
    record: Callable[[int], str]
    start: str = ""
    end: str = ""
    feed: Feed = Feed(prefix="")  # noqa: RUF009 (a feed is frozen)


_HEADER = ",".join(_order(0)) + "\n"
_TYPED = Feed(prefix="", key="order_id", model=Order)
CASES = {
    "csv": Case("a.csv", _csv, _HEADER),
    "csv-gz": Case("a.csv.gz", _csv, _HEADER),
    "csv-short": Case("a.csv", lambda number: f"{number:06},{number % 97:02},DE\n", "id,size,country\n"),
    "csv-dense": Case("a.csv", lambda number: ",".join(f"{number:050}") + "\n", "c," * 49 + "c\n"),
    "csv-typed": Case("a.csv", _csv, _HEADER, feed=_TYPED),
    "jsonl": Case("a.jsonl", lambda number: _json(number) + "\n"),
    "jsonl-typed": Case("a.jsonl", lambda number: _narrow_json(number) + "\n", feed=_TYPED),
    "array": Case("a.json", lambda number: _json(number) + ",\n", "[\n", _json(0) + "]"),
    "array-typed": Case("a.json", lambda number: _narrow_json(number) + ",\n", "[\n", _json(0) + "]", feed=_TYPED),
    "dynamodb": Case("a.json", _dynamodb, feed=Feed(prefix="", format="dynamodb-json")),
    "dynamodb-typed": Case("a.json", _dynamodb, feed=replace(_TYPED, format="dynamodb-json")),
}


def _content(case: Case, block_records: int, size: int) -> tuple[bytes, int, int]:
    """The file, its size before compression, and its records. A block repeats, but is far larger than gzip's window."""
    block = "".join(map(case.record, range(block_records))).encode()
    blocks = max(round(size / len(block)), 1)
    content = case.start.encode() + block * blocks + case.end.encode()
    stored = gzip.compress(content, compresslevel=1) if case.file.endswith(".gz") else content
    return stored, len(content), blocks * block_records + bool(case.end)


def _measure(name: str) -> Figures:
    """The file is made here, so that it does not count as the planner's memory."""
    case = CASES[name]
    content, size, records = _content(case, BLOCK_RECORDS, FILE_BYTES)
    with server() as endpoint, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        event = ServedStack(endpoint).put(case.file, content)
        read, seconds, peak = fresh.submit(_plan, name, endpoint, event).result()
    assert read == records, f"the planner read {read} of {records} records"
    most_bytes, most_records = {
        "array": (limits.MAX_PARSED_BYTES, limits.MAX_PARSED_RECORDS),
        "dynamodb": (limits.MAX_DYNAMODB_BYTES, limits.MAX_DYNAMODB_RECORDS),
    }.get(name.partition("-")[0], (limits.MAX_FILE_BYTES, limits.MAX_RECORDS))
    return {
        "Records": records,
        "MB/s": size / MB / seconds,
        "Peak memory, MB": peak / MB,
        "CPU s at the limits": seconds * min(most_bytes / size, most_records / records),
    }


def _plan(name: str, endpoint: str, event: dict[str, Any]) -> tuple[int, float, int]:
    logger.setLevel("ERROR")
    case = CASES[name]
    stack = ServedStack(endpoint, case.feed)
    # What a process does only once must not be scaled.
    stack.plan(stack.put(f"first/{case.file}", _content(case, 10, 0)[0]))
    began = time.process_time()
    execution, _ = stack.plan(event)
    seconds = time.process_time() - began
    # Not getrusage, whose peak a fresh process inherits from its parent.
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return stack.ledger.job_of(execution).read, seconds, int(kilobytes) * 1024


def main() -> None:
    found = in_fresh_processes({name: partial(_measure, name) for name in CASES})
    columns = ["Records", "MB/s", "Peak memory, MB", "CPU s at the limits"]
    rows = [[f"`{name}`", *(figure(one[column], 0) for column in columns)] for name, one in found.items()]
    publish("reference/performance.md", "planner", table(["Case", *columns], rows))
