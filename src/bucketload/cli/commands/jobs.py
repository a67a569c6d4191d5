"""`bucketload jobs`."""

import math
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

from typer import Option

from bucketload.cli.exits import WRONG_USAGE, Problem
from bucketload.cli.options import AsJson, ConfigEnv, Limit, Profile, Region, StackName
from bucketload.cli.output.terminal import say

# People get this many jobs unless they ask for more. Programs get all of them.
JOBS_SHOWN = 50
DATE = "%Y-%m-%d"


def jobs(
    status: Annotated[list[str] | None, Option(help="Only jobs with this status. Can be repeated.")] = None,
    feed: Annotated[str | None, Option(help="Only jobs of this feed: its name, or else its prefix.")] = None,
    since: Annotated[
        datetime | None, Option(formats=[DATE], help="Only jobs started on or after this UTC day.")
    ] = None,
    until: Annotated[
        datetime | None, Option(formats=[DATE], help="Only jobs started on or before this UTC day.")
    ] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """List jobs, newest first."""
    from bucketload.cli.connection import connect
    from bucketload.cli.output.reports import show_jobs, show_report
    from bucketload.ledger.job import DAY, Status
    from bucketload.ledger.read_ahead import read_ahead
    from bucketload.ledger.reports.report import report

    if since and until and since > until:
        raise Problem("--since is after --until, so no job can match. Swap them", WRONG_USAGE)
    stack = connect(stack_name, profile, region, config_env)
    statuses = status or []
    if unknown := set(statuses) - set(Status):
        raise Problem(f"there is no status {unknown.pop()!r}. There are: {', '.join(Status)}", WRONG_USAGE)
    wanted = [one for one in Status if not statuses or one in statuses]
    start = since.replace(tzinfo=UTC).timestamp() if since else 0
    end = until.replace(tzinfo=UTC).timestamp() + DAY if until else math.inf
    started = stack.ledger.newest(wanted, start, end, read_ahead)
    newest = (job for job in started if job.status in wanted and feed in (None, job.feed))
    found = (report(stack.ledger, job) for job in islice(newest, limit or (None if as_json else JOBS_SHOWN)))
    if as_json:
        for one in found:
            show_report(one, as_json)
    elif listed := list(found):
        show_jobs(listed)
        if next(newest, None):
            say("There are older jobs. --limit shows more.", "dim")
    else:
        say("No jobs." if feed is None else f"No jobs of a feed {feed!r}. `bucketload feeds` lists the feeds' names.")
