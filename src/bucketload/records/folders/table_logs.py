"""Refuses the files of a table that keeps a log. Only the log says which of those files still hold its rows."""

from contextlib import suppress

from bucketload.reading import Unreadable
from bucketload.records.folders.parts import Objects

# This maps the name of each log's folder to the kind of table that has it.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def check_no_log_above(objects: Objects, key: str, top: str) -> None:
    """Raises `Unreadable` if the object's folder, or any above that up to `top`, has such a log.

    `top` is the partner's own folder, if there is one. A folder beside that is another partner's, whatever its name.
    """
    for folder in ("", *(key[: end + 1] for end, letter in enumerate(key) if letter == "/")):
        for log in TABLE_LOGS:
            if folder.startswith(top) and _holds_anything(objects, f"{folder}{log}/"):
                raise Unreadable(why_not_logged_table(folder, log))


def why_not_logged_table(folder: str, log: str) -> str:
    return (
        f"{folder}{log}/ shows that this is a {TABLE_LOGS[log]} table, whose files include rows that it has since "
        "changed or deleted. Export the table to a folder of plain Parquet or CSV, and load that"
    )


def _holds_anything(objects: Objects, folder: str) -> bool:
    # A shared bucket's policy may deny a listing above the prefix that the stack watches.
    with suppress(Unreadable):
        return next(objects.under(folder), None) is not None
    return False
