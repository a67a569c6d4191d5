"""Prints how each deployed feed stands."""

from collections.abc import Sequence
from datetime import datetime

from rich.table import Table

from bucketload.cli.output.terminal import out, print_json, say, text
from bucketload.client.feeds import FeedStatus


def show_feeds(statuses: Sequence[FeedStatus], as_json: bool) -> None:
    if as_json:
        for status in statuses:
            print_json(status.model_dump(mode="json"))
        return
    if not statuses:
        say("No feeds.")
        return
    table = Table("feed", "last load (UTC)", "next deadline (UTC)", "state", box=None, header_style="dim")
    for status in statuses:
        troubles = [f"late since {_minute(status.late_since)}"] if status.late else []
        troubles += [f"held: job {job}" for job in status.held]
        state = text(", ".join(troubles), "red" if status.late else "yellow") if troubles else text("ok", "green")
        table.add_row(text(status.feed), _minute(status.last_load), _minute(status.next_deadline), state)
    out().print(table)


def _minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "-"
