"""The way of a record from its file to its items, the same for a load and a dry run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple

from bucketload.feeds import Context, Feed, Reject, match
from bucketload.feeds.conventions import Conventions
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.survey import Survey
from bucketload.jobs.models import Job, Upload
from bucketload.observe import shorten
from bucketload.reading import BadRecord, Layout, Row, Source, Unreadable, as_found, check_size, open_source, to_record
from bucketload.table.items import Item, ItemMaker, reserved
from bucketload.table.values import Unstorable

# Stands in where a file is under no feed.
AS_IT_IS = Feed(prefix="", name="(no feed)")
MAX_NOTES, MAX_NOTE = 20, 500


def feed_for(feeds: Sequence[Feed], key: str) -> Feed:
    return match(feeds, key) or AS_IT_IS


@dataclass(frozen=True)
class Reading:
    """A file that is being read for a feed."""

    source: Source
    survey: Survey

    @classmethod
    def open(cls, stream: BinaryIO, upload: Upload, feed: Feed) -> "Reading":
        options = feed.read_options()
        check_size(upload.key, upload.size, options)
        source = open_source(stream, upload.key, options)
        if ours := reserved(source.layout.columns or ()):
            raise Unreadable(f"the column {ours[0]!r} has a name that is reserved for bucketload. Rename it")
        try:
            return cls(source, Survey(feed, source.layout))
        except Unreadable as error:
            # The cause may be which sheet or which line was taken.
            raise Unreadable(". ".join([str(error), *source.notes])) from None

    def rows(self) -> Iterator[Row]:
        return self.survey.watch(self.source.rows)

    def findings(self) -> dict[str, Any]:
        """The fields of the job that are known once all rows are read."""
        notes = [*self.source.notes, *self.survey.notes()]
        return {
            "conventions": self.survey.conventions().model_dump_json(),
            "notes": tuple(shorten(note, MAX_NOTE) for note in notes[:MAX_NOTES]),
        }


class Rejection(NamedTuple):
    reason: str


class Preparer:
    """Makes the items of one job's records. It can be used from several threads."""

    def __init__(self, job: Job, feed: Feed, layout: Layout) -> None:
        self._job = job
        self._layout = layout
        self._shaper = Shaper(feed, layout, Conventions.model_validate_json(job.conventions))
        self._maker = ItemMaker(job.id, feed.id, feed.key_names, job.place)
        self._uploaded_at = datetime.fromtimestamp(job.upload.second, UTC)

    def prepare(self, row: Row, ordinal: int) -> list[Item] | Rejection:
        """No items means skipped. Whatever else the user's code raises passes through."""
        line, payload = row
        try:
            parsed = self._shaper.parse(to_record(payload, self._layout))
            results = self._shaper.handle(
                parsed, lambda: Context(self._job.id, self._job.upload.key, line, self._uploaded_at)
            )
            return self._maker.make(results, ordinal)
        except (BadRecord, Reject, Unstorable) as error:
            return Rejection(str(error))

    def reject(self, row: Row, ordinal: int, reason: str) -> dict[str, Any]:
        """The entry for the reject list."""
        line, payload = row
        found = as_found(payload, self._layout)
        return {"line": line, "reason": shorten(reason, 1000), "record": found, "ordinal": ordinal}
