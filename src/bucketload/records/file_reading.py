"""Reads a whole file for a feed, and keeps what the reading has settled."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from bucketload.error_text import shorten
from bucketload.feeds import Feed
from bucketload.feeds.survey.file_survey import Survey
from bucketload.frozen import Frozen
from bucketload.reading import ReadOptions, Row, Source, Unreadable, check_size, open_source
from bucketload.reading.amendment_files import NOT_AN_UPLOAD, ROW, check_row_not_reject
from bucketload.records.chunks import MAX_CHUNKS, ChunkRef, cut, usual_chunks
from bucketload.records.sampling import Sample
from bucketload.table.items.reserved_names import reserved

MAX_NOTES, MAX_NOTE = 20, 500


class FileContents(Frozen):
    """The facts about a job's file that are known once all of it has been read."""

    # This is None until the whole file has been read.
    chunks: int | None = None
    read: int = 0
    # This is the file's `Conventions` as JSON, which say how it writes numbers and dates.
    conventions: str = "{}"
    notes: tuple[str, ...] = ()
    # This is a hash of the file's rows, by which a review recognises a copy of an earlier file.
    digest: str = ""


class StagedFile(NamedTuple):
    """The result of reading a whole file and cutting it into chunks, with a sample of its rows."""

    contents: FileContents
    chunks: list[ChunkRef]
    sample: Sample
    # This is the size of all chunks together, in bytes.
    size: int


@dataclass
class FileReading:
    """A file that is being read for a feed."""

    source: Source
    survey: Survey
    # In a folder, this has the ordinal of the first record of each part read so far, with the part's key.
    starts: Sequence[tuple[int, str]] = ()

    @staticmethod
    def open(stream: BinaryIO, key: str, size: int, feed: Feed) -> "FileReading":
        options = feed.read_options()
        check_size(key, size, options)
        source = open_for_loading(stream, key, options)
        try:
            return FileReading(source, Survey(feed, source.layout))
        except Unreadable as error:
            raise _with_notes(error, source) from None

    def stage(
        self,
        feed: Feed,
        keep: Callable[[ChunkRef, bytearray], object],
        *,
        reviewed: bool = False,
        usual: int = MAX_CHUNKS,
    ) -> StagedFile:
        """Reads the whole file, and hands each chunk with its rows to `keep`."""
        chunks, sample, size = [], Sample(), 0
        digest = hashlib.sha256(repr(self.source.layout).encode())
        usual = min(usual, usual_chunks(reviewed=reviewed, has_handler=bool(feed.handler)))
        for chunk, rows in cut(self.rows(), feed.chunk_records, usual=usual):
            digest.update(rows if reviewed else b"")
            chunks.append(chunk)
            size += len(rows)
            sample.offer(rows, chunk.size)
            keep(chunk, rows)
        contents = self.findings().but(chunks=len(chunks), read=sum(chunk.size for chunk in chunks))
        contents = contents.but(digest=digest.hexdigest()[:16]) if reviewed else contents
        return StagedFile(contents, chunks, sample, size)

    def rows(self) -> Iterator[Row]:
        try:
            return self.survey.watch(self.source.rows)
        except Unreadable as error:
            raise _with_notes(error, self.source) from None

    def ordinals(self, count: int) -> list[int] | None:
        """Returns the ordinals of the next `count` rows, or None if the rows are simply numbered in order."""
        return None

    def fixes(self) -> list[int]:
        """Returns the ordinals of the rejects that the file corrects. Only an amendment has any."""
        return []

    def findings(self) -> FileContents:
        """Returns the file's conventions and notes. Call it once all rows are read."""
        notes = [*self.survey.notes(), *self.source.notes]
        if len(notes) > MAX_NOTES:
            notes[MAX_NOTES - 1 :] = [f"{len(notes) - MAX_NOTES + 1:,} more notes are left out."]
        conventions = self.survey.conventions().model_dump_json()
        return FileContents(conventions=conventions, notes=tuple(shorten(note, MAX_NOTE) for note in notes))


def open_for_loading(stream: BinaryIO, key: str, options: ReadOptions) -> Source:
    source = open_source(stream, key, options)
    if ROW in (source.layout.columns or ()):
        raise Unreadable(NOT_AN_UPLOAD)
    if ours := reserved(source.layout.columns or ()):
        raise Unreadable(f"the column {ours[0]!r} has a name that is reserved for bucketload. Rename it")
    return replace(source, rows=chain(map(check_row_not_reject, islice(source.rows, 1)), source.rows))


def _with_notes(error: Unreadable, source: Source) -> Unreadable:
    """Returns the error with the reader's notes added.

    A header may be wrong because of which sheet or which line was taken, and the notes say so.
    """
    return Unreadable(". ".join([str(error), *source.notes[:MAX_NOTES]]))
