"""Checks a feed's settings, and raises a `FeedError` that explains the first mistake in plain words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from bucketload.feeds.dated import date_pattern
from bucketload.feeds.errors import FeedError
from bucketload.feeds.handlers import check_handler
from bucketload.feeds.review import Review
from bucketload.feeds.scopes.placeholders import PLACEHOLDER
from bucketload.feeds.settings.feed_settings import FeedSettings
from bucketload.feeds.settings.positions import check_positions
from bucketload.feeds.settings.reader_checks import check_reader
from bucketload.table.items.reserved_names import reserved

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_CHUNK_RECORDS = 50_000
MAX_THREADS = 64
MAX_BATCH = 1000
MAX_HEADER_LINE = 10_000
COMPRESSIONS = ("gzip", "zstd", "bz2", "zip")
MAX_WAIT = 24 * 3600
# An update expression holds 4 KB, and each field takes up to 12 bytes of it.
MAX_MERGED_FIELDS = 250


def check_settings(feed: FeedSettings) -> None:
    try:
        for check in (
            _check_identity,
            _check_placeholders,
            _check_key,
            _check_flags,
            check_reader,
            _check_reading,
            _check_syntax,
            check_positions,
            _check_processing,
            _check_table,
            _check_review,
            _check_deadline,
            _check_change_files,
        ):
            check(feed)
    except FeedError as error:
        raise FeedError(f"feed {feed.prefix!r}: {error}") from None


def _check_identity(feed: FeedSettings) -> None:
    if not isinstance(feed.prefix, str):
        raise FeedError('prefix must be text, such as "orders/"')
    if feed.prefix.lower().startswith("s3://"):
        raise FeedError('prefix is the part after the bucket, such as "orders/". Leave out s3://bucket/')
    if feed.prefix.startswith("/"):
        raise FeedError(f"prefix cannot start with a slash. Use {feed.prefix.lstrip('/')!r}")
    if "*" in feed.prefix:
        raise FeedError('prefix takes no wildcards. Give the start of the key, such as "orders/", and set pattern')
    if feed.pattern is not None and not (_is_name(feed.pattern) and "/" not in feed.pattern):
        raise FeedError(f'pattern is for the name after the last slash, such as "*.csv", not {feed.pattern!r}')
    if feed.name is not None and not _is_name(feed.name):
        raise FeedError(f"name must be text that is not blank, not {feed.name!r}")
    if "#" in feed.label:
        way_out = "Choose another name" if feed.name else 'Give the feed a name, such as name="orders"'
        raise FeedError(f'{feed.label!r} goes in front of stored keys, so it cannot contain "#". {way_out}')


def _check_placeholders(feed: FeedSettings) -> None:
    *folders, rest = feed.prefix.split("/")
    if any("{" in part or "}" in part for part in [rest, *(one for one in folders if not PLACEHOLDER.fullmatch(one))]):
        raise FeedError('a placeholder is a whole folder\'s name, with a slash after it, as in "suppliers/{supplier}/"')
    names = feed.prefix_template.names
    if len(set(names)) < len(names):
        raise FeedError("the prefix has one placeholder twice. Give each a name of its own")
    _refuse_reserved("placeholder", names)
    whole = [found[1] for part in feed.label_template.text.split("/") if (found := PLACEHOLDER.fullmatch(part))]
    if not sorted(names) == sorted(whole) == sorted(feed.label_template.names):
        raise FeedError("name must have no placeholder, or each of the prefix's once, set apart by slashes")


def _check_key(feed: FeedSettings) -> None:
    is_pair = isinstance(feed.key, tuple) and len(feed.key) == 2 and all(map(_is_name, feed.key))
    if not (feed.key is None or _is_name(feed.key) or is_pair):
        raise FeedError(f"key must be a field's name, or a pair of names, not {feed.key!r}")
    if len(set(feed.key_names)) < len(feed.key_names):
        raise FeedError(f"key names {feed.key_names[0]!r} twice. Give it once")
    _refuse_reserved("key", feed.key_names)


def _check_flags(feed: FeedSettings) -> None:
    for setting in ("folder", "snapshot", "deletes", "receipts"):
        if not isinstance(value := getattr(feed, setting), bool):
            raise FeedError(f"{setting} must be True or False, not {value!r}")


def _check_reading(feed: FeedSettings) -> None:
    if feed.format is not None:
        from bucketload.reading.formats import FORMATS

        if feed.format not in list(FORMATS):
            raise FeedError(f"unknown format {feed.format!r}. Use one of: {', '.join(FORMATS)}")
    if feed.encoding is not None:
        try:
            "".encode(feed.encoding)
        except (LookupError, TypeError, ValueError):
            raise FeedError(
                f'unknown encoding {feed.encoding!r}. Use one such as "utf-8", "cp1252" or "utf-16"'
            ) from None
    if feed.delimiter is not None and not (
        isinstance(feed.delimiter, str) and feed.delimiter and set(feed.delimiter).isdisjoint('"\r\n')
    ):
        raise FeedError(
            f"delimiter must be one or more characters, without a quote or a line end, not {feed.delimiter!r}"
        )
    if feed.columns is not None:
        _check_names("columns", feed.columns, '["id", "total"]', least=1)
        if twice := [name for name in feed.columns if feed.columns.count(name) > 1]:
            raise FeedError(f"columns names {twice[0]!r} twice")
        _refuse_reserved("column", feed.columns)
    if not isinstance(feed.short_rows, bool) and _groups_in(feed.short_rows) is None:
        raise FeedError(f"short_rows must be True or False, or a regular expression, not {feed.short_rows!r}")
    if feed.sheet is not None and not _is_name(feed.sheet):
        raise FeedError(f'sheet must be a sheet\'s name, such as "Prices", not {feed.sheet!r}')
    if feed.member is not None and not _is_name(feed.member):
        raise FeedError(f'member must name a file in a zip archive, such as "stops.txt", not {feed.member!r}')
    if feed.trailer is not None and _groups_in(feed.trailer) != 1:
        raise FeedError(
            'trailer must be a regular expression with one group for the count, such as r"END,(\\d+)", '
            f"not {feed.trailer!r}"
        )
    if feed.decimal not in (None, ".", ","):
        raise FeedError(f'decimal must be "." or ",", not {feed.decimal!r}')
    if feed.date_order not in (None, "dmy", "mdy"):
        raise FeedError(f'date_order must be "dmy" or "mdy", not {feed.date_order!r}')
    if feed.years_ahead is not None:
        _check_count("years_ahead", feed.years_ahead, 99, least=0)


def _check_syntax(feed: FeedSettings) -> None:
    if feed.header_line is not None:
        _check_count("header_line", feed.header_line, MAX_HEADER_LINE)
    if feed.quote is not None and not (isinstance(feed.quote, str) and len(feed.quote) == 1 and feed.quote.strip()):
        raise FeedError(f"quote must be one character, or None for no quoting, not {feed.quote!r}")
    if feed.escape not in (None, "\\"):
        raise FeedError(f'escape must be a backslash, as in escape="\\\\", not {feed.escape!r}')
    if feed.quote == (feed.escape or "") or not {feed.quote, feed.escape}.isdisjoint(feed.delimiter or ","):
        raise FeedError("delimiter, quote and escape must differ from each other")
    if not (isinstance(feed.nulls, tuple) and all(map(_is_name, feed.nulls))):
        raise FeedError(f'nulls must be a list of texts, like ["NULL", "NA"], not {feed.nulls!r}')
    if feed.skip_rows is not None and _groups_in(feed.skip_rows) is None:
        raise FeedError(f'skip_rows must be a regular expression, such as r"Total.*", not {feed.skip_rows!r}')
    if feed.records is not None and not _is_name(feed.records):
        raise FeedError(f'records must be the path to a list, such as "data.items", not {feed.records!r}')
    if feed.compression not in (None, *COMPRESSIONS):
        raise FeedError(f"unknown compression {feed.compression!r}. Use one of: {', '.join(COMPRESSIONS)}")


def _check_processing(feed: FeedSettings) -> None:
    if feed.chunk_records is not None:
        _check_count("chunk_records", feed.chunk_records, MAX_CHUNK_RECORDS)
    _check_count("threads", feed.threads, MAX_THREADS)
    _check_amount("write_limit", feed.write_limit, 1, 1e9)
    _check_amount("write_share", feed.write_share, 0.01, 1)
    _check_amount("records_per_second", feed.records_per_second, 0.01, 1e9)
    _check_amount("handler_seconds", feed.handler_seconds, 0.0001, 900)
    _check_count("max_wait", feed.max_wait, MAX_WAIT)
    if feed.batch is not None:
        _check_count("batch", feed.batch, MAX_BATCH)
        if feed.handler is None:
            raise FeedError("batch is for a feed with a handler")
    if feed.handler is not None:
        check_handler(feed.handler)
    if feed.model is not None:
        _check_model(feed, feed.model)
    if feed.extra_columns is not None:
        _check_names("extra_columns", feed.extra_columns, '["first_name"]')
    if feed.optional_columns != ():
        _check_optional_columns(feed)


def _check_table(feed: FeedSettings) -> None:
    if feed.table is None and feed.mode is not None:
        raise FeedError("mode is for an existing table. Give table too, or leave it out")
    if feed.table is not None and not (isinstance(feed.table, str) and re.fullmatch(r"[\w.-]{3,255}", feed.table)):
        raise FeedError(f"table must be a table's name, not {feed.table!r}. Its ARN goes in ExistingTableArns")
    if feed.table is not None and feed.mode not in ("replace", "merge", "update"):
        raise FeedError(
            'a feed with a table needs mode="replace", which drops attributes that the file lacks, '
            'or mode="merge", which touches only the feed\'s own fields. mode="update" also never creates an item'
        )
    if feed.fields is not None:
        if not feed.merges:
            raise FeedError('fields is for mode="merge"')
        _check_names("fields", feed.fields, '["price", "currency"]')
        _refuse_reserved("field", feed.fields)
    if feed.merges and not 1 <= len(feed.merged_fields) <= MAX_MERGED_FIELDS:
        raise FeedError(f"a merge owns 1 to {MAX_MERGED_FIELDS} fields. Give it a model, or fields")
    if feed.model and feed.fields and not feed.handler:
        known = (*feed.model.model_fields, *feed.model.model_computed_fields)
        if unknown := [name for name in feed.fields if name not in known]:
            raise FeedError(f"{unknown[0]!r} is not a field of {feed.model.__name__}, so every record would remove it")


def _check_review(feed: FeedSettings) -> None:
    if not isinstance(feed.review, bool | Review):
        raise FeedError(f"review must be True or a Review(...), not {feed.review!r}")
    if feed.model and not feed.handler and feed.model.model_config.get("extra") != "allow":
        known = (*feed.model.model_fields, *feed.model.model_computed_fields)
        if unknown := [name for name in feed.limits.ignore if name not in known]:
            raise FeedError(f"Review: ignore names {unknown[0]!r}, which is not a field of {feed.model.__name__}")
    for setting in ("snapshot", "dated", "order_by", "deletes"):
        if getattr(feed, setting) and not (feed.key or feed.table):
            raise FeedError(f"{setting} needs a key or a table, to tell which rows are the same item")
    if feed.id is not None and not (isinstance(feed.id, str | tuple) and feed.id and all(map(_is_name, feed.id_names))):
        raise FeedError(f"id must be a column's name, or a list of names, not {feed.id!r}")
    _check_names("volatile", feed.volatile, '["exported_at"]')
    _check_amount("verify", "none" if feed.verify is None else feed.verify, 0, 1)
    _check_amount("read_share", feed.read_share, 0.01, 1)
    if feed.dated is not None:
        date_pattern(feed.dated)


def _check_deadline(feed: FeedSettings) -> None:
    if feed.expected is not None:
        from bucketload.feeds.schedule import check_schedule

        check_schedule(feed.expected, feed.timezone)
    elif feed.timezone != "UTC":
        raise FeedError("timezone is for the deadlines in expected, not for dates in files. Give expected too")


def _check_change_files(feed: FeedSettings) -> None:
    for setting in ("order_by", "deletes"):
        if getattr(feed, setting) and feed.snapshot:
            raise FeedError(
                f"{setting} is for files of changes. A snapshot's newest file wins, and deletes what it lacks"
            )
    if feed.order_by is None:
        return
    if not (isinstance(feed.order_by, str | tuple) and feed.order_by and all(map(_is_name, feed.order_names))):
        raise FeedError(f"order_by must be a field's name, or a tuple of names, not {feed.order_by!r}")
    if feed.model is None:
        raise FeedError('order_by needs a model that gives the field its type. As text, "10" would come before "9"')
    from bucketload.feeds.model.fields import Fields

    fields = Fields(feed.model)
    for name in feed.order_names:
        if not (fields.at(name, fields.root) or name in feed.model.model_computed_fields):
            raise FeedError(f"order_by names {name!r}, which is not a field of {feed.model.__name__}")


def _check_model(feed: FeedSettings, model: type[BaseModel]) -> None:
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
    if feed.handler is None and model.model_config.get("extra") != "allow":
        stored = [name for name in fields if not getattr(model.model_fields.get(name), "exclude", False)]
        if unknown := [name for name in feed.key_names if name not in stored]:
            raise FeedError(
                f"key {unknown[0]!r} is not a field of {model.__name__}, and there is no handler to "
                f"compute it. The fields are: {', '.join(stored)}"
            )


def _check_optional_columns(feed: FeedSettings) -> None:
    from bucketload.feeds.model.fields import Fields

    _check_names("optional_columns", feed.optional_columns, '["note"]')
    if feed.model is None:
        raise FeedError("optional_columns is for a feed with a model")
    fields = Fields(feed.model)
    for name in feed.optional_columns:
        found = fields.at(name, fields.root)
        if not found:
            raise FeedError(f"optional_columns names {name!r}, which is not a field of {feed.model.__name__}")
        if not any(field.may_be_absent for field in found):
            raise FeedError(f"optional_columns names {name!r}, which the model requires. Give the field a default")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _check_names(setting: str, value: object, example: str, least: int = 0) -> None:
    if not (isinstance(value, tuple) and len(value) >= least and all(map(_is_name, value))):
        raise FeedError(f"{setting} must be a list of names, like {example}, not {value!r}")


def _check_count(setting: str, value: object, most: int, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise FeedError(f"{setting} must be a whole number from {least} to {most:,}, not {value!r}")


def _check_amount(setting: str, value: object, least: float, most: float) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most
    ):
        raise FeedError(f"{setting} must be a number from {least:g} to {most:,.0f}, not {value!r}")


def _groups_in(pattern: object) -> int | None:
    """Returns the number of groups in a regular expression, or None if the value is not a regular expression."""
    with suppress(re.error):
        return re.compile(pattern).groups if isinstance(pattern, str) else None
    return None


def _refuse_reserved(what: str, names: Sequence[str]) -> None:
    if taken := reserved(names):
        raise FeedError(f"{what} {taken[0]!r} has a name that bucketload keeps for itself (_pk, _sk, _src…). Rename it")
