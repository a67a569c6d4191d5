"""Opens a DuckDB connection that can read one file and nothing else."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import duckdb

from bucketload.reading.source import Unreadable

MAX_FOOTER_BYTES = 16_000_000
TOO_WIDE = "too much of the Parquet file has to be unpacked at once. Write smaller row groups, or trim the rows."

_MAGIC = b"PAR1"
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,
    "preserve_insertion_order": True,
    # This is under half of the planner's memory. The copy may fill the disk, so nothing is spilled.
    "memory_limit": "768MB",
    "temp_directory": "",
    "enable_external_file_cache": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
_SESSION = """
    SET enable_progress_bar = false;
    SET streaming_buffer_size = '1MB';
    -- It would hold a whole row group in memory.
    SET disable_parquet_prefetching = true;
    SET enable_geoparquet_conversion = false;
    SET TimeZone = 'UTC';
    SET enable_external_access = false;
    SET lock_configuration = true;
"""


@dataclass(frozen=True)
class Engine:
    """A DuckDB connection, with the path of the one Parquet file that it may read."""

    connection: duckdb.DuckDBPyConnection
    path: str

    def query(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Runs SQL in which `$path` stands for the file. A new query ends the results of the one before it."""
        return self.connection.execute(sql, {"path": self.path})


@contextmanager
def opened(file: IO[bytes]) -> Iterator[Engine]:
    _check_ends(file)
    path = file.name
    with duckdb.connect(config=_SETTINGS) as connection:
        connection.execute("SET allowed_paths = ?", [[path]])
        connection.execute(_SESSION)
        try:
            yield Engine(connection, path)
        except (duckdb.Error, ValueError) as error:
            # An error met while streaming arrives wrapped in another, so its class says nothing.
            cause = str(error).rpartition("\nError: ")[2].partition("\n")[0].replace(path, "the file")
            if "Out of Memory" in cause:
                raise Unreadable(TOO_WIDE) from error
            raise Unreadable(
                f"the Parquet file is damaged, or uses a feature that cannot be read ({cause[:200]}). Write it again."
            ) from error


def _check_ends(file: IO[bytes]) -> None:
    """Refuses a file that is not Parquet, is encrypted or cut off, or has too large a footer.

    These messages are plainer than DuckDB's, and DuckDB would load a footer of any size.
    """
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
