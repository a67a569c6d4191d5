"""Recognises from its first bytes what a file really is, when it cannot be read in the format that it claims."""

import codecs
import re

from bucketload.reading.source import ReadOptions

# This many bytes hold every signature. The signature of a tar archive lies farthest into the file.
START_BYTES = 512

_PACKED = {
    "gzip": (rb"\x1f\x8b\x08", ".gz"),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", ".zst"),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", ".bz2"),
    "zip": (rb"PK(\x03\x04|\x05\x06)", ".zip"),
}
# Each entry has the format that reads such a file (or None), its signature, and what the message says. These are tried
# before _PACKED, because a workbook is a zip archive too.
_OTHERS = (
    (
        "xlsx",
        rb"PK\x03\x04.{26}(\[Content_Types\]|_rels|docProps|xl[/\\])",
        'an Excel workbook. Name it .xlsx, or set format="xlsx" on the feed',
    ),
    ("parquet", rb"PAR1\x15", 'Parquet. Name it .parquet, or set format="parquet" on the feed'),
    ("avro", rb"Obj\x01", 'Avro. Name it .avro, or set format="avro" on the feed'),
    (
        "xls",
        rb"\xd0\xcf\x11\xe0",
        "password-protected or an old .xls workbook. Save it as .xlsx without a password. "
        'An old workbook can also be named .xls, or loaded with format="xls" on the feed',
    ),
    (None, rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "an OpenDocument file. Save it as .xlsx or CSV"),
    (None, rb"\xfd7zXZ\x00|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\x00 ]", "an xz, 7z, RAR or tar archive. Unpack it"),
    (None, rb"%PDF-\d", "a PDF document. Export the data as CSV"),
)
# UTF-32 comes first, since its little-endian mark starts as that of UTF-16 does.
_UNICODE = {
    "utf-32": rb"\xff\xfe\x00\x00|\x00\x00\xfe\xff",
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "utf-8": rb"\xef\xbb\xbf",
    "utf-32-le": rb"([^\x00]\x00\x00\x00){2}",
    "utf-32-be": rb"(\x00\x00\x00[^\x00]){2}",
    "utf-16-le": rb"([^\x00]\x00){3}",
    "utf-16-be": rb"(\x00[^\x00]){3}",
}
# This pattern is narrow enough not to match a CSV header such as `[id],[name]`.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{|\[|"|\]\s*$))')
_WEB_PAGE = re.compile(r"\s*<(!doctype\s+)?html[\s>]", re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(!doctype\s|html[\s>]|\?xml\s)", re.IGNORECASE)


def other_kind(start: bytes, format_name: str, options: ReadOptions, *, unpacked: bool) -> str | None:
    """Returns why the file is refused, if its bytes are in another format or not in the feed's encoding."""
    for reader, signature, kind in _OTHERS:
        if re.match(signature, start, re.DOTALL):
            return None if reader == format_name else f"the file is {kind}."
    if (packing := _packing_of(start)) and (packing, format_name) != ("zip", "xlsx"):
        if unpacked:
            return f"once it is unpacked, the file is still {packing} data. Compress it only once."
        return f"the file is {packing} data. {_name_packing(packing)}"
    # An XML file states its own encoding.
    if format_name == "xml" and not options.encoding:
        return None
    if format_name == "xls" and re.match(rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]", start):
        return "the file holds HTML or XML, not an Excel workbook. Open it in Excel, and save it as .xlsx or CSV."
    return None if format_name in ("avro", "xls", "xlsx", "parquet") else _other_encoding(start, options.encoding)


def other_text(head: str, format_name: str, options: ReadOptions) -> str | None:
    """Returns why the file is refused, if it is a web page, or JSON under the name of another format."""
    if (_WEB_PAGE if format_name == "xml" else _MARKUP).match(head) and not options.columns:
        advice = "" if _WEB_PAGE.match(head) else ' If it is data, name it .xml, or set format="xml" on the feed.'
        return f"line 1: the file holds HTML or XML, not data. Check the download or export that made it.{advice}"
    # A file without a header may well start with a cell of JSON.
    if _JSON.match(head) and "json" not in format_name and not (options.columns and options.delimiter):
        return 'line 1: the file holds JSON. Name it .json, or set format="json" on the feed.'
    return None


def other_packing(start: bytes, packing: str) -> str | None:
    """Returns why the file is refused, if its first bytes are not those of this compression."""
    found = _packing_of(start)
    if found == packing:
        return None
    if found:
        return f"the file is {found} data, not {packing}. {_name_packing(found)}"
    return (
        f"the file is not {packing} data, or its start is corrupt. Compress it, or take "
        f"{_PACKED[packing][1]} off its name and compression= off the feed."
    )


def _packing_of(start: bytes) -> str | None:
    return next((name for name, (signature, _) in _PACKED.items() if re.match(signature, start)), None)


def _name_packing(packing: str) -> str:
    return f'End its name in {_PACKED[packing][1]}, or set compression="{packing}" on the feed.'


def unicode_encoding(start: bytes) -> str | None:
    """Returns the encoding that a file's byte order mark or its NUL bytes show, if they show one."""
    return next((name for name, signature in _UNICODE.items() if re.match(signature, start)), None)


def _other_encoding(start: bytes, setting: str | None) -> str | None:
    found = unicode_encoding(start)
    used = codecs.lookup(setting or "utf-8").name
    if found is None or used.startswith(found):
        return None
    if found == "utf-8":
        return (
            f"line 1: the file starts with UTF-8's byte order mark, but the feed sets encoding={setting!r}. "
            "Save the file in that encoding, or take the setting off the feed."
        )
    return f'line 1: the text is {found.upper()}. Save it as {used.upper()}, or set encoding="{found}" on the feed.'
