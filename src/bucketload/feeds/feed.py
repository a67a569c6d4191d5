"""Defines a feed, which says which files to expect and what to do with their records.

`import bucketload` runs this module, so Pydantic and the readers are imported only where they are used.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from bucketload.feeds.markers import producer_of
from bucketload.feeds.scopes.placeholders import plain_name, stored_name
from bucketload.feeds.settings.checks import check_settings
from bucketload.feeds.settings.feed_settings import FeedSettings

if TYPE_CHECKING:
    from bucketload.reading.source import ReadOptions, ValueShape


@dataclass(frozen=True)
class Context:
    """The place that a record comes from. A handler gets it if it takes a second argument.

    Attributes:
        job: The id of the job that loads the file.
        key: The object key of the file, or of the folder's part.
        line: The line on which the record starts, counted from 1.
        uploaded_at: When the file was uploaded.
        scope: The values of the prefix's placeholders, such as {"supplier": "acme"}. It is empty if there are none.
    """

    job: str
    key: str
    line: int
    uploaded_at: datetime
    scope: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Feed(FeedSettings):
    """The files under one prefix, and how their records become items.

    Attributes:
        prefix: The start of the object keys. The longest match wins. With a placeholder, as in
            "suppliers/{supplier}/", the feed has a scope for each folder of that place.
        pattern: A shell pattern that the file's name must match too, such as "prices_*.csv".
        key: The field that identifies an item, or a pair for partition and sort key.
        model: A Pydantic model that gives the fields their types.
        handler: Gets each record, and returns an item, a list of items, or None to skip it.
        batch: The handler gets a list of up to so many records, and returns a list with one result for each.
        table: The name of an existing table to write to, in place of the stack's own.
        mode: With `table`: "replace" writes whole items, "merge" only the feed's own fields, and "update" does so
            only for items that exist.
        fields: The fields that a merge owns, where they are not the model's.
        snapshot: Each file is the whole feed: only differences are written, and absent items are deleted. It
            implies `review`, and needs a key or a table.
        review: Works out and judges a whole file before its first write. A `Review` sets the limits.
        id: The column or columns that identify a record, where a handler computes the keys. Default: the key.
        verify: The share of a snapshot's unchanged items that is read back from the table in each load.
        volatile: Fields that are not compared, such as the time of an export.
        dated: The form of a date in the object key that orders the files, such as "%Y-%m-%d".
        expected: A cron expression for the deadlines by which a file must have loaded, such as "0 6 * * MON-FRI".
        timezone: The time zone of `expected`, such as "Europe/Berlin".
        order_by: The field of the model, or a tuple of them, that orders the records, such as "changed_at".
        deletes: The handler may return `Delete`, and no older row brings a deleted item back.
        folder: A folder of parts is one load, which `_SUCCESS` or a manifest starts.
        receipts: Each file's sender is told what became of it, in the stack's bucket for receipts.
        read_share: The share of the table's read capacity that a review may use.
        write_limit: The most write units a second for this feed, over all workers and jobs.
        write_share: The share of the table's capacity to use: all of the stack's own table, at most half of another.
        records_per_second: The most records a second that the handler gets, over all workers and jobs.
        handler_seconds: How long one handler call usually takes, for the number of workers and the estimate.
        max_wait: The seconds that one chunk may wait in all, through `RetryLater`.
        format: The files' format, where their names do not tell.
        reader: For any other format: gets a file's unpacked bytes as a stream, and yields a dict for each record.
        encoding: The files' encoding, where it is not UTF-8.
        delimiter: The character or characters between cells.
        columns: The column names, for files without a header.
        extra_columns: The columns that a `before` model validator reads beside the model's own, so that rejects
            keep them.
        optional_columns: The model's optional fields that a file may lack even though it has columns that the
            model does not know. A field of a nested model is written as "address.postcode". Under a merge, a JSON
            record may lack them too, and they then count as blank.
        header_line: The line on which the header is, counted from 1. What stands above it is left out.
        quote: The character around quoted cells, or None if cells are never quoted.
        escape: "\\" where a backslash escapes separators, quotes and line ends.
        nulls: Texts that stand for a blank, such as ["NULL", "NA"].
        skip_rows: A regular expression for rows that are not records, such as totals. They count as skipped.
            "" turns off the built-in rules for such rows. In XML, it matches the paths of elements that have the
            records' name but are none.
        records: The path to the list of records in a JSON file, such as "data.items", or to each record below an
            XML file's root element, such as "channel.item".
        compression: "gzip", "zstd", "bz2" or "zip", where the files' names do not tell.
        short_rows: Whether a row may have fewer cells than the header, or a regular expression for the rows that may.
        sheet: The Excel sheet to load, where it is not the first one with data.
        member: A shell pattern for the one file to load from a zip archive, such as "stops.txt".
        positions: With format="fixed", each field's first and last character, counted from 1, such as {"id": (1, 9)}.
        position_unit: Whether `positions` count "characters" or "bytes", where the files do not settle it.
        trailer: A regular expression for a file's last row, whose one group is the number of records.
        chunk_records: The number of records in a chunk.
        threads: The number of handler calls that a worker makes at once.
        decimal: The decimal mark, where the files do not settle it.
        date_order: Whether 01/02/2024 starts with the day or the month, where the files do not settle it.
        years_ahead: How many years after its upload a year of two digits may lie, such as 0 for dates of birth.
        name: Stands for the feed in stored keys, so that the prefix can change later.
    """

    def __post_init__(self) -> None:
        lists = ("key", "columns", "optional_columns", "extra_columns", "nulls", "fields", "id", "volatile", "order_by")
        for setting in lists:
            if isinstance(value := getattr(self, setting), list):
                object.__setattr__(self, setting, tuple(value))
        check_settings(self)

    @property
    def definition(self) -> Feed:
        """The feed as the feeds file has it. Only for one scope of a feed is that another object."""
        return self

    def for_scope(self, values: Mapping[str, str]) -> Feed:
        """Returns the feed of the one scope that has these values for the placeholders."""
        settings = {setting.name: getattr(self, setting.name) for setting in fields(Feed)}
        settings["prefix"] = self.prefix_template.filled(values)
        return FeedOfScope(**settings, declared=self, values=tuple(values.items()))

    def for_key(self, key: str) -> Feed | None:
        """Returns this feed, or that of its scope, if it takes the object key."""
        if not self.has_scopes:
            return self if self.takes(key) else None
        values = self.prefix_template.values_at_start_of(key)
        return self.for_scope(values).for_key(key) if values else None

    def for_label(self, label: str) -> Feed | None:
        """Returns this feed, or that of its scope, if it has the label."""
        if not self.has_scopes:
            return self if self.label == label else None
        values = self.label_template.values_in(label)
        return self.for_scope({name: plain_name(value) for name, value in values.items()}) if values else None

    def without_scope(self, key: str) -> str:
        """Returns the object key with the scope's names blanked out, so that no date is read from a partner's name."""
        blanks = {name: "/" * len(value) for name, value in self.scope.items()}
        if not (self.definition.has_scopes and blanks and key.startswith(self.prefix)):
            return key
        return self.definition.prefix_template.filled(blanks) + key.removeprefix(self.prefix)

    def takes(self, key: str) -> bool:
        """Whether an object key is under the prefix, and either fits the pattern in any case or is a marker."""
        name = key.rpartition("/")[2].casefold()
        fits = self.pattern is None or fnmatchcase(name, self.pattern.casefold())
        return key.startswith(self.prefix) and (fits or (self.folder and producer_of(key) is not None))

    def _record_shape(self) -> ValueShape:
        from bucketload.feeds.model.record_shape import record_shape

        return record_shape(self.model, (*self.key_names, *self.id_names))

    def read_options(self) -> ReadOptions:
        from bucketload.feeds.scopes.fields import given_by_scope
        from bucketload.reading.source import ReadOptions

        expected: list[str] = []
        if self.model is not None:
            from bucketload.feeds.model.fields import Fields

            expected = [name for one in Fields(self.model).root.fields for name in one.wanted.spellings]
        expected += [*self.key_names, *(self.fields or ()), *(self.extra_columns or ())]
        derived = {
            "only_records": bool(self.order_by or self.deletes),
            "expected": tuple(dict.fromkeys(expected)),
            "record_shape": self._record_shape,
            "given": given_by_scope(self),
            "scope_folders": tuple(self.scope.values()) if self.definition.has_scopes else (),
        }
        # Every other option is the feed's setting of the same name.
        settings: dict[str, Any] = vars(self) | derived
        return ReadOptions(**{option.name: settings[option.name] for option in fields(ReadOptions)})


@dataclass(frozen=True, kw_only=True)
class FeedOfScope(Feed):
    """One scope of a feed, which acts as a feed with that scope's own prefix. `Feed.for_scope` makes it."""

    declared: Feed
    values: tuple[tuple[str, str], ...]

    def __post_init__(self) -> None:
        """Checks nothing. The settings were checked in the definition, and a partner's name may hold any character."""

    @property
    def definition(self) -> Feed:
        return self.declared

    @property
    def scope(self) -> dict[str, str]:
        return dict(self.values)

    @property
    def has_scopes(self) -> bool:
        return False

    @property
    def label(self) -> str:
        return self.declared.label_template.filled({name: stored_name(value) for name, value in self.values})
