"""Enforces the limits on a file's bytes and records, without a Python call for each row."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from bucketload.reading.limits import GB, MB
from bucketload.reading.source import Row, Unreadable
from bucketload.reading.streams.watched import observed

SPLIT = "Split it into several files."


def too_large(most: int, kind: str, found: str = "") -> Unreadable:
    limit = f"{most / GB:g} GB" if most >= GB else f"{most / MB:g} MB" if most >= MB else f"{most:,} bytes"
    return Unreadable(f"the file is larger than {limit}{found}, the limit for {kind}. {SPLIT}")


def limit_bytes(stream: BinaryIO, most: int, refusal: Unreadable) -> BinaryIO:
    def count(block: bytes) -> None:
        nonlocal most
        most -= len(block)
        if most < 0:
            raise refusal

    return observed(stream, count)


def limit_records(rows: Iterator[Row], most: int, kind: str) -> Iterator[Row]:
    def surplus() -> Iterator[Row]:
        for line, _ in rows:
            raise Unreadable(f"line {line}: the file has more than {most:,} records, the limit for {kind}. {SPLIT}")
        yield from ()

    return chain(islice(rows, most), surplus())
