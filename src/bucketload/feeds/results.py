"""Defines what a handler can return beside plain items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel


@dataclass(frozen=True)
class Delete:
    """A handler's result that removes an item, so that no older row can bring it back. The feed needs `deletes=True`.

    In a merge feed it removes that feed's fields.

    Attributes:
        key: The item's key fields. Any others are ignored.
    """

    key: Mapping[str, Any] | BaseModel


@dataclass(frozen=True)
class Group:
    """Items under one partition key that belong to one record. They replace the feed's earlier group there, whole.

    Attributes:
        items: The items. To remove the whole group, give only a `Delete` of any one key under that partition key.
    """

    items: Sequence[Mapping[str, Any] | BaseModel | Delete]
