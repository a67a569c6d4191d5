"""Takes a record through three steps: parsing its row, calling the handler, and making its changes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

from bucketload.error_text import shorten
from bucketload.feeds import Context, Feed, Reject, RetryLater
from bucketload.feeds.errors import ModelReject
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.shaper import Result, Shaper
from bucketload.feeds.unread import NamesRead, columns_read, without_unread
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading import BadRecord, Broken, Layout, Row, as_found, decode_row, to_record
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.destination import Destination
from bucketload.records.folders.starts import Starts, part_of
from bucketload.records.handler_calls import Overdue
from bucketload.records.record_ids import RecordIds
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.changes import Change
from bucketload.table.items.order_values import order_text

WITHHELD = " (the row is not kept, since it may hold what the feed does not read)"
_BACKSLASH = ord("\\")


# Preparing a record gives its changes (an empty list if it is skipped), its reject, or what the user's code raised.
Prepared: TypeAlias = list[Change] | RejectedRecord | BaseException
# This is the record as the handler is to get it, followed by its line, its id and its `order_by` values as text.
_Read: TypeAlias = tuple[Any, int, str, str]


class CallFailed(Exception):
    """The error of each record in a batch whose handler has raised, when it is not known which record caused it."""


class Preparer:
    """Makes the changes of one job's records. It can be used from several threads."""

    def __init__(
        self, destination: Destination, feed: Feed, layout: Layout, ids: RecordIds | None = None, starts: Starts = ()
    ) -> None:
        self._starts, self._scope = starts, feed.scope
        self._destination, self._layout, self.ids = destination, layout, ids
        conventions = Conventions.model_validate_json(destination.conventions)
        self._shaper = Shaper(feed, layout, conventions, destination.uploaded_at.year)
        self._maker = destination.change_maker(feed, layout)
        self._names_read, self._order_names = Terms.of(feed).names_read, feed.order_names

    def prepare(self, ordinal: int, staged: bytes) -> Prepared:
        try:
            if (read := self._read(staged)) is None:
                return []
            parsed, line, record_id, order = read
            context = self._context(ordinal, line) if self._shaper.takes_context else None
            return self._maker.make(self._shaper.handle(parsed, context), ordinal, line, record_id, order)
        except BaseException as error:
            return self._failed(ordinal, staged, error)

    def prepare_batch(self, rows: Sequence[tuple[int, bytes]]) -> list[Prepared]:
        """Prepares staged rows, given with their ordinals, in one call of the handler. Returns one result for each."""
        prepared: list[Prepared] = [[] for _ in rows]
        valid: dict[int, _Read] = {}
        for place, (ordinal, staged) in enumerate(rows):
            try:
                if read := self._read(staged):
                    valid[place] = read
            except BaseException as error:
                prepared[place] = self._failed(ordinal, staged, error)

        contexts = (self._context(rows[place][0], line) for place, (_, line, _, _) in valid.items())
        results = self._handle_batch([read[0] for read in valid.values()], contexts) if valid else []
        for (place, (_, line, record_id, order)), handled in zip(valid.items(), results, strict=True):
            try:
                if isinstance(handled, BaseException):
                    raise handled
                prepared[place] = self._maker.make(handled, rows[place][0], line, record_id, order)
            except BaseException as error:
                prepared[place] = self._failed(*rows[place], error)
        return prepared

    def _read(self, staged: bytes) -> _Read | None:
        """Parses a staged row for the handler, or returns None for a row that is skipped."""
        line, payload = decode_row(staged)
        if type(payload) is Broken and payload.skipped:
            return None
        record = to_record(payload, self._layout)
        record_id = self.ids.of_record(record) if self.ids else ""
        # The staged row is JSON, where a double quote in a value has a backslash in front.
        parsed = self._shaper.parse(record, _BACKSLASH in staged)
        return parsed, line, record_id, self._order(parsed) if self._order_names else ""

    def _handle_batch(
        self, records: Sequence[Any], contexts: Iterable[Context]
    ) -> Sequence[list[Result] | BaseException]:
        """Returns for each record the fields of its items, or what the handler has raised."""
        try:
            return self._shaper.handle_batch(records, contexts)
        except BaseException as error:
            concerns_all = isinstance(error, RetryLater | Overdue | KeyboardInterrupt)
            return [error if concerns_all or len(records) == 1 else CallFailed()] * len(records)

    def _order(self, parsed: object) -> str:
        """Returns the record's `order_by` values as text. Call it before the handler, which may change the record."""
        values = [reduce(_part_of, name.split("."), parsed) for name in self._order_names]
        return order_text(self._order_names, values, self._destination.uploaded_at)

    def _context(self, ordinal: int, line: int) -> Context:
        key = part_of(self._starts, ordinal) or self._destination.object_key
        return Context(self._destination.job, key, line, self._destination.uploaded_at, dict(self._scope))

    def _failed(self, ordinal: int, staged: bytes, error: BaseException) -> Prepared:
        """Returns a reject if the error is a fault of the record, or else the error itself.

        Only KeyboardInterrupt is raised again, so even SystemExit and asyncio's CancelledError fail just their own
        record.
        """
        if isinstance(error, KeyboardInterrupt):
            raise error
        if isinstance(error, ModelReject):
            return replace(self.reject(ordinal, staged, str(error)), faulty_fields=error.fields)
        return self.reject(ordinal, staged, str(error)) if isinstance(error, BadRecord | Reject | Unstorable) else error

    def reject(self, ordinal: int, staged: bytes, reason: str) -> RejectedRecord:
        return for_list(decode_row(staged), ordinal, reason, self._layout, self._names_read)

    def line(self, staged: bytes) -> int:
        return decode_row(staged)[0]


def for_list(row: Row, ordinal: int, reason: str, layout: Layout, names_read: NamesRead) -> RejectedRecord:
    """Returns a row as a reject that may be stored and shown, which is without what its feed does not read."""
    line, payload = row
    found, reason = as_found(payload, layout), shorten(reason, 1000)
    if isinstance(found, dict):
        return RejectedRecord(line, ordinal, reason, without_unread(found, names_read))
    # In a broken row, nobody can tell which column a value belongs to.
    if names_read is not None and (layout.columns is None or _drops_some(layout.columns, names_read)):
        return RejectedRecord(line, ordinal, reason + WITHHELD, None)
    return RejectedRecord(line, ordinal, reason, found)


def _part_of(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def _drops_some(columns: Sequence[str], names_read: dict[str, Any]) -> bool:
    return any(names_read.values()) or len(columns_read(columns, names_read)) < len(columns)
