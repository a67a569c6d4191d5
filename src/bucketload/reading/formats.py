"""Chooses the reader for a file.

To add a format, add an entry to `FORMATS` and a module with a function
`read(stream, extension, options) -> Source`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import PurePosixPath
from typing import BinaryIO

from bucketload.reading import limits, lookalikes
from bucketload.reading.names import count_matches
from bucketload.reading.part_names import is_part
from bucketload.reading.partitions import with_path_values
from bucketload.reading.source import EMPTY, READER_FORMAT, Layout, ReadOptions, Source, Unreadable
from bucketload.reading.streams import zip_archive
from bucketload.reading.streams.bounds import limit_bytes, limit_records, too_large
from bucketload.reading.streams.compression import EXTENSIONS, unpack
from bucketload.reading.streams.watched import peek
from bucketload.reading.tabular.trailer import no_trailer


@dataclass(frozen=True)
class Format:
    """A file format that can be loaded: its reader, its extensions and its limits."""

    # The reader's module is imported on first use, so that a file does not wait for another format's libraries to load.
    module: str
    extensions: tuple[str, ...]
    # Messages call the format by this name.
    label: str
    # The bytes are counted after decompression.
    max_bytes: int = limits.MAX_FILE_BYTES
    max_records: int = limits.MAX_RECORDS
    takes_trailer: bool = False


FORMATS = {
    "csv": Format("bucketload.reading.csv.reader", (".csv", ".tsv", ".psv", ".tab"), "CSV", takes_trailer=True),
    "fixed": Format("bucketload.reading.fixed.reader", (), "fixed-width text", takes_trailer=True),
    # One reader takes every shape of JSON under both names. It applies lower limits if the file is a JSON array.
    "jsonl": Format("bucketload.reading.json.reader", (".jsonl", ".ndjson"), "JSON Lines", takes_trailer=True),
    "json": Format("bucketload.reading.json.reader", (".json",), "JSON", takes_trailer=True),
    "dynamodb-json": Format(
        "bucketload.reading.json.dynamodb_reader",
        (),
        "DynamoDB JSON",
        limits.MAX_DYNAMODB_BYTES,
        limits.MAX_DYNAMODB_RECORDS,
    ),
    "xml": Format("bucketload.reading.xml.reader", (".xml",), "XML", limits.MAX_XML_BYTES, limits.MAX_XML_RECORDS),
    "parquet": Format("bucketload.reading.parquet.reader", (".parquet",), "Parquet", limits.MAX_PARQUET_BYTES),
    "xlsx": Format("bucketload.reading.xlsx.reader", (".xlsx",), "Excel", limits.MAX_XLSX_BYTES),
    "xls": Format("bucketload.reading.xls.reader", (".xls",), "old Excel", limits.MAX_XLS_BYTES),
    "avro": Format(
        "bucketload.reading.avro.reader", (".avro",), "Avro", limits.MAX_AVRO_BYTES, limits.MAX_PARSED_RECORDS
    ),
}

# These extensions name no format. Such a file is read as CSV if its header has one of the feed's names.
_PLAIN_TEXT = (".txt", ".dat")
# A feed chooses this format by giving a `reader`, so it has no extension and is no value of `format`.
_OWN_READER = Format(
    "bucketload.reading.custom.reader", (), "a feed's own reader", limits.MAX_READER_BYTES, limits.MAX_READER_RECORDS
)


def open_source(stream: BinaryIO, name: str, options: ReadOptions) -> Source:
    """Opens the file whose object key is `name`. The stream is read once, forwards, and its own errors pass through."""
    extension, packing = _extension(name, options)
    if packing:
        stream, extension = _unpack(stream, packing, extension, options.member)
    format_name, chosen = _format_of(extension, options)
    if options.trailer is not None and not chosen.takes_trailer:
        raise no_trailer(chosen.label)
    refusal = too_large(chosen.max_bytes, chosen.label, " once it is unpacked" if packing else "")
    start, stream = peek(limit_bytes(stream, chosen.max_bytes, refusal), lookalikes.START_BYTES)
    if not start:
        # A trailer is there to prove that a file is whole, so a feed that has one takes no file without it.
        if not is_part(name) or options.trailer is not None:
            raise Unreadable(EMPTY)
        return Source(Layout(format_name), iter(()), ["The file is an empty part of an export, so it has no records."])

    def other_kind() -> str | None:
        return lookalikes.other_kind(start, format_name, options, unpacked=packing is not None)

    # An encoding such as cp1252 decodes nearly any bytes without an error, so a file of another kind has to be
    # recognised before it is read.
    if options.encoding and (cause := other_kind()):
        raise Unreadable(cause)
    read: Callable[[BinaryIO, str, ReadOptions], Source] = import_module(chosen.module).read
    try:
        source = read(stream, extension, options)
    except Unreadable as error:
        head = start.decode("utf-8-sig", "replace")
        if cause := other_kind() or lookalikes.other_text(head, format_name, options):
            raise Unreadable(cause) from error
        raise
    if format_name == "csv" and options.format is None and extension in _PLAIN_TEXT:
        _check_names_known(source.layout, extension, options)
    source = replace(source, rows=limit_records(source.rows, chosen.max_records, chosen.label))
    return with_path_values(source, name, options)


def check_size(name: str, size: int, options: ReadOptions) -> None:
    """Refuses an object that is too large, or of no known format, before a byte of it is read."""
    extension, packing = _extension(name, options)
    if packing == "zip":
        # The format of the file in the archive is known only once the archive is open.
        most, label = limits.MAX_ZIP_BYTES, zip_archive.LABEL
    else:
        _, chosen = _format_of(extension, options)
        most, label = chosen.max_bytes, chosen.label
    if size > most:
        raise too_large(most, label, f" ({size:,} bytes)")


def _extension(name: str, options: ReadOptions) -> tuple[str, str | None]:
    """Returns the extension that names the file's format, and the file's compression.

    The feed's `compression` setting applies only if the name states none.
    """
    path = PurePosixPath(name.lower())
    if path.suffix in EXTENSIONS:
        return PurePosixPath(path.stem).suffix, EXTENSIONS[path.suffix]
    return path.suffix, options.compression


def _unpack(stream: BinaryIO, packing: str, extension: str, wanted: str | None) -> tuple[BinaryIO, str]:
    """Returns the unpacked bytes and their extension.

    The extension of a file inside a zip archive is preferred to that in the archive's name, if it names a format.
    """
    start, stream = peek(stream, lookalikes.START_BYTES)
    if not start:
        return stream, extension
    try:
        if packing != "zip":
            return peek(unpack(stream, packing), 1)[1], extension
        member, stream = zip_archive.open_member(stream, wanted)
    except Unreadable as error:
        if cause := lookalikes.other_packing(start, packing):
            raise Unreadable(cause) from error
        raise
    inner = PurePosixPath(member.lower()).suffix
    return stream, inner if _by_extension(inner) or not _by_extension(extension) else extension


def _check_names_known(layout: Layout, extension: str, options: ReadOptions) -> None:
    """Refuses plain text that shows no sign of being the feed's data, such as a note that was sent with it."""
    if not count_matches(layout.columns or (), options.expected):
        raise Unreadable(
            f"a {extension} file is read as CSV only if its header has one of the feed's names, and this one has none. "
            'If it is data, set format="csv" on the feed, or format="fixed" and positions=.'
        )


def _by_extension(extension: str) -> str | None:
    return next((name for name, candidate in FORMATS.items() if extension in candidate.extensions), None)


def _format_of(extension: str, options: ReadOptions) -> tuple[str, Format]:
    if options.reader is not None:
        return READER_FORMAT, _OWN_READER
    name = _choose(extension, options)
    return name, FORMATS[name]


def _choose(extension: str, options: ReadOptions) -> str:
    if options.format is not None:
        return options.format
    if name := _by_extension(extension):
        return name
    if extension in _PLAIN_TEXT and options.expected:
        return "csv"
    if extension in (".xlsb", ".ods"):
        raise Unreadable(f"a workbook in the {extension} format cannot be read. Save it as .xlsx.")
    if extension in (".xz", ".7z", ".rar", ".tar", ".tgz", ".snappy", ".lz4", *EXTENSIONS):
        raise Unreadable(f"{extension} cannot be unpacked here. Upload the data file itself, or compress it with gzip.")
    cause = f"unknown extension {extension!r}" if extension else "the name has no extension"
    settings = " or ".join(f'format="{name}"' for name in FORMATS)
    known = ", ".join(each for candidate in FORMATS.values() for each in candidate.extensions)
    raise Unreadable(f"{cause}. Use one of {known} (each also compressed), or set {settings} on the feed.")
