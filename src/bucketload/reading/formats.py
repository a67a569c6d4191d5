"""Chooses the reader for a file.

To add a format, add an entry to `FORMATS` and a module with a function
`read(stream, extension, options) -> Source`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePosixPath
from typing import BinaryIO

from bucketload.reading.compression import gunzip
from bucketload.reading.source import ReadOptions, Source, Unreadable


@dataclass(frozen=True)
class Format:
    # Imported on first use, so that no file pays for another format's libraries.
    module: str
    extensions: tuple[str, ...]


FORMATS = {
    "csv": Format("bucketload.reading.csv_file", (".csv", ".tsv", ".psv", ".tab")),
    "jsonl": Format("bucketload.reading.jsonl_file", (".jsonl", ".ndjson", ".json")),
    "parquet": Format("bucketload.reading.parquet_file", (".parquet",)),
    "xlsx": Format("bucketload.reading.xlsx_file", (".xlsx",)),
}


def open_source(stream: BinaryIO, name: str, options: ReadOptions) -> Source:
    """Open the file called `name`. The stream is read once, forwards, and its own errors pass through."""
    name = name.lower()
    if name.endswith(".gz"):
        stream, name = gunzip(stream), name.removesuffix(".gz")
    extension = PurePosixPath(name).suffix
    module = import_module(_choose(extension, options.format).module)
    read: Callable[[BinaryIO, str, ReadOptions], Source] = module.read
    return read(stream, extension, options)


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
