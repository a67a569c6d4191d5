"""Defines the commands that act on jobs: `approve`, `retry`, `cancel`, `undo`, `rerun`, `retire` and `sweep`."""

import shlex
import sys
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from bucketload.cli.exits import Interrupted, Problem, WrongUsage, exit_code
from bucketload.cli.options import AsJson, JobName, Reason
from bucketload.cli.output.terminal import print_json, print_line, say
from bucketload.cli.stack_options import ChosenStack

Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]


def approve(stack: ChosenStack, job: JobName, reason: Reason = None, as_json: AsJson = False) -> None:
    """Apply a held job, and follow it. It is held again if its changes have grown."""
    from bucketload.cli.follow import follow_started

    raise Exit(exit_code([follow_started(stack, stack.approve(job, reason=reason), as_json).status]))


def retry(stack: ChosenStack, job: JobName, reason: Reason = None, as_json: AsJson = False) -> None:
    """Run what is unfinished of a job, in its original place in upload order, and follow it."""
    from bucketload.cli.follow import follow_started

    raise Exit(exit_code([follow_started(stack, stack.retry(job, reason=reason), as_json).status]))


def cancel(stack: ChosenStack, job: JobName, reason: Reason = None, as_json: AsJson = False) -> None:
    """Stop a job's writes, or discard a held job. It can be retried later."""
    from bucketload.cli.output.reports import show_report

    show_report(stack.cancel(job, reason=reason), as_json)


def undo(
    stack: ChosenStack,
    job: JobName,
    yes: Yes = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Take a load back, and spare what has changed since. It shows what it will do, and asks."""
    from bucketload.cli.follow import follow_started
    from bucketload.cli.output.undo import show_intent

    found = stack.job(job)
    if found.id != job:
        say(f"The newest job of {job} is {found.id}.")
    stack.check_undo(found)
    seen = show_intent(stack, found)
    if not yes:
        ask(f"Undo job {found.id}?", command=f"undo {found.id}", otherwise="nothing was undone")
    try:
        # The job is named by its id, since a newer upload may have taken the key while the question was open.
        started = stack.undo(found.id, say, reason=reason, seen=seen)
    except KeyboardInterrupt:
        raise Interrupted(f"the undo may have begun. See `bucketload jobs --stack {stack.name}`") from None
    raise Exit(exit_code([follow_started(stack, started, as_json).status]))


def rerun(stack: ChosenStack, job: JobName, reason: Reason = None, as_json: AsJson = False) -> None:
    """Load a job's file again with today's feed, in its original place in upload order, and follow it."""
    from bucketload.cli.follow import follow_started

    raise Exit(exit_code([follow_started(stack, stack.rerun(job, say, reason=reason), as_json).status]))


def retire(
    stack: ChosenStack,
    feed: Annotated[str, Argument(help="The name or prefix of a feed or of one scope, even if it was removed.")],
    yes: Yes = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Delete a feed's or a partner's items as a job that can be undone, and end its deadlines. It asks first."""
    from bucketload.cli.follow import follow_started
    from bucketload.cli.output.retirement import show_retirement

    items = stack.items_to_retire(feed)
    show_retirement(items)
    if not yes:
        ask(f"Retire {items.label!r}?", command=f"retire {shlex.quote(feed)}", otherwise="nothing was retired")
    try:
        started = stack.retire(feed, say, reason=reason)
    except KeyboardInterrupt:
        raise Interrupted(f"the retirement may have begun. See `bucketload jobs --stack {stack.name}`") from None
    raise Exit(exit_code([follow_started(stack, started, as_json).status]))


def ask(question: str, *, command: str, otherwise: str) -> None:
    """Returns only if a person at a terminal says yes."""
    if not _has_terminal():
        raise WrongUsage(f"{otherwise}, since there is no terminal to ask at. `bucketload {command} --yes` goes ahead")
    if not confirm(question, err=True):
        raise Problem(otherwise)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def sweep(
    stack: ChosenStack,
    days: Annotated[
        int | None, Option(min=1, max=89, help="Look this far back. Default: to the stack's creation, up to 89 days.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be done.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start the objects in the inbox that never got a job, and end jobs whose execution is gone."""
    found = False
    for job, key, done in stack.sweep(days, dry_run=dry_run):
        found, action = True, f"would be {done}" if dry_run else done
        if as_json:
            print_json({"job": job, "key": key, "action": action})
        else:
            print_line(f"{key}  {action}  job {job}")
    if not found:
        say("Every object has its job, and every running job its execution.")
    elif stack.parameters.get("ExistingBucket"):
        say("An object that matches no feed is ignored by the stack, and so is listed each time.", "dim")
