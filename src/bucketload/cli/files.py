"""Turns the paths on a command line into files with their object keys."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.object_keys import key_for
from bucketload.cli.output.terminal import say
from bucketload.client.inbox.folders import names_a_job
from bucketload.client.uploads import LocalFile
from bucketload.feeds.markers import producer_of
from bucketload.jobs.check.local_objects import LocalObjects
from bucketload.jobs.plan.uploads import is_marker
from bucketload.records.folders.bookkeeping_files import is_in_leftovers
from bucketload.records.folders.partition_folders import outer_markers
from bucketload.records.folders.table_logs import TABLE_LOGS, is_log, why_not_logged_table
from bucketload.records.folders.write_order import in_write_order

NAMES_SHOWN = 5


def local_files(paths: Sequence[Path], prefix: str) -> list[LocalFile]:
    """Returns each file with its object key. A folder's files keep their paths within it."""
    found = []
    for path in paths:
        if path.is_dir():
            found += _in_folder(path, prefix)
        elif is_marker(key := key_for(prefix, path.name)):
            raise WrongUsage(
                f"{path}: {key} is the name of a hidden or bookkeeping file, which starts no job. "
                "Rename the file, or give another prefix"
            )
        else:
            found.append(LocalFile(path, key))
    return found


def _in_folder(folder: Path, prefix: str) -> list[LocalFile]:
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    _check_no_table_log(folder)
    markers = set(filter(names_a_job, names))
    found, left_out = [], []
    for name in names:
        key, is_hidden = key_for(prefix, name), "/." in f"/{name}"
        if not (is_hidden or is_marker(key)):
            found.append(LocalFile(folder / name, key))
        elif markers.intersection(outer_markers(name)):
            # The table's own marker covers this partition.
            left_out.append(key)
        elif markers and not (is_hidden or is_in_leftovers(key)) and (producer_of(key) or "/_committed_" in f"/{key}"):
            found.append(LocalFile(folder / name, key, is_bookkeeping=True))
        else:
            left_out.append(key)
    if left_out:
        more = f" and {len(left_out) - NAMES_SHOWN:,} more" if len(left_out) > NAMES_SHOWN else ""
        say(f"{folder}: left out as hidden or bookkeeping files: {', '.join(left_out[:NAMES_SHOWN])}{more}", "dim")
    if not found:
        raise WrongUsage(f"{folder}: there are no files to load in this folder")
    if any(producer_of(name) == "spark" for name in markers):
        found = _oldest_write_first(found)
    # The markers are sent last, because a marker says that all the other files are there.
    return sorted(
        found, key=lambda file: (file.is_bookkeeping, producer_of(file.key) is not None, names_a_job(file.key))
    )


def _oldest_write_first(files: Sequence[LocalFile]) -> list[LocalFile]:
    """Sorts parts in the order in which they were written, which a stack takes from the times of their uploads."""
    by_key = {file.key: file for file in files}
    objects = LocalObjects({file.key: file.path for file in files}, marker="")
    return [by_key[part.key] for part in in_write_order(list(objects.under("")))]


def _check_no_table_log(folder: Path) -> None:
    """Refuses a folder that belongs to a table with a log. The stack would get the files without that log."""
    whole = folder.resolve()
    for log in TABLE_LOGS:
        for found in (*whole.rglob(log), *(above / log for above in whole.parents)):
            if found.is_dir() and is_log(log, _names_in(found)):
                raise WrongUsage(f"{folder}: {why_not_logged_table(f'{found.parent}/', log)}")


def _names_in(folder: Path) -> Iterator[str]:
    # A folder above the upload's may be another user's.
    with suppress(PermissionError):
        yield from (file.name for file in folder.iterdir())


def only_marker(folder: Path, files: Sequence[LocalFile]) -> str:
    """Returns the key of a folder's marker. It refuses a folder that has none, or more than one."""
    markers = [file.key for file in files if names_a_job(file.key)]
    if not markers:
        raise WrongUsage(f"{folder} has no _SUCCESS or manifest, so it is not one load. Name one of its files")
    if len(markers) > 1:
        raise WrongUsage(f"{folder} holds {len(markers):,} loads, such as {markers[0]}. Name a folder with one")
    return markers[0]


def not_a_folder_feed(marker: str) -> Problem:
    return WrongUsage(
        f"no feed with folder=True takes {marker}, so each part would be a job. Give --prefix, or name one part"
    )
