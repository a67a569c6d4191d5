"""Turns the errors that a library raises for a damaged workbook into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from bucketload.reading.source import Unreadable


@contextmanager
def refusing_damage(errors: tuple[type[Exception], ...], place: str = "") -> Iterator[None]:
    try:
        yield
    except errors as error:
        cause = str(error)[:200] or type(error).__name__
        raise Unreadable(
            f"{place}the file is cut off, damaged or not an Excel workbook ({cause}). "
            "Save it as .xlsx, and upload the whole file again."
        ) from error
