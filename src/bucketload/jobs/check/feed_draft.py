"""Works out a feed from one file: the type of each column, the key and the settings."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bucketload.feeds import Feed
from bucketload.jobs.check.columns import MOST_COLUMNS, FileProfile
from bucketload.jobs.check.draft_fields import DraftField, ElementTree, at_any_depth, flat_fields
from bucketload.jobs.check.draft_key import DraftKey, choose_key
from bucketload.jobs.check.unique_columns import UniqueColumns
from bucketload.reading import Unreadable
from bucketload.reading.source import ESCAPE_ADVICE
from bucketload.records.file_reading import open_for_loading


@dataclass(frozen=True)
class FeedDraft:
    """The feed that `new` proposes for a file, with the numbers of whole and of broken records that it saw."""

    fields: list[DraftField]
    key: DraftKey
    settings: dict[str, Any]
    records: int
    broken: int
    # This is the line of the first broken row, with the reason. It is empty if there is none.
    first_broken: str


def draft_feed(file: Path, settings: Mapping[str, Any]) -> FeedDraft:
    """Proposes a feed for a file, with the reading settings that the user gave. Raises `Unreadable`.

    The file is read again if it seems to use backslash escapes.
    """
    try:
        draft, seems_escaped = _draft(file, settings)
        if not seems_escaped:
            return draft
    except Unreadable as error:
        if ESCAPE_ADVICE not in str(error):
            raise
    return _draft(file, {**settings, "escape": "\\"})[0]


def _draft(file: Path, given: Mapping[str, Any]) -> tuple[FeedDraft, bool]:
    feed = Feed(prefix="", **given)
    with file.open("rb") as stream:
        source = open_for_loading(stream, file.name, feed.read_options())
        profile = FileProfile(source.layout, feed.nulls, feed.decimal, feed.date_order)
        tree = ElementTree(profile, source.layout) if source.layout.format == "xml" else None
        with closing(UniqueColumns(profile)) as unique:
            blocks = profile.read(source.rows)
            unique.add(tree.read(blocks) if tree else blocks)
            if profile.has_more_columns:
                raise Unreadable(f"it has over {MOST_COLUMNS:,} different names. Load it without a model")
            if not (profile.columns and (profile.records or profile.seems_escaped)):
                raise Unreadable(f"it has no record to learn from. {profile.first_broken or 'Give a file with some'}")
            fields = tree.fields() if tree else flat_fields(profile, source.layout)
            plain = [field for field in at_any_depth(fields) if not field.inner]
            settings = {**given, **_nulls(plain, feed.nulls), **_conventions(plain)}
            key = choose_key(fields, unique, profile.records)
    draft = FeedDraft(fields, key, settings, profile.records, profile.broken, profile.first_broken)
    return draft, profile.seems_escaped


def _nulls(fields: list[DraftField], given: Sequence[str]) -> dict[str, Any]:
    """Returns the `nulls` setting, if the file needs one.

    The setting holds for all columns. So a marker that a text column has too is not listed, as it may be meant there.
    """
    while True:
        meant = {marker for field in fields if field.type in ("str", "Any") for marker in field.values.markers}
        typed = [field for field in fields if field.type not in ("str", "Any") and field.values.markers]
        clashing = [field for field in typed if field.values.markers & meant]
        if not clashing:
            break
        for field in clashing:
            field.keep_text(f"{min(field.values.markers & meant)} may be a blank, but a text column has it too")
            if not field.values.is_text:
                field.type, field.doubt = "Any", ""
    for field in typed:
        field.optional = True
    found = {marker for field in typed for marker in field.values.markers}
    return {"nulls": [*given, *sorted(found)]} if found else {}


def _conventions(fields: list[DraftField]) -> dict[str, Any]:
    """Returns the feed's one decimal mark and one date order. The first column that shows one sets it."""
    settings: dict[str, Any] = {}
    for field in fields:
        column = field.values
        for setting, answers, types in (
            ("decimal", column.marks, ("Decimal",)),
            ("date_order", column.orders, ("date", "datetime")),
        ):
            if field.type in types and len(answers) == 1 and settings.setdefault(setting, min(answers)) != min(answers):
                field.keep_text(f"it does not follow the other columns' {setting}")
    return settings
