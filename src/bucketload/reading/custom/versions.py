"""Tells one version of a feed's reader from another, so that a folder's parts are not read by two versions."""

import hashlib
import inspect
from contextlib import suppress
from functools import partial
from pathlib import Path

from bucketload.reading.source import Reader


def version_of(reader: Reader | None) -> str:
    """Returns the reader's name and a digest of the file that defines it. Both are the same in every process."""
    if reader is None:
        return ""
    inner = inspect.unwrap(reader.func if isinstance(reader, partial) else reader)
    defined = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner)
    source = b""
    # A built-in function has no file.
    with suppress(TypeError, OSError):
        source = Path(inspect.getfile(defined)).read_bytes()
    return f"{defined.__qualname__} {hashlib.sha256(source).hexdigest()}"
