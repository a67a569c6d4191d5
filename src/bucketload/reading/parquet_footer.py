"""What a Parquet file says of itself, before any of it is unpacked."""

import io
from dataclasses import dataclass
from typing import IO, Any

from bucketload.reading.source import Unreadable
from bucketload.reading.thrift import I32, Struct, read_struct, write_struct

MAX_FOOTER_BYTES = 16_000_000
# A list takes two levels of the schema, so this is well above DynamoDB's 32.
MAX_SCHEMA_DEPTH = 100

_MAGIC = b"PAR1"
# Field numbers and constants of parquet.thrift.
_FILE_SCHEMA, _FILE_GROUPS, _FILE_PROPERTIES = 2, 4, 5
_TYPE, _TYPE_LENGTH, _CHILDREN = 1, 2, 5
_GROUP_CHUNKS, _GROUP_ROWS, _CHUNK_DETAILS = 1, 3, 3
_VALUES, _UNPACKED, _DATA_AT, _DICTIONARY_AT = 5, 6, 9, 11
_PAGE_UNPACKED, _PAGE_DICTIONARY, _DICTIONARY_ENTRIES = 2, 7, 1
_STATISTICS, _NULLS = 12, 3
_INT96, _BYTE_ARRAY, _FIXED_BYTES = 3, 6, 7


@dataclass(frozen=True)
class Group:
    """The size of one row group. Each element of a list or map counts as a cell."""

    rows: int
    cells: int
    unpacked: int


def read_footer(file: IO[bytes]) -> Struct:
    if file.read(4) not in (_MAGIC, b"PARE"):
        raise Unreadable("the file is not Parquet. Give it the extension of its format, or set format= on the feed.")
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - 8, 0))
    length, magic = int.from_bytes(file.read(4), "little"), file.read(4)
    if magic == b"PARE":
        raise Unreadable("the Parquet file is encrypted. Write it again without encryption.")
    if magic != _MAGIC or length > size - 12:
        raise Unreadable("the Parquet file is cut off. Upload the whole file again.")
    if length > MAX_FOOTER_BYTES:
        raise Unreadable(
            f"the Parquet footer is over {MAX_FOOTER_BYTES // 10**6} MB. Split the file, or write larger row groups."
        )
    file.seek(size - 8 - length)
    footer = read_struct(io.BytesIO(file.read(length)))
    _check_depth(footer)
    return footer


def row_groups(file: IO[bytes], footer: Struct) -> list[Group]:
    groups = []
    for group in _elements(footer, _FILE_GROUPS):
        chunks = _chunks(group)
        cells = sum(chunk[_VALUES][1] for chunk in chunks)
        groups.append(Group(group[_GROUP_ROWS][1], cells, sum(_unpacked(file, chunk) for chunk in chunks)))
    return groups


def expose_int96(file: IO[bytes], footer: Struct) -> None:
    """Append a footer that calls INT96 timestamps twelve plain bytes, if there are any.

    arro3 reads them as 64 bits of nanoseconds, which silently turns 9999-12-31 into a day in 1816.
    """
    old = [column for column in _elements(footer, _FILE_SCHEMA) if column.get(_TYPE) == (I32, _INT96)]
    if not old:
        return
    for column in old:
        column.update({_TYPE: (I32, _FIXED_BYTES), _TYPE_LENGTH: (I32, 12)})
    for group in _elements(footer, _FILE_GROUPS):
        for chunk in _chunks(group):
            if chunk[_TYPE][1] == _INT96:
                chunk[_TYPE] = I32, _FIXED_BYTES
    # The Arrow schema among the properties would contradict the new types.
    footer.pop(_FILE_PROPERTIES, None)
    data = write_struct(footer)
    file.seek(0, io.SEEK_END)
    file.write(data + len(data).to_bytes(4, "little") + _MAGIC)
    file.flush()


def _check_depth(footer: Struct) -> None:
    """arro3 recurses over the schema, and running out of stack would end the process."""
    awaited: list[int] = []
    for element in _elements(footer, _FILE_SCHEMA):
        while awaited and not awaited[-1]:
            awaited.pop()
        if awaited:
            awaited[-1] -= 1
        awaited.append(element.get(_CHILDREN, (I32, 0))[1])
        if len(awaited) > MAX_SCHEMA_DEPTH:
            raise Unreadable(f"a column is nested more than {MAX_SCHEMA_DEPTH} levels deep. Flatten it.")


def _unpacked(file: IO[bytes], chunk: Struct) -> int:
    """An estimate. The stated size counts a dictionary's entry once, however many rows repeat it."""
    values: int = chunk[_VALUES][1]
    size: int = max(chunk[_UNPACKED][1], 4 * values)
    if values and chunk[_TYPE][1] in (_BYTE_ARRAY, _FIXED_BYTES):
        file.seek(chunk.get(_DICTIONARY_AT, (I32, 0))[1] or chunk[_DATA_AT][1])
        page = read_struct(file)
        if _PAGE_DICTIONARY in page and (entries := page[_PAGE_DICTIONARY][1][_DICTIONARY_ENTRIES][1]):
            size = max(size, _filled(chunk) * page[_PAGE_UNPACKED][1] // entries)
    return size


def _filled(chunk: Struct) -> int:
    return int(chunk[_VALUES][1] - chunk.get(_STATISTICS, (0, {}))[1].get(_NULLS, (0, 0))[1])


def _chunks(group: Struct) -> list[Struct]:
    return [chunk[_CHUNK_DETAILS][1] for chunk in _elements(group, _GROUP_CHUNKS)]


def _elements(struct: Struct, number: int) -> Any:
    return struct[number][1][1]
