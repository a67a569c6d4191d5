"""Defines the limits that a reviewed feed sets on its files, and the summary that its rule gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bucketload.feeds.errors import FeedError

# A count of items or records below this never exceeds a limit, unless the limit is 0.
AT_LEAST = 10


def is_beyond(count: int, total: int, share: float) -> bool:
    """Returns whether `count` out of `total` is more than the limit `share` allows. A limit of 0 allows none."""
    return count >= (AT_LEAST if share else 1) and count > share * total


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The counts of what loading a file would do. A review's `rule` gets it before the first write.

    Attributes:
        read: The file's records.
        rejected: Those of them that are rejected.
        skipped: Those that are skipped.
        items: The items that the feed has now. Unless it is a snapshot, only those that its reviewed loads have met.
        added: Items that would be created.
        changed: Items whose row differs from the last one loaded.
        deleted: Items that would be deleted.
        repaired: Items whose row is as before, but which the table has lost or holds differently.
        fields: For each field, the items in which it would change.
        first_load: Whether no file of the feed has been applied through a review yet.
        history: The summaries of the feed's last loads, up to 14, oldest first. Their own `history` is empty.
    """

    read: int
    rejected: int
    skipped: int
    items: int
    added: int
    changed: int
    deleted: int
    repaired: int
    fields: Mapping[str, int]
    first_load: bool
    history: tuple["Summary", ...] = ()


@dataclass(frozen=True, kw_only=True)
class Review:
    """The limits beyond which a file is held for a person to approve.

    A limit that is left out is learned from the feed's last loads. A share of 1 turns a limit off.

    Attributes:
        max_rejected: The share of the file's records that may be rejected. It is not learned.
        max_added: How many items may be added, as a share of the feed's items.
        max_deleted: The share of the feed's items that may be deleted.
        max_changed: The share of the items in which one field may change, if it did not in the last load.
        ignore: Fields that are written, but never judged.
        rule: A function that gets the `Summary`, and may raise `Hold("reason")`.
    """

    max_rejected: float = 0.05
    max_added: float | None = None
    max_deleted: float | None = None
    max_changed: float | None = None
    ignore: Sequence[str] = ()
    rule: Callable[[Summary], object] | None = None

    def __post_init__(self) -> None:
        for name in ("max_rejected", "max_added", "max_deleted", "max_changed"):
            if (share := getattr(self, name)) is None and name != "max_rejected":
                continue
            if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
                raise FeedError(f"Review: {name} must be a share from 0 to 1, such as 0.1, not {share!r}")
        if not isinstance(self.ignore, list | tuple) or not all(isinstance(name, str) for name in self.ignore):
            raise FeedError(f'Review: ignore must be a list of names, such as ["rank"], not {self.ignore!r}')
        object.__setattr__(self, "ignore", tuple(self.ignore))
        if self.rule is not None and not callable(self.rule):
            raise FeedError(f"Review: rule must be a function, not {self.rule!r}. Give its name, without quotes or ()")
