"""Prints reports and rejects."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from bucketload.cli.output.decisions import in_words
from bucketload.cli.output.terminal import out, print_json, print_json_lines, print_styled_lines, short_json, text
from bucketload.cost.bill import dollars
from bucketload.error_text import counted
from bucketload.ledger.job import Status
from bucketload.ledger.reports.report import Report
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.feed_choice import AS_IT_IS

COLOURS = {
    Status.RUNNING: "cyan",
    Status.SUCCEEDED: "green",
    Status.PARTIAL: "yellow",
    Status.FAILED: "red",
    Status.REFUSED: "red",
    Status.CANCELLED: "magenta",
    Status.HELD: "yellow",
    Status.UNDONE: "magenta",
}
COUNTS = ("read", "written", "unchanged", "superseded", "skipped", "rejected", "unprocessed", "items", "deleted")
# These counts are left out where they are zero and the job has not been compared with the table.
OCCASIONAL_COUNTS = ("unchanged", "deleted")
# An undo shows its counts under these headings. It goes through a load's differences or, without a key, its records.
UNDO_COUNTS = {
    "read": "looked at",
    "written": "taken back",
    "skipped": "left alone",
    "rejected": "rejected",
    "unprocessed": "unprocessed",
    "deleted": "items deleted",
    "spared": "items spared",
}
RECORD_WIDTH = 200
SCOPE_WIDTH = 40


def show_report(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report.model_dump(mode="json"))
        return
    console = out()
    took = "" if report.seconds is None else f", {report.seconds:g} s"
    title = Text.assemble(text(_subject(report), "bold"), "  ", _status(report), (f"  job {report.job}{took}", "dim"))
    console.print(title, soft_wrap=True)
    if report.scope:
        show_line("scope", f"{_scope(report)}, of the feed {report.feed}")
    if report.preview:
        show_line("preview", "nothing was written. This is what a load would come to", "cyan")
    if report.status is Status.UNDONE:
        show_line("undone", f"by job {report.undone_by}. The counts are those of the load", "magenta")
    elif report.undone_by:
        show_line("undo", f"job {report.undone_by} has begun to undo it, and has not finished", "yellow")
    if report.read or report.status is not Status.REFUSED:
        names = [name for name in COUNTS if name not in OCCASIONAL_COUNTS or report.changes or getattr(report, name)]
        names = ["deleted"] if report.retires else names
        headings = UNDO_COUNTS if report.undoes else {name: name for name in names}
        counts = Table(*headings.values(), box=None, header_style="dim", padding=(0, 0, 0, 2))
        for column in counts.columns:
            column.justify = "right"
        counts.add_row(*(f"{getattr(report, name):,}" for name in headings))
        console.print(counts)
    if report.changes:
        kinds = report.changes.model_dump(exclude={"fields"})
        show_line("changes", ", ".join(f"{items:,} {kind}" for kind, items in kinds.items() if items) or "none")
    if report.compared_by not in (None, "keys"):
        show_line("compared", f"by {report.compared_by}, for {counted(report.read_units, 'read unit')}")
    if report.feed in (None, AS_IT_IS.label) and report.read and not report.undoes:
        show_line("feed", "none matches this key, so its records are stored as they are", "yellow")
    if report.rate:
        throttled = f"{report.throttles:,} throttled"
        show_line("rate", f"{report.rate:,} write units a second, {throttled}, limited by {report.limited_by}")
    if report.estimate and report.usd:
        expected = f"{dollars(report.estimate.usd)} and {duration(report.estimate.seconds)}"
        writes = f"{counted(report.write_units, 'write unit')} and {report.budget_writes:,} for pacing"
        used = f"{writes}, {report.transitions:,} transitions"
        show_line(
            "used", f"{used}, {report.lambda_seconds:,g} s of Lambda, {counted(report.retries, 'retry', 'retries')}"
        )
        services = ", ".join(
            f"{service} {dollars(amount)}"
            for service, amount in report.usd_by_service.items()
            if amount >= report.usd / 100
        )
        show_line("cost", f"{dollars(report.usd)} ({services}), estimated at {expected}")
    for line in report.error.split("\n") if report.error else ():
        if report.status is Status.HELD:
            label = "would be held" if report.preview else "held"
            show_line(label, line.removeprefix(f"{report.key}: "), "yellow")
        else:
            show_line("error", line, "red")
    for decision in report.decisions:
        show_line("decision", in_words(decision))
    for note in report.notes:
        show_line("note", note)


def show_unprocessed(report: Report) -> None:
    """Shows the command that lists the records which a job has left, if it has left any."""
    if report.unprocessed and not (report.status is Status.HELD or report.undoes):
        show_line("unprocessed", f"`bucketload rejects {report.job} --unprocessed` lists them")


def show_next_steps(report: Report, *, changes_shown: bool = False) -> None:
    """Shows what a person can do about a held job. For any other job it shows nothing."""
    if report.status is not Status.HELD or report.preview:
        return
    steps = {"changes": "shows what it would change", "approve": "applies it", "cancel": "discards it"}
    if changes_shown:
        del steps["changes"]
        out().print()
    for command, effect in steps.items():
        show_line("next", f"`bucketload {command} {report.job}` {effect}")


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60:,} h {minutes % 60:02} min"


def show_line(label: str, content: str, style: str = "dim") -> None:
    out().print(Text.assemble((f"  {label}: ", style), text(content)), soft_wrap=True)


def show_jobs(reports: Sequence[Report]) -> None:
    """Prints one line for each job. The key comes last, so that a long one runs on and stays whole."""
    console = out()
    width = min(max((len(_scope(report)) for report in reports), default=0), SCOPE_WIDTH)
    scope = f"{'scope':{width}}  " if width else ""
    header = f"{'job':16}  {'started (UTC)':16}  {'status':9}  {'written':>11}  {'rejected':>8}  {scope}key"
    console.print(text(header, "dim"), soft_wrap=True)
    for report in reports:
        status = _status(report)
        status.pad_right(9 - len(status))
        counts = f"  {report.written:11,}  {report.rejected:8,}  "
        start = f"{report.job}  {report.started:%Y-%m-%d %H:%M}  "
        scope = f"{_scope(report):{width}}  " if width else ""
        console.print(Text.assemble(start, status, counts, text(scope + _subject(report))), soft_wrap=True)


def show_rejects(rejects: Iterable[RejectedRecord], as_json: bool) -> None:
    if as_json:
        print_json_lines(map(public, rejects))
    else:
        print_styled_lines(map(_reject_line, rejects))


def _reject_line(reject: RejectedRecord) -> list[tuple[str, str]]:
    record = "" if reject.record is None else short_json(reject.record, RECORD_WIDTH)
    return [
        (f"  {reject.part}, " if reject.part else "  ", "yellow"),
        (f"line {reject.line}: ", "yellow"),
        (f"mended by job {reject.mended_by}. It was: " if reject.mended_by else "", "green"),
        (f"{reject.reason}  ", ""),
        (record, "dim"),
    ]


def public(reject: RejectedRecord) -> dict[str, Any]:
    mended = {"mended_by": reject.mended_by} if reject.mended_by else {}
    part = {"part": reject.part} if reject.part else {}
    return {**part, "line": reject.line, "reason": reject.reason, "record": reject.record, **mended}


def _scope(report: Report) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted((report.scope or {}).items()))


def _subject(report: Report) -> str:
    if report.reruns:
        return f"{report.key} (rerun of job {report.reruns})"
    return f"{report.key} (undo of job {report.undoes})" if report.undoes else report.key


def _status(report: Report) -> Text:
    return Text(report.status, COLOURS[report.status])
