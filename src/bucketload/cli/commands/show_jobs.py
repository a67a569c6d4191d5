"""Defines the commands that show how feeds and jobs stand: `feeds`, `jobs` and `status`."""

from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated

from typer import Argument, Exit, Option

from bucketload.cli.exits import WrongUsage, exit_code
from bucketload.cli.options import AsJson, JobName, Limit
from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import ChosenStack, FindStack

# People get this many jobs unless they ask for more. Programs get all of them.
JOBS_SHOWN = 50
DATE = "%Y-%m-%d"


def feeds(
    stack: ChosenStack,
    feed: Annotated[
        str | None, Argument(help="Only this feed or scope. For a feed with placeholders, list its scopes.")
    ] = None,
    search: Annotated[str, Option(help="Only scopes with this text in their names.")] = "",
    attention: Annotated[
        bool, Option("--attention", help="Only scopes that are late or held, or whose newest job did not load.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the deployed feeds, or one's scopes: last load, next deadline, and whether each is late or held."""
    from bucketload.cli.output.feed_statuses import show_feeds, show_scopes

    if feed is None:
        if search or attention:
            raise WrongUsage("--search and --attention choose among the scopes of one feed. Give that feed too")
        show_feeds(stack.feeds(), as_json)
    elif search or attention or stack.has_scopes(feed):
        show_scopes(stack.scopes(feed, search=search, attention=attention, limit=None).scopes, as_json)
    else:
        show_feeds([stack.feed(feed)], as_json)


def jobs(
    find_stack: FindStack,
    status: Annotated[list[str] | None, Option(help="Only jobs with this status. Can be repeated.")] = None,
    feed: Annotated[str | None, Option(help="Only jobs of this feed or scope: its name or prefix.")] = None,
    since: Annotated[
        datetime | None, Option(formats=[DATE], help="Only jobs started on or after this UTC day.")
    ] = None,
    until: Annotated[
        datetime | None, Option(formats=[DATE], help="Only jobs started on or before this UTC day.")
    ] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    from bucketload.cli.output.reports import show_jobs, show_report
    from bucketload.client import UsageError

    if since and until and since > until:
        raise WrongUsage("--since is after --until, so no job can match. Swap them")
    stack = find_stack()
    newest = stack.jobs(status=status or (), feed=feed, since=since, before=until and until + timedelta(days=1))
    found = islice(newest, limit or (None if as_json else JOBS_SHOWN))
    if as_json:
        for one in found:
            show_report(one, as_json)
    elif listed := list(found):
        show_jobs(listed)
        if next(newest, None):
            say("There are older jobs. --limit shows more.", "dim")
    else:
        try:
            if feed is not None:
                stack.check_feed(feed)
            say("No jobs.")
        except UsageError as unknown:
            say(f"No jobs: {unknown}.")


def status(
    stack: ChosenStack,
    job: JobName,
    watch: Annotated[bool, Option("--watch", help="Follow the job to its end.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a job's report."""
    from bucketload.cli.follow import follow
    from bucketload.cli.output.reports import show_line, show_next_steps, show_report

    shown = follow(stack, stack.job(job)) if watch else stack.report(job)
    show_report(shown, as_json)
    if not as_json:
        show_line("execution", stack.link_to(shown.execution))
        if shown.spared:
            show_line("spared", f"`bucketload changes {shown.job}` lists the items")
        show_next_steps(shown)
    raise Exit(exit_code([shown.status]))
