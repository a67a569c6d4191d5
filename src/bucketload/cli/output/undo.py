"""Prints what an undo will do, and what it has spared."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from bucketload.cli.output.changes import FIELDS_SHOWN, ITEM_WIDTH
from bucketload.cli.output.reports import show_line
from bucketload.cli.output.terminal import heading, print_json_lines, print_styled_lines, say, short_json
from bucketload.client import ChangeCounts, Job, Report, SeenJob, Spared, Stack
from bucketload.cost.bill import dollars
from bucketload.error_text import counted, shorten

SPARED_SHOWN = 10


def show_intent(stack: Stack, job: Job) -> SeenJob:
    """Says on standard error, where the question is asked, what undoing a job would do. Returns what it has shown."""
    started = datetime.fromtimestamp(job.started, UTC)
    did = f"retired {job.feed}" if job.retires else f"loaded {job.key}"
    say(f"Job {job.id} {did} on {started:%Y-%m-%d at %H:%M} UTC ({job.status}). If it is undone:", "bold")
    effects = stack.undo_effects(job)
    if effects.superseded_by:
        lines = [f"No item changes, since {effects.superseded_by} superseded it. That load can then be undone"]
    elif effects.changes:
        lines = list(_effects(effects.changes))
        if not job.status.complete:
            lines.append("The job did not finish, so only what it has written of these goes back")
        if job.retires:
            lines.append("Its deadlines apply again")
        lines.append("What has been changed since stays as it is, and is listed")
    else:
        lines = [f"The items of its {counted(job.read, 'record')} are deleted, also those that were edited since"]
        lines += [f"So are its fixes from job {one}" for one in effects.fixes]
    if (usd := effects.most_usd) is not None:
        lines.append(f"It costs at most about {dollars(usd)}, and more only if it has to wait for the table")
    for line in lines:
        say(f"  {line}")
    return SeenJob(status=job.status, run=job.run, fixes=len(effects.fixes))


def _effects(counts: ChangeCounts) -> Iterator[str]:
    for items, effect in (
        (counts.added, "Added by it, and deleted again"),
        (counts.deleted, "Deleted by it, and brought back"),
        (counts.repaired, "Repaired by it, and put back as it found them"),
        (counts.changed, "Changed by it, and given their old values"),
    ):
        if items:
            yield f"{effect}: {counted(items, 'item')}"
    most_first = sorted(counts.fields.items(), key=lambda pair: (-pair[1], pair[0]))
    for name, items in most_first[:FIELDS_SHOWN]:
        yield f"  {name} in {counted(items, 'item')}"
    if len(most_first) > FIELDS_SHOWN:
        yield "  and more fields, which `status --json` lists"


def show_spared(stack: Stack, undo: Report, as_json: bool, limit: int | None = None) -> None:
    """Prints the items that an undo has left as they are, in whole or in part."""
    if undo.spared and not as_json:
        heading(f"Spared: {counted(undo.spared, 'item')}")
    items = islice(stack.spared(undo), limit)
    if as_json:
        print_json_lines(item._asdict() for item in items)
    else:
        print_styled_lines(map(_spared_line, items))
    if limit and undo.spared > limit:
        show_line(f"{undo.spared - limit:,} more", f"`bucketload changes {undo.job}` lists them all")


def _spared_line(item: Spared) -> list[tuple[str, str]]:
    key = short_json(item.key, ITEM_WIDTH)
    fields = f" ({shorten(', '.join(item.fields), ITEM_WIDTH)})" if item.fields else ""
    return [(f"  {key}", "cyan"), (f"  {item.why}{fields}", "")]
