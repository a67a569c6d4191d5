"""The types that describe one call to DynamoDB: the units that it carries, and its reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.outcomes import Outcome


class Unit(Protocol):
    """One write or read that a request carries, such as a `Change` or a `Lookup`."""

    @property
    def key(self) -> tuple[Any, ...]:
        """The unit's key. Units whose keys begin with the same value rest together when that is throttled."""

    @property
    def units(self) -> float:
        """The capacity units that it is expected to take."""


U = TypeVar("U", bound=Unit)
U_contra = TypeVar("U_contra", bound=Unit, contravariant=True)


class Lookup(NamedTuple):
    """The unit of a read: what to look for, and the read units that this is expected to take."""

    key: tuple[Any, ...]
    units: float


class Consumed(NamedTuple):
    """The capacity units that a request has taken. Local indexes draw on the table's capacity, and count with it."""

    table: float
    indexes: dict[str, float]

    @classmethod
    def of(cls, reported: Mapping[str, Any] | None) -> Consumed | None:
        if not reported:
            return None
        indexes = {name: used["CapacityUnits"] for name, used in reported.get("GlobalSecondaryIndexes", {}).items()}
        return cls(reported["CapacityUnits"] - sum(indexes.values()), indexes)


Reply: TypeAlias = tuple[Sequence[Outcome | Unstorable], Consumed | None]


class Request(Protocol[U_contra]):
    """A way to send units: `size` of them in a request, and `threads` requests at a time."""

    size: int
    threads: int

    def send(self, items: Sequence[U_contra], /) -> Reply: ...
