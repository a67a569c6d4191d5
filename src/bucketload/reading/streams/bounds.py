"""Enforces the limits on a file's bytes and records, without a Python call for each row."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from bucketload.reading.limits import GB, MB
from bucketload.reading.source import Row, Unreadable

SPLIT = "Split it into several files."


def too_large(most: int, kind: str, found: str = "") -> Unreadable:
    limit = f"{most / GB:g} GB" if most >= GB else f"{most / MB:g} MB" if most >= MB else f"{most:,} bytes"
    return Unreadable(f"the file is larger than {limit}{found}, the limit for {kind}. {SPLIT}")


def limit_bytes(stream: BinaryIO, most: int, refusal: Unreadable) -> BinaryIO:
    return io.BufferedReader(_Counted(stream, most, refusal))


def limit_records(rows: Iterator[Row], most: int, kind: str) -> Iterator[Row]:
    def surplus() -> Iterator[Row]:
        for line, _ in rows:
            raise Unreadable(f"line {line}: the file has more than {most:,} records, the limit for {kind}. {SPLIT}")
        yield from ()

    return chain(islice(rows, most), surplus())


class _Counted(io.RawIOBase):
    def __init__(self, stream: BinaryIO, most: int, refusal: Unreadable) -> None:
        self._stream = stream
        self._left = most
        self._refusal = refusal

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._left -= len(data)
        if self._left < 0:
            raise self._refusal
        buffer[: len(data)] = data
        return len(data)
