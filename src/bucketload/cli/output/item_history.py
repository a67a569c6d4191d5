"""Prints an item's history."""

from dataclasses import asdict

from bucketload.cli.output.changes import ITEM_WIDTH, changed_fields
from bucketload.cli.output.terminal import heading, out, print_json_lines, print_line, say, short_json
from bucketload.client import HistoryEntry, ItemHistory

FIELDS_SHOWN = 50


def show_history(history: ItemHistory, as_json: bool) -> None:
    """Prints the item, the notes and the changes. With JSON, only the changes go to standard output."""
    if as_json:
        print_json_lines(asdict(entry) | {"at": entry.at.isoformat(timespec="seconds")} for entry in history.changes)
        for note in history.notes:
            say(note)
        return
    absent = "erased" if history.erased else "no item"
    print_line(f"Now: {absent if history.item is None else short_json(history.item, ITEM_WIDTH)}")
    for note in history.notes:
        print_line(note, "yellow")
    for entry in history.changes:
        of_feed = "" if entry.feed == history.feed else f" of the feed {entry.feed}"
        heading(f"{entry.at:%Y-%m-%d %H:%M:%S} UTC  {entry.change} by {entry.kind} {entry.job}{of_feed}")
        print_line(f"  {_source(entry)}", "cyan")
        if entry.before and entry.after:
            for line in changed_fields(entry.before, entry.after, {}, FIELDS_SHOWN):
                out().print(line, soft_wrap=True)
        elif values := entry.before or entry.after:
            print_line(f"    {short_json(values, ITEM_WIDTH)}")


def _source(entry: HistoryEntry) -> str:
    """Returns where a change comes from, as exactly as that is known."""
    if entry.kind == "undo":
        return f"took back {entry.key}"
    if entry.line:
        return f"{entry.part or entry.key}, line {entry.line:,}"
    if entry.record:
        return f"{entry.key}, record {entry.record:,}" + (f", in {entry.part}" if entry.part else "")
    return entry.key if entry.kind == "retirement" else f"{entry.key}, which has no row for it"
