"""Prints how each deployed feed, or each scope of one, stands."""

from collections.abc import Sequence
from datetime import datetime

from rich.table import Table
from rich.text import Text

from bucketload.cli.output.terminal import out, print_json, print_styled_lines, say, text
from bucketload.client import FeedStatus, ScopeCounts
from bucketload.error_text import counted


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
        table.add_row(text(status.feed), _minute(status.last_load), _minute(status.next_deadline), _state(status))
    out().print(table)
    for status in statuses:
        if status.scopes and status.attention:
            out().print()
            show_scopes(status.attention, as_json)
            if more := status.scopes.need_attention - len(status.attention):
                out().print(text(f"and {more:,} more, which `bucketload feeds FEED --attention` lists", "dim"))


def show_scopes(scopes: Sequence[FeedStatus], as_json: bool) -> None:
    """Prints one line for each scope, without a table, which would take seconds to lay out for 10,000 of them."""
    if as_json:
        show_feeds(scopes, as_json)
        return
    if not scopes:
        say("No scopes.")
        return
    width = min(max(len(status.feed) for status in scopes), 40)
    lines = [[(f"{'scope':{width}}  {'last load (UTC)':16}  {'next deadline':16}  state", "dim")]]
    for status in scopes:
        start = f"{status.feed:{width}}  {_minute(status.last_load):16}  {_minute(status.next_deadline):16}  "
        lines.append([(start, ""), (_troubles(status), _colour(status))])
    print_styled_lines(lines)


def _state(status: FeedStatus) -> Text:
    return text(_counts(status.scopes) if status.scopes else _troubles(status), _colour(status))


def _counts(counts: ScopeCounts) -> str:
    kinds = {"late": counts.late, "held": counts.held, "failed or refused": counts.failed}
    troubles = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    return f"{counted(counts.total, 'scope')}: {troubles or 'ok'}"


def _troubles(status: FeedStatus) -> str:
    troubles = [f"late since {_minute(status.late_since)}"] if status.late else []
    troubles += [f"held: job {job}" for job in status.held]
    troubles += [f"{status.failed_status}: job {status.failed_job}"] if status.failed_job else []
    return ", ".join(troubles) or "ok"


def _colour(status: FeedStatus) -> str:
    if status.late or status.failed_job or (status.scopes and status.scopes.failed):
        return "red"
    return "yellow" if status.held else "green"


def _minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "-"
