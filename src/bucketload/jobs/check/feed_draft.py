"""Works out a feed from one file: the type of each column, the key and the settings."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bucketload.jobs.check.columns import MOST_COLUMNS, FileProfile
from bucketload.jobs.check.unique_columns import UniqueColumns
from bucketload.reading import ReadOptions, Unreadable
from bucketload.reading.source import ESCAPE_ADVICE
from bucketload.records.file_reading import open_for_loading


@dataclass
class DraftField:
    """One field of the model that `new` proposes for a file."""

    column: str
    type: str
    # This says why the field is text although it looks like another type. Otherwise it is empty.
    doubt: str
    optional: bool

    def keep_text(self, doubt: str) -> None:
        self.type, self.doubt = "str", doubt


@dataclass(frozen=True)
class FeedDraft:
    """The feed that `new` proposes for a file, with the numbers of whole and of broken records that it saw."""

    fields: list[DraftField]
    key: tuple[str, ...]
    settings: dict[str, str | list[str]]
    records: int
    broken: int


def draft_feed(file: Path, encoding: str | None) -> FeedDraft:
    """Proposes a feed for a file, which is read again if it seems to use backslash escapes. Raises `Unreadable`."""
    try:
        draft, seems_escaped = _draft(file, encoding, None)
        if not seems_escaped:
            return draft
    except Unreadable as error:
        if ESCAPE_ADVICE not in str(error):
            raise
    return _draft(file, encoding, "\\")[0]


def _draft(file: Path, encoding: str | None, escape: str | None) -> tuple[FeedDraft, bool]:
    with file.open("rb") as stream:
        source = open_for_loading(stream, file.name, ReadOptions(encoding=encoding, escape=escape))
        profile = FileProfile(source.layout)
        with closing(UniqueColumns(profile)) as unique:
            unique.add(profile.read(source.rows))
            if profile.has_more_columns:
                raise Unreadable(f"it has over {MOST_COLUMNS:,} different names. Load it without a model")
            if not (profile.columns and (profile.records or profile.seems_escaped)):
                raise Unreadable("it has no record to learn from. Give a file with some")
            fields = [
                DraftField(name, *profile.type_of(column), optional=profile.blanks(column) > 0)
                for name, column in profile.columns.items()
            ]
            settings = _nulls(profile, fields) | _conventions(profile, fields)
            settings |= {name: value for name, value in (("encoding", encoding), ("escape", escape)) if value}
            allowed = [
                field.column
                for field in fields
                if not field.optional
                and (field.type in ("str", "int") or (field.type == "date" and unique.has_iso_dates(field.column)))
            ]
            key = unique.first(allowed) if profile.records > 1 else ()
    return FeedDraft(fields, key, settings, profile.records, profile.broken), profile.seems_escaped


def _nulls(profile: FileProfile, fields: list[DraftField]) -> dict[str, str | list[str]]:
    """Returns the `nulls` setting, if the file needs one.

    The setting holds for all columns. So a marker that a text column has too is not listed, as it may be meant there.
    """
    markers = {field.column: profile.columns[field.column].markers for field in fields}
    while True:
        meant = {marker for field in fields if field.type in ("str", "Any") for marker in markers[field.column]}
        typed = [field for field in fields if field.type not in ("str", "Any") and markers[field.column]]
        clashing = [field for field in typed if markers[field.column] & meant]
        if not clashing:
            break
        for field in clashing:
            field.keep_text(f"{min(markers[field.column] & meant)} may be a blank, but a text column has it too")
            if not profile.columns[field.column].is_text:
                field.type, field.doubt = "Any", ""
    for field in typed:
        field.optional = True
    return {"nulls": sorted({marker for field in typed for marker in markers[field.column]})} if typed else {}


def _conventions(profile: FileProfile, fields: list[DraftField]) -> dict[str, str | list[str]]:
    """Returns the feed's one decimal mark and one date order. The first column that shows one sets it."""
    settings: dict[str, str | list[str]] = {}
    for field in fields:
        column = profile.columns[field.column]
        for setting, answers, types in (
            ("decimal", column.marks, ("Decimal",)),
            ("date_order", column.orders, ("date", "datetime")),
        ):
            if field.type in types and len(answers) == 1 and settings.setdefault(setting, min(answers)) != min(answers):
                field.keep_text(f"it does not follow the other columns' {setting}")
    return settings
