"""Says what a retirement would do, as plain data that can be shown before somebody decides."""

from dataclasses import dataclass

from bucketload.ledger.scopes.retirement import ScopeItems


@dataclass(frozen=True)
class RetirementEffects:
    """What retiring a feed or a scope would do.

    Args:
        label: The feed's or the scope's label.
        table: The existing table that has its items, or None for the stack's own.
        count: The number of its items, or None if that is not known.
        fields: For a merge, the fields that are removed from the items, which themselves stay.
        is_indexed: Whether a snapshot's index lists the items.
        needs_scan: Whether the whole table is scanned to find items.
        left_behind: A sentence that says which items cannot be found, if there may be any.
        undo_days: For how long the retirement can be undone.
    """

    label: str
    table: str | None
    count: int | None
    fields: tuple[str, ...]
    is_indexed: bool
    needs_scan: bool
    left_behind: str | None
    undo_days: int


def retirement_effects(items: ScopeItems, undo_days: int) -> RetirementEffects:
    return RetirementEffects(
        label=items.label,
        table=items.table,
        count=items.count,
        fields=tuple(items.index.indexed_for.owned or ()) if items.index else (),
        is_indexed=items.index is not None,
        needs_scan=items.needs_scan,
        left_behind=items.left_behind,
        undo_days=undo_days,
    )
