"""Declares a feed's settings, with their types and defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from bucketload.feeds.review import Review
from bucketload.feeds.scopes.placeholders import Template

if TYPE_CHECKING:
    from pydantic import BaseModel

    from bucketload.reading.source import Reader


@dataclass(frozen=True, kw_only=True)
class FeedSettings:
    """A feed's settings before they are checked. `Feed` adds the checks, and its docstring describes each setting."""

    prefix: str
    pattern: str | None = None
    key: str | tuple[str, str] | None = None
    model: type[BaseModel] | None = None
    handler: Callable[..., Any] | None = None
    batch: int | None = None
    table: str | None = None
    mode: Literal["replace", "merge", "update"] | None = None
    fields: Sequence[str] | None = None
    snapshot: bool = False
    review: bool | Review = False
    id: str | Sequence[str] | None = None
    verify: float = 1.0
    volatile: Sequence[str] = ()
    dated: str | None = None
    order_by: str | Sequence[str] | None = None
    deletes: bool = False
    folder: bool = False
    receipts: bool = False
    write_limit: float | None = None
    read_share: float | None = None
    write_share: float | None = None
    records_per_second: float | None = None
    handler_seconds: float | None = None
    max_wait: int = 6 * 3600
    format: str | None = None
    reader: Reader | None = None
    encoding: str | None = None
    delimiter: str | None = None
    columns: Sequence[str] | None = None
    optional_columns: Sequence[str] = ()
    extra_columns: Sequence[str] | None = None
    header_line: int | None = None
    quote: str | None = '"'
    escape: str | None = None
    nulls: Sequence[str] = ()
    skip_rows: str | None = None
    records: str | None = None
    compression: str | None = None
    short_rows: bool | str = False
    sheet: str | None = None
    member: str | None = None
    # A dict has no hash, so this setting is left out of the feed's.
    positions: Mapping[str, tuple[int, int]] | None = field(default=None, hash=False)
    position_unit: Literal["characters", "bytes"] | None = None
    trailer: str | None = None
    chunk_records: int | None = None
    threads: int = 8
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    years_ahead: int | None = None
    name: str | None = None
    expected: str | None = None
    timezone: str = "UTC"

    @property
    def label(self) -> str:
        """The text that goes in front of the feed's stored keys, as in `label#key`."""
        return self.name or self.prefix

    @cached_property
    def prefix_template(self) -> Template:
        return Template(self.prefix)

    @cached_property
    def label_template(self) -> Template:
        """The form of the labels of the feed's scopes. A name without placeholders is followed by the prefix's."""
        named, placeholders = Template(self.label), self.prefix_template.names
        if named.names or not placeholders:
            return named
        return Template("".join([self.label.removesuffix("/"), "/", *(f"{{{name}}}/" for name in placeholders)]))

    @property
    def has_scopes(self) -> bool:
        """Whether the prefix has placeholders, so that the feed has a scope for each of their values."""
        return bool(self.prefix_template.names)

    @property
    def scope(self) -> dict[str, str]:
        """The values of the placeholders, if this is one scope of a feed."""
        return {}

    @property
    def key_names(self) -> tuple[str, ...]:
        return _names(self.key)

    @property
    def id_names(self) -> tuple[str, ...]:
        return self.key_names if self.id is None else _names(self.id)

    @property
    def order_names(self) -> tuple[str, ...]:
        return _names(self.order_by)

    @property
    def merges(self) -> bool:
        return self.mode in ("merge", "update")

    @property
    def reviewed(self) -> bool:
        return self.snapshot or self.review is not False

    @property
    def limits(self) -> Review:
        return self.review if isinstance(self.review, Review) else Review()

    @property
    def merged_fields(self) -> tuple[str, ...]:
        if not self.merges:
            return ()
        if self.fields is None and self.model:
            return (*self.model.model_fields, *self.model.model_computed_fields)
        return tuple(self.fields or ())


def _names(setting: str | Sequence[str] | None) -> tuple[str, ...]:
    return (setting,) if isinstance(setting, str) else tuple(setting or ())
