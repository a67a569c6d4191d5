"""Defines the command `audit`, which lists decisions."""

from datetime import datetime
from typing import Annotated

from typer import Option

from bucketload.cli.options import AsJson, Limit
from bucketload.cli.output.terminal import print_json, print_line, say
from bucketload.cli.stack_options import ChosenStack

PAGE = 100


def audit(
    stack: ChosenStack,
    feed: Annotated[str | None, Option(help="Only those of this feed or scope, by its name or prefix.")] = None,
    since: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Only from this day on, in UTC.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List who approved, cancelled, retried, undid, reran, retired or erased what, and why. Newest first."""
    from bucketload.cli.output.decisions import in_words, subject_of

    shown, after = 0, ""
    while size := min(PAGE, limit - shown) if limit else PAGE:
        page = stack.audit(feed, since=since.date() if since else None, after=after, limit=size)
        for decision in page.decisions:
            if as_json:
                print_json(decision.model_dump(mode="json"))
            else:
                print_line(subject_of(decision), "bold")
                print_line(f"  {in_words(decision)}")
        shown += len(page.decisions)
        if page.next is None:
            break
        after = page.next
    if not (shown or as_json):
        say("No decision is recorded" + (" that fits." if feed or since else "."))
