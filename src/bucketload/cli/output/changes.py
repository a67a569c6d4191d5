"""Prints the changes of a reviewed job or of an undo."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.text import Text

from bucketload.cli.output.terminal import heading, out, print_json_lines, print_line, short_json, text
from bucketload.client import ItemChange, JobName, Stack, field_texts
from bucketload.error_text import alike_for, counted, shorten

FIELDS_SHOWN, EXAMPLES, FIELDS_OF_AN_EXAMPLE = 20, 3, 10
VALUE_WIDTH, ITEM_WIDTH = 80, 300
# Of two long values that start alike, this much is shown before they part.
LEAD_IN = 20
ABSENT = "(absent)"


def show_changes(stack: Stack, job: JobName, as_json: bool) -> None:
    """Prints every difference as JSON, or else the fields that change and a few examples of each kind."""
    if as_json:
        print_json_lines(change._asdict() for change in stack.changes(job))
        return
    summary = stack.change_summary(job, EXAMPLES)
    _show_fields(summary.fields)
    for kind, examples in summary.examples.items():
        total = summary.items[kind]
        heading(f"{kind.capitalize()}: {counted(total, 'item')}{', such as' if total > len(examples) else ''}")
        for example in examples:
            for line in _example(example, summary.fields):
                out().print(line, soft_wrap=True)


def _show_fields(fields: Mapping[str, int]) -> None:
    if not fields:
        return
    heading("Fields, by the items in which they change")
    most_first = sorted(fields.items(), key=lambda pair: (-pair[1], pair[0]))
    width = len(f"{most_first[0][1]:,}")
    for name, items in most_first[:FIELDS_SHOWN]:
        print_line(f"  {items:{width},}  {name}")
    if len(fields) > FIELDS_SHOWN:
        out().print(text("  and more, which `status --json` lists", "dim"))


def _example(change: ItemChange, fields: Mapping[str, int]) -> Iterator[Text]:
    yield text(f"  {short_json(change.key, ITEM_WIDTH)}", "cyan")
    before, after = change.before, change.after
    if before is None or after is None or change.change == "kept":
        rest = {name: value for name, value in (before or after or {}).items() if name not in change.key}
        if rest:
            yield text(f"    {short_json(rest, ITEM_WIDTH)}")
        return
    yield from changed_fields(before, after, fields)


def changed_fields(
    before: Mapping[str, Any], after: Mapping[str, Any], fields: Mapping[str, int], most: int = FIELDS_OF_AN_EXAMPLE
) -> Iterator[Text]:
    """Yields a line for each field that differs. Those with the highest counts in `fields` come first."""
    # The values are compared as JSON, since to Python true equals 1.
    old, new = field_texts(before), field_texts(after)
    differing = [name for name in old | new if old.get(name) != new.get(name)]
    differing.sort(key=lambda name: (-fields.get(name, 0), name))
    for name in differing[:most]:
        was, becomes = _where_they_part(old.get(name, ABSENT), new.get(name, ABSENT))
        yield Text.assemble(
            text(f"    {shorten(name, VALUE_WIDTH)}: "), text(was, "red"), " -> ", text(becomes, "green")
        )
    if more := differing[most:]:
        yield text(f"    and {counted(len(more), 'more field')}", "dim")


def _where_they_part(old: str, new: str) -> tuple[str, str]:
    start = alike_for(old, new) - LEAD_IN
    if start > 0 and max(len(old), len(new)) > VALUE_WIDTH:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return shorten(old, VALUE_WIDTH), shorten(new, VALUE_WIDTH)
