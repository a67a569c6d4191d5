"""Finds the parts of a marker's folder, and checks all that can be checked before they are read."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bucketload.feeds import Feed, match
from bucketload.feeds.markers import producer_of
from bucketload.feeds.matching import partners_folder
from bucketload.reading import ReadOptions, Unreadable, check_size, open_source
from bucketload.records.folders.dynamodb_export import dynamodb_folder
from bucketload.records.folders.partition_folders import outer_folders, partition_above_date, whole_snapshot_markers
from bucketload.records.folders.parts import (
    MOST_BYTES,
    MOST_PARTS,
    MOST_RECORDS,
    MOST_REVIEWED_RECORDS,
    Folder,
    Objects,
    Part,
    folder_of,
    not_the_feeds,
    too_many_parts,
)
from bucketload.records.folders.redshift import redshift_folder
from bucketload.records.folders.spark import check_all_uploaded_together, spark_folder


def list_folder(
    objects: Objects,
    marker: Part,
    feed: Feed,
    feeds: Sequence[Feed],
    is_ignored: Callable[[str], bool],
    choose: Callable[[Folder], Folder] | None = None,
) -> Folder:
    """Returns the folder that a marker completes, or raises `Unreadable`.

    `is_ignored` says whether an object would start no job under any feed. `choose` leaves out the parts that the job is
    not to load, and the limits apply to the others.
    """
    if partition := partition_above_date(feed, marker.key):
        raise Unreadable(
            f"{partition} is named like a partition, and a snapshot would delete the rows of all others. Put the "
            "date's folder above it. If it holds the whole snapshot, make it the feed's prefix"
        )
    if whole := whole_snapshot_markers(feed, marker.key):
        raise Unreadable(
            f"its folder is named like a partition, and a snapshot would delete the rows of all others. "
            f"Write {whole[-1]} once all partitions are there. If this folder is the whole snapshot, "
            "take the = out of its name, end the feed's prefix with that =, or let `dated` read the folder's date"
        )

    may_read = partial(is_feeds_object, feed, feeds, is_ignored)
    match producer_of(marker.key):
        case "redshift":
            folder = redshift_folder(objects, marker, may_read)
        case "dynamodb":
            folder = dynamodb_folder(objects, marker.key, may_read)
        case _:
            folder = spark_folder(
                objects, marker.key, may_read, partners_folder(feeds or [feed.definition], marker.key)
            )
            if feed.snapshot:
                check_all_uploaded_together(objects, marker, folder)
    folder = folder.but(parts=tuple(sorted(folder.parts, key=lambda part: (part.write, part.key))))
    for key, times in Counter(part.key for part in folder.parts).items():
        if times > 1:
            raise Unreadable(f"the manifest names {key} twice")
        if not may_read(key):
            raise not_the_feeds(key)
    folder = choose(folder) if choose else folder
    parts, options = folder.parts, options_for(feed, folder)
    if len(parts) > MOST_PARTS:
        raise too_many_parts()
    check_totals(feed.reviewed, sum(part.records or 0 for part in parts), sum(part.size for part in parts))
    for part in parts:
        try:
            check_size(part.key, part.size, options)
        except Unreadable as error:
            raise Unreadable(f"the part {part.key}: {error}") from None
    # A part gets the same fields from its path, whether its partition's marker loads it or its table's.
    outer = outer_folders(marker.key, feed.prefix) if producer_of(marker.key) == "spark" and not feed.snapshot else []
    return folder.but(root=outer[-1] if outer else folder_of(marker.key), delimiter=_delimiter(objects, parts, options))


def is_feeds_object(feed: Feed, feeds: Sequence[Feed], is_ignored: Callable[[str], bool], key: str) -> bool:
    owner = match(feeds or [feed], key)
    return owner is not None and owner.label == feed.label and not is_ignored(key)


def _delimiter(objects: Objects, parts: Sequence[Part], options: ReadOptions) -> str | None:
    """Returns the separator of the largest part, if the parts have no header and the feed sets no separator.

    Without a header, a part of only a few rows may fit two separators.
    """
    if options.columns and not options.delimiter and len(parts) > 1:
        largest = max(parts, key=lambda part: part.size)
        # What is wrong with the part is reported when it is staged.
        with suppress(Unreadable), objects.open(largest) as stream:
            source = open_source(stream, largest.key, options)
            return source.layout.delimiter if next(source.rows, None) else None
    return None


def options_for(feed: Feed, folder: Folder) -> ReadOptions:
    options = feed.read_options()
    return replace(
        options,
        format=options.format or folder.format,
        columns=options.columns or folder.columns,
        delimiter=options.delimiter or folder.delimiter,
    )


def check_totals(reviewed: bool, records: int, size: int) -> None:
    most = MOST_REVIEWED_RECORDS if reviewed else MOST_RECORDS
    if records > most:
        kind = "a reviewed job" if reviewed else "a job"
        raise Unreadable(f"the folder has {records:,} records, and {kind} takes {most:,}. Split it into several")
    if size > MOST_BYTES:
        raise Unreadable(f"the folder has {size:,} bytes, and a job takes {MOST_BYTES:,}. Split it into several")
