"""Refuses the files of a table that keeps a log. Only the log says which of those files still hold its rows."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from bucketload.reading import Unreadable
from bucketload.records.folders.bookkeeping_files import ICEBERG_FILES
from bucketload.records.folders.parts import Objects

# This maps the name of each log's folder to the kind of table that has it.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}
# The files of such tables have these extensions.
TABLE_FILES = (".parquet", ".avro")
_ICEBERG_FILE = re.compile(ICEBERG_FILES)
# This many names of a folder are enough to tell, and fit in one reply of S3.
_NAMES_LOOKED_AT = 100


def is_log(log: str, names: Iterable[str]) -> bool:
    """Returns whether a folder with these files is a table's log. Anyone may name a folder `metadata`."""
    return any(log != "metadata" or _ICEBERG_FILE.fullmatch(name) for name in islice(names, _NAMES_LOOKED_AT))


def check_no_log_above(objects: Objects, key: str, top: str) -> None:
    """Raises `Unreadable` if the object's folder, or any above that up to `top`, has such a log.

    `top` is the partner's own folder, if there is one. A folder beside that is another partner's, whatever its name.
    """
    for folder in ("", *(key[: end + 1] for end, letter in enumerate(key) if letter == "/")):
        for log in TABLE_LOGS:
            if folder.startswith(top) and _has_log(objects, folder, log):
                raise Unreadable(why_not_logged_table(folder, log))


def why_not_logged_table(folder: str, log: str) -> str:
    return (
        f"{folder}{log}/ shows that this is a table of {TABLE_LOGS[log]}, whose files include rows that it has since "
        "changed or deleted. Export the table to a folder of plain Parquet or CSV, and load that"
    )


def _has_log(objects: Objects, folder: str, log: str) -> bool:
    prefix = f"{folder}{log}/"
    # A shared bucket's policy may deny a listing above the prefix that the stack watches.
    with suppress(Unreadable):
        return is_log(log, (found.key.removeprefix(prefix) for found in objects.under(prefix)))
    return False
