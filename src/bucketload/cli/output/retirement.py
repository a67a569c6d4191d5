"""Prints what a retirement will do."""

from collections.abc import Iterator

from bucketload.cli.output.terminal import say
from bucketload.client import RetirementEffects
from bucketload.error_text import counted


def show_retirement(items: RetirementEffects) -> None:
    """Says what retiring a scope would do. It prints to standard error, where the question is asked."""
    say(f"If {items.label} is retired:", "bold")
    for line in _effects(items):
        say(f"  {line}")


def _effects(items: RetirementEffects) -> Iterator[str]:
    which = "its items" if items.count is None else counted(items.count, "item")
    table = f"the table {items.table!r}" if items.table else "the stack's own table"
    if items.fields:
        yield f"Removed from {which} in {table}: {', '.join(items.fields)}"
    elif items.is_indexed or items.needs_scan:
        yield f"Deleted from {table}: {which}"
    else:
        yield "No item is deleted"
    if items.needs_scan:
        yield "The whole table is scanned once to find them"
    elif items.is_indexed and items.table:
        yield "Items that another feed has written since stay as they are"
    if items.left_behind:
        yield items.left_behind.removesuffix(".")
    yield "Its deadlines end, and its held files are cancelled. A later file is a first load"
    yield f"`bucketload undo` takes this back, for {items.undo_days} days"
