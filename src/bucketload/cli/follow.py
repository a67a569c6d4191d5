"""Follows jobs to their end, and shows how they ended."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from bucketload.cli.exits import Interrupted, Problem
from bucketload.cli.output.changes import show_changes
from bucketload.cli.output.progress import job_bar
from bucketload.cli.output.reports import show_line, show_next_steps, show_rejects, show_report, show_unprocessed
from bucketload.cli.output.terminal import say
from bucketload.cli.output.undo import SPARED_SHOWN, show_spared
from bucketload.client import Job, Report, Stack, StackError, Started, Status, Upload

REJECTS_SHOWN = 10


def follow(stack: Stack, job: Job) -> Report:
    """Show a progress bar until `job` has ended, and return its report."""
    with job_bar(job.key, lambda: stack.phase(job.id)) as refresh:
        return stack.wait(job, lambda _: refresh())


def follow_uploads(stack: Stack, uploads: Sequence[Upload], as_json: bool, *, throwaway: bool = False) -> list[Report]:
    """Follow each upload's job, and show its outcome.

    Args:
        stack: The stack that was uploaded to.
        uploads: The uploaded objects.
        as_json: Print JSON Lines only.
        throwaway: The stack ends with the command, so no other command can be suggested.
    """
    since = time.monotonic()
    reports = []
    for sent in uploads:
        reports.append(follow(stack, stack.wait_for_upload(sent, say, since=since)))
        show_outcome(stack, reports[-1], as_json, throwaway=throwaway)
    return reports


def follow_started(stack: Stack, started: Started, as_json: bool) -> Report:
    """Follow the job of an execution that the command started, and show its outcome.

    Args:
        stack: The stack that runs the job.
        started: The execution and its job.
        as_json: Print JSON Lines only.
    """
    try:
        report = follow(stack, stack.wait_for_start(started, say))
    except KeyboardInterrupt:
        raise left_running(stack, [started.job]) from None
    show_outcome(stack, report, as_json)
    return report


def show_outcome(stack: Stack, report: Report, as_json: bool, *, throwaway: bool = False) -> None:
    """Shows the report and, unless it is JSON, the first rejects and next steps. `follow_uploads` has the arguments."""
    show_report(report, as_json)
    if as_json:
        return
    if not throwaway:
        show_unprocessed(report)
    if report.rejected:
        show_rejects(islice(stack.rejects(report), REJECTS_SHOWN), as_json)
        if report.rejected > REJECTS_SHOWN:
            how = "--rejects FILE writes them all" if throwaway else f"`bucketload rejects {report.job}` lists them all"
            show_line(f"{report.rejected - REJECTS_SHOWN:,} more rejects", how)
    if report.spared:
        show_spared(stack, report, as_json, SPARED_SHOWN)
    if not throwaway:
        show_next_steps(report)
    elif report.status is Status.HELD:
        show_line("next", "this stack ends with the command. To try `approve`, use `bucketload local` and `upload`")
        show_changes(stack, report, as_json)


def left_running(stack: Stack, jobs: Sequence[str]) -> Problem:
    """Returns the message for Ctrl-C, which stops the command but not the jobs with these ids."""
    if not jobs:
        return Interrupted("interrupted")
    how = f"status --watch {jobs[0]}" if len(jobs) == 1 else "jobs"
    doing = "loading"
    # The job may not exist yet.
    with suppress(StackError):
        doing = stack.traits(jobs[0]).activity if len(jobs) == 1 else doing
    return Interrupted(f"{doing} goes on. Follow it with `bucketload {how} --stack {stack.name}`")
