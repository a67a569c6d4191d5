"""Chooses the reader for a file.

To add a format, add an entry to `FORMATS` and a module with a function
`read(stream, extension, options) -> Source`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import PurePosixPath
from typing import BinaryIO

from bucketload.reading import limits
from bucketload.reading.bounds import limit_bytes, limit_records, too_large
from bucketload.reading.compression import gunzip
from bucketload.reading.source import ReadOptions, Source, Unreadable
from bucketload.reading.trailer import no_trailer


@dataclass(frozen=True)
class Format:
    # Imported on first use, so that no file pays for another format's libraries.
    module: str
    extensions: tuple[str, ...]
    # What messages call it.
    label: str
    # After decompression.
    max_bytes: int = limits.MAX_FILE_BYTES
    max_records: int = limits.MAX_RECORDS
    takes_trailer: bool = False


FORMATS = {
    "csv": Format("bucketload.reading.csv_file", (".csv", ".tsv", ".psv", ".tab"), "CSV", takes_trailer=True),
    # One reader takes every shape of JSON under either name, and holds an array to its lower limits.
    "jsonl": Format("bucketload.reading.json_file", (".jsonl", ".ndjson"), "JSON Lines", takes_trailer=True),
    "json": Format("bucketload.reading.json_file", (".json",), "JSON", takes_trailer=True),
    "dynamodb-json": Format(
        "bucketload.reading.dynamodb_file", (), "DynamoDB JSON", limits.MAX_DYNAMODB_BYTES, limits.MAX_DYNAMODB_RECORDS
    ),
    "parquet": Format("bucketload.reading.parquet_file", (".parquet",), "Parquet", limits.MAX_PARQUET_BYTES),
    "xlsx": Format("bucketload.reading.xlsx_file", (".xlsx",), "Excel", limits.MAX_XLSX_BYTES),
}


def open_source(stream: BinaryIO, name: str, options: ReadOptions) -> Source:
    """Open the file called `name`. The stream is read once, forwards, and its own errors pass through."""
    extension, packed = _extension(name)
    chosen = _choose(extension, options.format)
    if options.trailer is not None and not chosen.takes_trailer:
        raise no_trailer(chosen.label)
    refusal = too_large(chosen.max_bytes, chosen.label, " once it is unpacked" if packed else "")
    stream = limit_bytes(gunzip(stream) if packed else stream, chosen.max_bytes, refusal)
    read: Callable[[BinaryIO, str, ReadOptions], Source] = import_module(chosen.module).read
    source = read(stream, extension, options)
    return replace(source, rows=limit_records(source.rows, chosen.max_records, chosen.label))


def check_size(name: str, size: int, options: ReadOptions) -> None:
    """Refuse an object that is too large, or of no known format, before a byte of it is read."""
    chosen = _choose(_extension(name)[0], options.format)
    if size > chosen.max_bytes:
        raise too_large(chosen.max_bytes, chosen.label, f" ({size:,} bytes)")


def _extension(name: str) -> tuple[str, bool]:
    """The extension under any .gz, and whether there is one."""
    name = name.lower()
    return PurePosixPath(name.removesuffix(".gz")).suffix, name.endswith(".gz")


def _choose(extension: str, setting: str | None) -> Format:
    settings = " or ".join(f'format="{name}"' for name in FORMATS)
    if setting is not None:
        if setting not in FORMATS:
            raise Unreadable(f"unknown format {setting!r}. Set {settings} on the feed.")
        return FORMATS[setting]
    for candidate in FORMATS.values():
        if extension in candidate.extensions:
            return candidate
    cause = f"unknown extension {extension!r}" if extension else "the name has no extension"
    known = ", ".join(each for candidate in FORMATS.values() for each in candidate.extensions)
    raise Unreadable(f"{cause}. Use one of {known} (each also with .gz), or set {settings} on the feed.")
