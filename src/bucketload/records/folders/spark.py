"""Lists a folder that Spark, Hadoop or Databricks has finished with `_SUCCESS`.

No manifest names the parts, so they are whatever lies in the folder.
"""

import re
from collections.abc import Callable

from pydantic import BaseModel, ValidationError

from bucketload.feeds.markers import producer_of
from bucketload.reading import Unreadable
from bucketload.records.folders.manifests import manifest_of
from bucketload.records.folders.partition_folders import PARTITIONS
from bucketload.records.folders.parts import Folder, Objects, Part, folder_of, missing, read_whole
from bucketload.records.folders.table_logs import TABLE_LOGS, check_no_log_above, is_log, why_not_logged_table
from bucketload.records.folders.write_order import in_write_order

# This matches hidden files and folders, which Spark itself does not read.
_HIDDEN = re.compile(r"(^|/)(\.|_[^=/]*(/|$))")
_LOG_IN_PARTITION = re.compile(rf"(?P<table>{PARTITIONS.pattern})(?P<log>{'|'.join(map(re.escape, TABLE_LOGS))})/")
_COMMIT = re.compile(r"(^|/)_committed_[0-9a-f-]+$")


class _Commit(BaseModel):
    added: list[str] = []
    removed: list[str] = []


class UploadedParts(BaseModel):
    """The names of the parts that `bucketload upload` has uploaded, which it writes into `_SUCCESS`.

    It does so if the folder may hold other parts too.
    """

    uploaded_by_bucketload: list[str]


def is_hidden(name: str) -> bool:
    return _HIDDEN.search(name) is not None


def why_not_among(other_part: str) -> str:
    return (
        f"{other_part} is there from an earlier upload, and would load as part of this snapshot. "
        "Give this upload a --prefix of its own"
    )


def check_all_uploaded_together(objects: Objects, marker: Part, folder: Folder) -> None:
    """Raises `Unreadable` if the marker lists the parts that were uploaded with it, and the folder has others."""
    content = read_whole(objects, marker) if marker.size else b""
    try:
        names = set(UploadedParts.model_validate_json(content).uploaded_by_bucketload)
    except ValidationError:
        return
    for part in folder.parts:
        if part.key.removeprefix(folder_of(marker.key)) not in names:
            raise Unreadable(why_not_among(part.key))


def spark_folder(objects: Objects, marker: str, is_data: Callable[[str], bool], top: str) -> Folder:
    check_no_log_above(objects, marker, top)
    folder = folder_of(marker)
    parts: dict[str, Part] = {}
    commits = []
    other_loads = set()
    for found in objects.under(folder):
        name = found.key[len(folder) :]
        # A folder inside with a marker of its own is another load, unless it is a partition.
        if producer_of(name) and not PARTITIONS.fullmatch(folder_of(name)):
            other_loads.add(folder_of(found.key))
        elif _COMMIT.search(name) and not (found.late or is_hidden(folder_of(name))):
            commits.append(found)
        elif is_data(found.key) and not is_hidden(name):
            parts[found.key] = found
        elif (log := _LOG_IN_PARTITION.match(name)) and is_log(log["log"], [name[log.end() :]]):
            raise Unreadable(why_not_logged_table(folder + log["table"], log["log"]))
    others = tuple(other_loads)
    commits = [commit for commit in commits if not commit.key.startswith(others)]
    chosen = [part for part in _committed(objects, commits, parts, is_data) if not part.key.startswith(others)]
    strays = {part.key for part in chosen if not PARTITIONS.fullmatch(folder_of(part.key.removeprefix(folder)))}
    if stray := next((part for part in chosen if part.key in strays and part.size), None):
        raise Unreadable(
            f"{stray.key} lies in a subfolder that is not named name=value, so it may not belong to the load. "
            "Move it beside the parts or out of the folder, and write the marker again"
        )
    chosen = [part for part in chosen if part.key not in strays]
    if late := next((part for part in chosen if part.late), None):
        raise Unreadable(
            f"the part {late.key} was written after {marker}, so the folder may not be whole. Write the marker last"
        )
    if not chosen:
        raise Unreadable("the folder has no part that its feed takes. Write the parts first, and the marker last")
    return Folder(parts=tuple(in_write_order(chosen, objects.seconds_written(marker))))


def _committed(
    objects: Objects, commits: list[Part], parts: dict[str, Part], is_data: Callable[[str], bool]
) -> list[Part]:
    """Returns the parts that count.

    In a folder where Databricks lists the files that it has added and removed, only those that are added and not
    removed count.
    """
    added: set[str] = set()
    removed: set[str] = set()
    for found in commits:
        commit = manifest_of(_Commit, read_whole(objects, found), found.key)
        added.update(folder_of(found.key) + name for name in commit.added)
        removed.update(folder_of(found.key) + name for name in commit.removed)
    wanted, listed = set(filter(is_data, added - removed)), {folder_of(found.key) for found in commits}
    if lost := wanted - parts.keys():
        raise missing(min(lost))
    return [part for key, part in parts.items() if key in wanted or folder_of(key) not in listed]
