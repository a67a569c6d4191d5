"""Loads a feed's files one after another in memory, to show which of them its guard would hold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from bucketload.error_text import with_place
from bucketload.feeds import Feed, FeedError
from bucketload.feeds.dated import date_in
from bucketload.reading import Unreadable
from bucketload.table.items.table_shape import TableShape
from bucketload.testing.loading import Loaded, load_into


class Night(NamedTuple):
    """What would become of one file."""

    file: Path
    # The status that the file's job would have, before any approval.
    status: str
    # Why the file would be held or refused, or why its job would fail.
    reasons: list[str]
    counts: dict[str, int]


def replay(feed: Feed, shape: TableShape | None, files: Sequence[Path]) -> Iterator[Night]:
    """Yields the outcome of each file. A held file is taken as approved, and a refused one changes nothing."""
    last: Loaded | None = None
    for file in sorted(files, key=lambda file: _date_of(feed, file)):
        try:
            loaded = load_into(shape, feed, file, after=last)
        except (Unreadable, FeedError) as error:
            yield Night(file, "refused", [str(error)], {})
            continue
        except Exception as error:
            yield Night(file, "failed", [with_place(error)], {})
            continue
        summary = loaded.judged.summary
        counts = {name: getattr(summary, name) for name in ("read", "added", "changed", "deleted", "rejected")}
        if 0 < summary.read == summary.rejected:
            yield Night(
                file, "refused", [f"every record is rejected, the first for {loaded.rejects[0].reason}"], counts
            )
            continue
        last = loaded
        yield Night(file, "held" if loaded.held else "partial" if loaded.rejects else "succeeded", loaded.held, counts)


def _date_of(feed: Feed, file: Path) -> datetime:
    """Returns the date that orders a dated feed's file. All other files are equal here, and so keep their order."""
    if feed.dated:
        # A file without a date is refused when it is loaded.
        with suppress(FeedError):
            return date_in(feed.without_scope(feed.prefix + file.name), feed.dated, datetime.now(UTC))
    return datetime.min.replace(tzinfo=UTC)
