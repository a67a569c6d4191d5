"""Defines the commands that show what became of records: `changes`, `rejects`, `results` and `get`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from bucketload.cli.exits import Problem
from bucketload.cli.options import AsJson, JobName, Limit
from bucketload.cli.output.terminal import print_json, print_json_lines, say
from bucketload.cli.stack_options import ChosenStack, FindStack


def changes(stack: ChosenStack, job: JobName, as_json: AsJson = False) -> None:
    """Show a reviewed job's differences by field, with examples, or with --json all. For an undo, what it spared."""
    from bucketload.cli.output.changes import show_changes
    from bucketload.cli.output.reports import show_next_steps, show_report
    from bucketload.cli.output.undo import show_spared
    from bucketload.client.changes import judgement_of
    from bucketload.ledger.reports.report import report

    found = stack.job(job)
    if not stack.route(found).has_records:
        undo = report(stack.ledger, found)
        if not as_json:
            show_report(undo, as_json)
        show_spared(stack, undo, as_json)
        return
    judgement_of(stack.route(found))
    if as_json:
        show_changes(stack, found, as_json)
        return
    shown = report(stack.ledger, found)
    show_report(shown, as_json)
    show_changes(stack, found, as_json)
    show_next_steps(shown, changes_shown=True)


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
    from bucketload.cli.rejects_file import write_rejects
    from bucketload.ledger.reports import listings

    if out and unprocessed:
        raise BadParameter("--out is for rejects. Unprocessed records need no fix, only `retry`")
    stack = find_stack()
    if out:
        write_rejects(stack, job, out)
        return
    listed = listings.unprocessed if unprocessed else listings.rejects
    show_rejects(islice(listed(stack.ledger, stack.store, stack.job(job)), limit), as_json)


def results(stack: ChosenStack, job: JobName, limit: Limit = None, as_json: AsJson = False) -> None:
    """Print a job's items as JSON Lines. For a feed with a key that is no snapshot, this scans the table."""
    from bucketload.ledger.job import Status

    found = stack.job(job)
    any_shown = print_json_lines(islice(stack.results(found), limit))
    if found.status is Status.UNDONE:
        say(f"Job {found.id} has been undone. `bucketload changes {found.undone_by}` lists the items that were spared.")
    elif stack.route(found).replaces_scope and not any_shown:
        say(f"Job {found.id} has no items. Those of a snapshot belong to the last applied file that has their rows.")


def get(
    stack: ChosenStack,
    feed: Annotated[str, Argument(help="The feed's name or prefix, or a scope's own prefix.")],
    key: Annotated[str, Argument(help="The value of the feed's key field, as it is stored.")],
    second_key: Annotated[str | None, Argument(help="The second value, if the key has two fields.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print one item of the stack's own table as JSON."""
    from bucketload.client.errors import unless_denied
    from bucketload.client.feed_names import read_feed_name, why_unknown
    from bucketload.client.results import get_item
    from bucketload.feeds.scopes.placeholders import plain_name

    values = [key] if second_key is None else [key, second_key]
    item = get_item(stack, feed, *values)
    if item is None:
        # Somebody who may read only the table cannot have a name looked up, and has to give the label itself.
        with unless_denied():
            named = read_feed_name(stack.ledger.table, feed)
            if named.has_scopes:
                raise Problem(f"the feed {named.label!r} has scopes. Give the prefix of the one that has the item")
            item = get_item(stack, plain_name(named.label), *values)
            if item is None and not named.exists:
                raise Problem(why_unknown(stack.ledger.table, feed))
    if item is None:
        raise Problem(
            f"the stack's own table has no item of the feed {feed!r} with the key {', '.join(map(repr, values))}. "
            "Name the feed as `bucketload feeds` does, and give each key field as it is stored: "
            "a number as 1.5 and not 1.50, a date as 2027-01-31"
        )
    print_json(item)
