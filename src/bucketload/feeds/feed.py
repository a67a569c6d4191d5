"""A feed: which files to expect, and what to do with their records.

`import bucketload` runs this module, so Pydantic and the readers are imported only where they are used.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Literal

from bucketload.feeds.errors import FeedError
from bucketload.feeds.handlers import check_handler

if TYPE_CHECKING:
    from pydantic import BaseModel

    from bucketload.reading.source import ReadOptions

MAX_CHUNK_RECORDS = 50_000
MAX_THREADS = 64
MAX_WAIT = 24 * 3600
# An update expression holds 4 KB, and each field takes up to 12 bytes of it.
MAX_MERGED_FIELDS = 250


@dataclass(frozen=True)
class Context:
    """Where a record comes from. A handler gets it if it takes a second argument."""

    job: str
    key: str
    line: int
    uploaded_at: datetime


@dataclass(frozen=True, kw_only=True)
class Feed:
    """The files under one prefix, and how their records become items.

    Attributes:
        prefix: The start of the object keys. The longest match wins.
        pattern: A shell pattern that the file's name must match too, such as "prices_*.csv".
        key: The field that identifies an item, or a pair for partition and sort key.
        model: A Pydantic model that gives the fields their types.
        handler: Gets each record, and returns an item, a list of items, or None to skip it.
        table: The name of an existing table to write to, in place of the stack's own.
        mode: With `table`: "replace" writes whole items, "merge" only the feed's own fields.
        fields: The fields that a merge owns, where they are not the model's.
        write_limit: The most write units a second for this feed, over all workers and jobs.
        write_share: The share of the table's capacity to use: all of the stack's own table, half of another.
        records_per_second: The most handler calls a second, over all workers and jobs.
        max_wait: The seconds that one chunk may wait in all, through `RetryLater`.
        format: The files' format, where their names do not tell.
        encoding: The files' encoding, where it is not UTF-8.
        delimiter: The character between cells.
        columns: The column names, for files without a header.
        short_rows: Whether a row may have fewer cells than the header.
        sheet: The Excel sheet to load, where it is not the first one with data.
        trailer: A regular expression for a file's last row, whose one group is the number of records.
        chunk_records: The number of records in a chunk.
        threads: The number of handler calls that a worker makes at once.
        decimal: The decimal mark, where the files do not settle it.
        date_order: Whether 01/02/2024 starts with the day or the month, where the files do not settle it.
        name: Stands for the feed in stored keys, so that the prefix can change later.
    """

    prefix: str
    pattern: str | None = None
    key: str | tuple[str, str] | None = None
    model: type[BaseModel] | None = None
    handler: Callable[..., Any] | None = None
    table: str | None = None
    mode: Literal["replace", "merge"] | None = None
    fields: Sequence[str] | None = None
    write_limit: float | None = None
    write_share: float | None = None
    records_per_second: float | None = None
    max_wait: int = 6 * 3600
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    columns: Sequence[str] | None = None
    short_rows: bool = False
    sheet: str | None = None
    trailer: str | None = None
    chunk_records: int | None = None
    threads: int = 8
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        for setting in ("key", "columns", "fields"):
            if isinstance(value := getattr(self, setting), list):
                object.__setattr__(self, setting, tuple(value))
        try:
            self._check_identity()
            self._check_key()
            self._check_reading()
            self._check_processing()
            self._check_table()
        except FeedError as error:
            raise FeedError(f"feed {self.prefix!r}: {error}") from None

    @property
    def id(self) -> str:
        """What goes in front of the feed's stored keys, as `id#key`."""
        return self.name or self.prefix

    @property
    def key_names(self) -> tuple[str, ...]:
        if self.key is None:
            return ()
        return (self.key,) if isinstance(self.key, str) else self.key

    @property
    def merged_fields(self) -> tuple[str, ...]:
        if self.mode != "merge":
            return ()
        if self.fields is None and self.model:
            return (*self.model.model_fields, *self.model.model_computed_fields)
        return tuple(self.fields or ())

    def takes(self, key: str) -> bool:
        """Whether an object key is under the prefix, with a name that fits the pattern in any case."""
        name = key.rpartition("/")[2].casefold()
        return key.startswith(self.prefix) and (self.pattern is None or fnmatchcase(name, self.pattern.casefold()))

    def read_options(self) -> ReadOptions:
        from bucketload.reading.source import ReadOptions

        expected: list[str] = []
        if self.model is not None:
            from bucketload.feeds.fields import Fields

            expected = [name for field in Fields(self.model).root.fields for name in field.wanted.spellings]
        return ReadOptions(
            format=self.format,
            encoding=self.encoding,
            delimiter=self.delimiter,
            columns=None if self.columns is None else tuple(self.columns),
            short_rows=self.short_rows,
            sheet=self.sheet,
            trailer=self.trailer,
            expected=tuple(dict.fromkeys([*expected, *self.key_names, *(self.fields or ())])),
        )

    def _check_identity(self) -> None:
        if not isinstance(self.prefix, str):
            raise FeedError('prefix must be text, such as "orders/"')
        if self.prefix.lower().startswith("s3://"):
            raise FeedError('prefix is the part after the bucket, such as "orders/". Leave out s3://bucket/')
        if self.prefix.startswith("/"):
            raise FeedError(f"prefix cannot start with a slash. Use {self.prefix.lstrip('/')!r}")
        if "*" in self.prefix:
            raise FeedError('prefix takes no wildcards. Give the start of the key, such as "orders/", and set pattern')
        if self.pattern is not None and not (_is_name(self.pattern) and "/" not in self.pattern):
            raise FeedError(f'pattern is for the name after the last slash, such as "*.csv", not {self.pattern!r}')
        if self.name is not None and not _is_name(self.name):
            raise FeedError(f"name must be text that is not blank, not {self.name!r}")
        if "#" in self.id:
            way_out = "Choose another name" if self.name else 'Give the feed a name, such as name="orders"'
            raise FeedError(f'{self.id!r} goes in front of stored keys, so it cannot contain "#". {way_out}')

    def _check_key(self) -> None:
        is_pair = isinstance(self.key, tuple) and len(self.key) == 2 and all(map(_is_name, self.key))
        if not (self.key is None or _is_name(self.key) or is_pair):
            raise FeedError(f"key must be a field's name, or a pair of names, not {self.key!r}")
        if len(set(self.key_names)) < len(self.key_names):
            raise FeedError(f"key names {self.key_names[0]!r} twice. Give it once")
        _refuse_reserved("key", self.key_names)

    def _check_reading(self) -> None:
        if self.format is not None:
            from bucketload.reading.formats import FORMATS

            if self.format not in list(FORMATS):
                raise FeedError(f"unknown format {self.format!r}. Use one of: {', '.join(FORMATS)}")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise FeedError(
                    f'unknown encoding {self.encoding!r}. Use one such as "utf-8", "cp1252" or "utf-16"'
                ) from None
        if self.delimiter is not None and not (
            isinstance(self.delimiter, str) and len(self.delimiter) == 1 and self.delimiter not in '"\r\n'
        ):
            raise FeedError(
                f"delimiter must be one character, other than a quote or a line end, not {self.delimiter!r}"
            )
        if self.columns is not None:
            if not (isinstance(self.columns, tuple) and self.columns and all(map(_is_name, self.columns))):
                raise FeedError(f'columns must be a list of names, like ["id", "total"], not {self.columns!r}')
            if twice := [name for name in self.columns if self.columns.count(name) > 1]:
                raise FeedError(f"columns names {twice[0]!r} twice")
            _refuse_reserved("column", self.columns)
        if not isinstance(self.short_rows, bool):
            raise FeedError(f"short_rows must be True or False, not {self.short_rows!r}")
        if self.sheet is not None and not _is_name(self.sheet):
            raise FeedError(f'sheet must be a sheet\'s name, such as "Prices", not {self.sheet!r}')
        if self.trailer is not None:
            _check_trailer(self.trailer)
        if self.decimal not in (None, ".", ","):
            raise FeedError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.date_order not in (None, "dmy", "mdy"):
            raise FeedError(f'date_order must be "dmy" or "mdy", not {self.date_order!r}')

    def _check_processing(self) -> None:
        if self.chunk_records is not None:
            _check_count("chunk_records", self.chunk_records, MAX_CHUNK_RECORDS)
        _check_count("threads", self.threads, MAX_THREADS)
        _check_amount("write_limit", self.write_limit, 1, 1e9)
        _check_amount("write_share", self.write_share, 0.01, 1)
        _check_amount("records_per_second", self.records_per_second, 0.01, 1e9)
        _check_count("max_wait", self.max_wait, MAX_WAIT)
        if self.handler is not None:
            check_handler(self.handler)
        if self.model is not None:
            self._check_model(self.model)

    def _check_table(self) -> None:
        if self.table is None and self.mode is not None:
            raise FeedError("mode is for an existing table. Give table too, or leave it out")
        if self.table is not None and not (isinstance(self.table, str) and re.fullmatch(r"[\w.-]{3,255}", self.table)):
            raise FeedError(f"table must be a table's name, not {self.table!r}. Its ARN goes in ExistingTableArns")
        if self.table is not None and self.mode not in ("replace", "merge"):
            raise FeedError(
                'a feed with a table needs mode="replace", which drops attributes that the file lacks, '
                'or mode="merge", which touches only the feed\'s own fields'
            )
        if self.fields is not None:
            if self.mode != "merge":
                raise FeedError('fields is for mode="merge"')
            if not (isinstance(self.fields, tuple) and all(map(_is_name, self.fields))):
                raise FeedError(f'fields must be a list of names, like ["price", "currency"], not {self.fields!r}')
            _refuse_reserved("field", self.fields)
        if self.mode == "merge" and not 1 <= len(self.merged_fields) <= MAX_MERGED_FIELDS:
            raise FeedError(f"a merge owns 1 to {MAX_MERGED_FIELDS} fields. Give it a model, or fields")
        if self.model and self.fields and not self.handler:
            known = (*self.model.model_fields, *self.model.model_computed_fields)
            if unknown := [name for name in self.fields if name not in known]:
                raise FeedError(
                    f"{unknown[0]!r} is not a field of {self.model.__name__}, so every record would remove it"
                )

    def _check_model(self, model: type[BaseModel]) -> None:
        from pydantic import BaseModel, PydanticUndefinedAnnotation, RootModel

        if not (isinstance(model, type) and issubclass(model, BaseModel)) or model is BaseModel:
            raise FeedError(f"model must be a class that inherits from pydantic.BaseModel, not {model!r}")
        if issubclass(model, RootModel):
            raise FeedError(f"model {model.__name__} is a RootModel. Use a BaseModel with named fields")
        try:
            model.model_rebuild()
        except PydanticUndefinedAnnotation as error:
            raise FeedError(
                f"model {model.__name__} uses {error.name!r}, which is not defined. Import or define it first"
            ) from None
        fields = [*model.model_fields, *model.model_computed_fields]
        # Pydantic takes a name with a leading underscore for a private attribute, and says nothing.
        _refuse_reserved("model field", [*fields, *model.__private_attributes__])
        if self.handler is None and model.model_config.get("extra") != "allow":
            stored = [name for name in fields if not getattr(model.model_fields.get(name), "exclude", False)]
            if unknown := [name for name in self.key_names if name not in stored]:
                raise FeedError(
                    f"key {unknown[0]!r} is not a field of {model.__name__}, and there is no handler to "
                    f"compute it. The fields are: {', '.join(stored)}"
                )


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _check_count(setting: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise FeedError(f"{setting} must be a whole number from 1 to {most:,}, not {value!r}")


def _check_amount(setting: str, value: object, least: float, most: float) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most
    ):
        raise FeedError(f"{setting} must be a number from {least:g} to {most:,.0f}, not {value!r}")


def _check_trailer(pattern: object) -> None:
    with suppress(re.error):
        if isinstance(pattern, str) and re.compile(pattern).groups == 1:
            return
    raise FeedError(
        f'trailer must be a regular expression with one group for the count, such as r"END,(\\d+)", not {pattern!r}'
    )


def _refuse_reserved(what: str, names: Sequence[str]) -> None:
    for name in names:
        if name in ("_pk", "_sk") or name.startswith("_src"):
            raise FeedError(f"{what} {name!r} has a name that bucketload keeps for itself (_pk, _sk, _src…). Rename it")
