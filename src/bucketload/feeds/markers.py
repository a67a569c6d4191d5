"""Recognises markers, which are the objects whose arrival says that a folder of parts is complete."""

import re
from typing import Literal, TypeAlias

Producer: TypeAlias = Literal["spark", "redshift", "dynamodb"]

_MARKERS: dict[Producer, re.Pattern[str]] = {
    "spark": re.compile(r"_SUCCESS"),
    "redshift": re.compile(r"(?!\.).*manifest"),
    "dynamodb": re.compile(r"manifest-(summary|files)\.(json|md5|checksum)"),
}


def producer_of(key: str) -> Producer | None:
    """Returns the kind of tool that writes an object of this name, or None if it is no marker or manifest."""
    name = key.rpartition("/")[2]
    return next((producer for producer, pattern in _MARKERS.items() if pattern.fullmatch(name)), None)
