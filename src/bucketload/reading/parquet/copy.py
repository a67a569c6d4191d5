"""Copies a Parquet file to a named file on disk.

DuckDB opens a file only by its path, and Lambda has no /dev/fd through which to reach a file without a name.
"""

import fcntl
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import IO, BinaryIO

from bucketload.reading.streams.spool import fill

_PREFIX, _SUFFIX = "bucketload-copy-", ".parquet"


@contextmanager
def named_copy(stream: BinaryIO) -> Iterator[IO[bytes]]:
    """Yields a copy of the stream, which is locked while it is in use.

    The lock ends with its process, however that ends.
    """
    folder = Path(gettempdir()).resolve()
    _remove_abandoned(folder)
    with NamedTemporaryFile(prefix=_PREFIX, suffix=_SUFFIX, dir=folder) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        fill(file, stream)
        yield file


def _remove_abandoned(folder: Path) -> None:
    """Deletes the copies that no process has locked.

    Lambda keeps /tmp after an invocation that it has killed, and has room for only one large file.
    """
    for path in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        # A reading that failed in this process holds its copy until its traceback is collected.
        gc.collect()
        # The copy may be in use, another user's, or gone by now.
        with suppress(BlockingIOError, PermissionError, FileNotFoundError):
            # An empty copy may be so new that it is not locked yet.
            if path.stat().st_size:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()
