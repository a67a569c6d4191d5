"""Thrift's compact protocol, in which Parquet describes itself. arro3 does not show that description."""

from typing import IO, Any, TypeAlias

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, _MAP, STRUCT = range(1, 13)
_FIXED_SIZES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}
_LONG_LIST = 15

# A struct maps each field's number to its kind and value. A list is its elements' kind and the elements.
Struct: TypeAlias = dict[int, tuple[int, Any]]


def read_struct(file: IO[bytes]) -> Struct:
    """Raises ValueError, IndexError or RecursionError for damaged data."""
    fields: Struct = {}
    number = 0
    while head := file.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(file, I16)
        fields[number] = kind, None if kind in (TRUE, FALSE) else _read(file, kind)
    return fields


def write_struct(fields: Struct) -> bytes:
    parts = (
        bytes([kind]) + _write(I16, number) + (b"" if value is None else _write(kind, value))
        for number, (kind, value) in sorted(fields.items())
    )
    return b"".join(parts) + b"\0"


def _read(file: IO[bytes], kind: int) -> Any:
    if kind in (I16, I32, I64):
        zigzag = _read_size(file)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == STRUCT:
        return read_struct(file)
    if kind in (LIST, SET):
        size, inner = divmod(file.read(1)[0], 16)
        return inner, [_read(file, inner) for _ in range(_read_size(file) if size == _LONG_LIST else size)]
    if kind != BINARY and kind not in _FIXED_SIZES:
        raise ValueError("unknown kind of field")
    size = _FIXED_SIZES.get(kind) or _read_size(file)
    if len(data := file.read(size)) < size:
        raise ValueError("a field is cut off")
    return data


def _read_size(file: IO[bytes]) -> int:
    size = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        size |= (byte & 127) << shift
        if byte < 128:
            return size
    raise ValueError("a number has no end")


def _write(kind: int, value: Any) -> bytes:
    if kind in (I16, I32, I64):
        return _write_size((value << 1) ^ (value >> 63))
    if kind == STRUCT:
        return write_struct(value)
    if kind in (LIST, SET):
        inner, elements = value
        head = bytes([_LONG_LIST * 16 + inner]) + _write_size(len(elements))
        return head + b"".join(_write(inner, element) for element in elements)
    return (_write_size(len(value)) if kind == BINARY else b"") + bytes(value)


def _write_size(size: int) -> bytes:
    return bytes([size]) if size < 128 else bytes([size & 127 | 128]) + _write_size(size >> 7)
