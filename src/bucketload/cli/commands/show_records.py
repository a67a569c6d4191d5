"""Defines the commands that show what became of records: `changes`, `rejects` and `results`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from bucketload.cli.exits import WrongUsage
from bucketload.cli.options import AsJson, JobName, Limit
from bucketload.cli.output.terminal import print_json_lines, say
from bucketload.cli.stack_options import ChosenStack, FindStack


def changes(
    find_stack: FindStack,
    job: JobName,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="Write all of them to a new .csv file, one row for each field.")
    ] = None,
    spared: Annotated[bool, Option("--spared", help="For an undo, list only the items that it spared.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a reviewed job or an undo changes, by field and with examples, or with --json or --out all of it."""
    from bucketload.cli.output.changes import show_changes
    from bucketload.cli.output.reports import show_next_steps, show_report
    from bucketload.cli.output.undo import show_spared
    from bucketload.client import ChangesNotKept

    if out and (spared or as_json or out.suffix.lower() != ".csv"):
        raise WrongUsage("--out writes the changes as CSV. Name a .csv file, and leave out --spared and --json")
    stack = find_stack()
    report = stack.report(job)
    is_undo = stack.traits(report).is_undo
    if spared:
        if not is_undo:
            raise WrongUsage(f"job {report.job} is no undo, and only an undo spares items")
        show_spared(stack, report, as_json)
    elif out or as_json:
        if out:
            _write_changes(stack, report.job, out)
        else:
            show_changes(stack, report, as_json)
        if report.spared:
            say(f"Items spared: {report.spared:,}. `bucketload changes {report.job} --spared` lists them.")
    elif is_undo:
        show_report(report, as_json)
        try:
            show_changes(stack, report, as_json)
        except ChangesNotKept:
            say("This undo has kept no values of the items that it wrote.")
        show_spared(stack, report, as_json)
    else:
        # A job without changes to show is refused here, before its report is printed.
        stack.changes(report)
        show_report(report, as_json)
        show_changes(stack, report, as_json)
        show_next_steps(report, changes_shown=True)


def _write_changes(stack: ChosenStack, job: str, path: Path) -> None:
    if path.exists():
        raise WrongUsage(f"{path} exists. Remove it, or choose another name")
    # Without the byte order mark, Excel does not read CSV as UTF-8.
    file = path.open("x", encoding="utf-8-sig", newline="")
    try:
        with file:
            items = stack.write_changes(job, file)
    except BaseException:
        # A part of the changes must not pass for all of them.
        path.unlink()
        raise
    say(f"Items written to {path}: {items:,}")


def rejects(
    find_stack: FindStack,
    job: JobName,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="Write them to a .csv or .jsonl file, to fix for upload --amends.")
    ] = None,
    unprocessed: Annotated[
        bool, Option("--unprocessed", help="List the records that are left instead, each with its exception.")
    ] = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List a job's rejects, in line order."""
    from bucketload.cli.output.reports import show_rejects

    if out and unprocessed:
        raise BadParameter("--out is for rejects. Unprocessed records need no fix, only `retry`")
    stack = find_stack()
    if out:
        found = stack.job(job)
        stack.write_rejects(found, out)
        say(f"Fix the records in {out}, then: bucketload upload {out} --amends {found.id} --stack {stack.name}")
        return
    listed = stack.unprocessed if unprocessed else stack.rejects
    show_rejects(islice(listed(job), limit), as_json)


def results(stack: ChosenStack, job: JobName, limit: Limit = None, as_json: AsJson = False) -> None:
    """Print a job's items as JSON Lines. For a feed with a key that is no snapshot, this scans the table."""
    from bucketload.client import Status

    found = stack.job(job)
    any_shown = print_json_lines(islice(stack.results(found), limit))
    if found.status is Status.UNDONE:
        say(f"Job {found.id} has been undone. `bucketload changes {found.undone_by}` lists the items that were spared.")
    elif not any_shown and stack.traits(found).is_snapshot:
        say(f"Job {found.id} has no items. Those of a snapshot belong to the last applied file that has their rows.")
