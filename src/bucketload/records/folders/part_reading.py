"""Reads some parts of a folder one after another, as if they were one file."""

import hashlib
from base64 import b64encode
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO
from urllib.parse import unquote

from bucketload.feeds import Feed
from bucketload.feeds.survey.file_survey import Survey
from bucketload.feeds.survey.header import listed
from bucketload.reading import Layout, Row, Source, Unreadable
from bucketload.reading.part_names import is_part
from bucketload.reading.partitions import partitions_in, with_partitions
from bucketload.reading.source import EMPTY, NO_ROWS
from bucketload.reading.streams.text import count_line_ends
from bucketload.reading.streams.watched import observed
from bucketload.records.file_reading import MAX_NOTES, FileReading, open_for_loading
from bucketload.records.folders.listing import options_for
from bucketload.records.folders.parts import Folder, Objects, Part

DRAIN_BYTES = 1 << 20


class PartReading(FileReading):
    """Some parts of a folder that are being read as one file. The caller must close it."""

    def __init__(
        self, objects: Objects, folder: Folder, parts: Sequence[Part], feed: Feed, *, is_pack: bool = False
    ) -> None:
        self._objects, self._folder, self._options = objects, folder, options_for(feed, folder)
        self._notes: list[str] = []
        self._has_model = feed.model is not None
        self._starts: list[tuple[int, str]] = []
        # These are the key and the layout of the first part that has records or a header. If no part has either, the
        # layout has no columns, so no header is checked against the feed.
        self.first_part: str | None = None
        self._layout = Layout(self._options.format or "csv")
        self._rows = self._all_rows(parts)
        first = list(islice(self._rows, 1))
        try:
            survey = Survey(feed, self._layout, sees_all_rows=not is_pack)
        except Unreadable as error:
            self.close()
            raise (Unreadable(f"the part {self.first_part}: {error}") if self.first_part else error) from None
        super().__init__(Source(self._layout, chain(first, self._rows), self._notes), survey, self._starts)

    def close(self) -> None:
        self._rows.close()

    def _all_rows(self, parts: Sequence[Part]) -> Generator[Row]:
        ordinal = 0
        for part in parts:
            try:
                with self._objects.open(part) as stream:
                    read = self._rows_of if part.md5 is None else self._verified_rows_of
                    count, left_out = yield from read(part, stream, ordinal)
                most = count + max(left_out, 1) * self._folder.counts_headers
                if part.records is not None and not count <= part.records <= most:
                    raise Unreadable(f"it has {count:,} records, but the manifest says {part.records:,}")
            except Unreadable as error:
                raise Unreadable(f"the part {part.key}: {error}") from None
            ordinal += count

    def _verified_rows_of(self, part: Part, stream: BinaryIO, ordinal: int) -> Generator[Row, None, tuple[int, int]]:
        """Does what `_rows_of` does, and then refuses the part unless it has the MD5 that its manifest states."""
        md5 = hashlib.md5(usedforsecurity=False)
        counts = yield from self._rows_of(part, observed(stream, md5.update), ordinal)
        while unread := stream.read(DRAIN_BYTES):
            md5.update(unread)
        if b64encode(md5.digest()).decode() != part.md5:
            raise Unreadable("it does not match the manifest's checksum. Copy it again, and then the manifests")
        return counts

    def _rows_of(self, part: Part, stream: BinaryIO, ordinal: int) -> Generator[Row, None, tuple[int, int]]:
        """Yields a part's rows.

        It returns the number of records, and the number of other lines before and between them, such as a row of nulls.
        """
        options = self._options
        if is_part(part.key) and options.skip_rows is None:
            # A program has cut the part at any row, so its first and last rows are not units, totals or footnotes.
            options = replace(options, skip_rows="")
        try:
            source = open_for_loading(stream, part.key, options)
        except Unreadable as error:
            if str(error) not in (EMPTY, NO_ROWS) or self._options.trailer:
                raise
            return 0, 0
        if not self._has_model:
            inside = part.key.removeprefix(self._folder.root)
            names = [unquote(folder.partition("=")[0]) for folder in inside.split("/")[:-1]]
            source = with_partitions(source, partitions_in(inside, names))
        # What is taken for the header of an empty part may be its one record.
        if source.layout.columns and source.layout.format not in ("avro", "parquet") and options.columns is None:
            self._compare(part, source.layout)
        count, left_out = 0, 0
        previous: Row = (0, [])
        for count, row in enumerate(source.rows, 1):
            if count == 1:
                self._compare(part, source.layout)
                self._starts.append((ordinal, part.key))
            if row[0] > previous[0] + 1 and source.layout.format == "csv" and isinstance(previous[1], list):
                left_out += max(row[0] - previous[0] - 1 - count_line_ends("".join(previous[1])), 0)
            previous = row
            yield row
        if count and len(self._notes) < MAX_NOTES:
            self._notes += [note for note in source.notes if note not in self._notes]
        return count, left_out

    def _compare(self, part: Part, layout: Layout) -> None:
        if self.first_part is None:
            self.first_part, self._layout = part.key, layout
        check_alike(self._layout, self.first_part, layout)


def check_alike(first: Layout, first_key: str, other: Layout) -> None:
    """Raises `Unreadable` if a part's layout differs from that of the first part.

    A job has only one layout, and its format and separator decide how numbers are read.
    """
    name_own_fields = other.columns is None and first.columns is None
    if other == first or (name_own_fields and other.null_is_blank == first.null_is_blank):
        return
    if other.format != first.format or other.columns is None or first.columns is None:
        raise Unreadable(f"it is {other.format}, but {first_key} is {first.format}. All parts must be alike")
    if other.columns == first.columns:
        raise Unreadable(
            f"it is separated by {other.delimiter!r}, but {first_key} by {first.delimiter!r}. All parts must be alike"
        )
    extra = [name for name in other.columns if name not in first.columns]
    lacking = [name for name in first.columns if name not in other.columns]
    faults = [f"has {listed(extra)}"] * bool(extra) + [f"lacks {listed(lacking)}"] * bool(lacking)
    raise Unreadable(
        f"its columns are not those of {first_key}: it {' and '.join(faults) or 'has them in another order'}. "
        "If the parts have no header, set columns= on the feed"
    )
