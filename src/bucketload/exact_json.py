"""Reads and writes JSON without passing any number through a float."""

import base64
from datetime import date, time
from decimal import Decimal
from typing import Any

import simplejson


def dumps(value: Any, *, ascii_only: bool = True) -> str:
    """Returns JSON on one line. In ASCII it is safe in a terminal and can hold any text, even a lone surrogate."""
    return _ENCODERS[ascii_only].encode(value)


def loads(text: str | bytes) -> Any:
    return _DECODER.decode(text if isinstance(text, str) else text.decode())


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value)


# The encoders are made once, because making one takes as long as encoding a record.
_ENCODERS = {
    ascii_only: simplejson.JSONEncoder(
        ensure_ascii=ascii_only,
        use_decimal=True,
        # With no encoding, bytes are passed to `_plain`. The type stubs do not allow None here.
        encoding=None,  # type: ignore[arg-type]
        default=_plain,
        ignore_nan=True,
    )
    for ascii_only in (True, False)
}
_DECODER = simplejson.JSONDecoder(parse_float=Decimal)
