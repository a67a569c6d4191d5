"""Lets a long run go on after a failure, and remembers it for the end."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

NOTED: list[str] = []


@contextmanager
def noted(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        NOTED.append(f"{what}: {error!r:.300}")
