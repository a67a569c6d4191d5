"""Says who is deciding, and reads the log of decisions in pages."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import islice

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import StackError, UsageError
from bucketload.client.feed_names import read_feed_name, why_unknown
from bucketload.ledger import transitions
from bucketload.ledger.decisions import log
from bucketload.ledger.decisions.decision import LONGEST_NAME, LONGEST_REASON, Decision, DecisionRequest, SeenJob
from bucketload.ledger.job import Job, Status

LONGEST_PAGE = 1000


@dataclass(frozen=True)
class DecisionPage:
    """A page of decisions.

    Args:
        decisions: The decisions, newest first.
        next: What to pass as `after` for the next page. It is None on the last page.
    """

    decisions: list[Decision]
    next: str | None


def decision_request(stack: DeployedStack, reason: str | None, seen: SeenJob | None = None) -> DecisionRequest:
    """Returns who is deciding and why. It asks STS for the caller's identity, which needs no permission."""
    person, reason = _checked(stack.person, "name", LONGEST_NAME), _checked(reason, "reason", LONGEST_REASON)
    if stack.person is not None and person is None:
        raise UsageError("the name of the person who decides is empty")
    identity = stack.aws.sts.get_caller_identity()["Arn"]
    return DecisionRequest(who=person or identity[-LONGEST_NAME:], identity=identity, reason=reason, seen=seen)


def _checked(text: str | None, what: str, longest: int) -> str | None:
    # A command's argument can hold bytes that are no UTF-8, which DynamoDB would refuse.
    text = (text or "").strip().encode(errors="backslashreplace").decode()
    if len(text) > longest:
        raise UsageError(f"the {what} has {len(text):,} characters, and may have {longest}. Shorten it")
    return text or None


def decision_page(stack: DeployedStack, feed: str | None, since: date | None, after: str, limit: int) -> DecisionPage:
    """Returns a page of decisions. `Stack.audit` describes the arguments."""
    if not 1 <= limit <= LONGEST_PAGE:
        raise UsageError(f"a page can have from 1 to {LONGEST_PAGE:,} decisions")
    ledger = stack.ledger
    named = None if feed is None else read_feed_name(ledger.table, feed)
    # A feed's decisions outlive all else that the ledger holds of it.
    if feed is not None and named and not (named.exists or any(log.newest(ledger, named.label, None, "", 1))):
        raise UsageError(why_unknown(ledger.table, feed))
    start = since if since is None or isinstance(since, datetime) else datetime.combine(since, time.min, UTC)
    found = list(islice(log.newest(ledger, named.label if named else None, start, after, limit + 1), limit + 1))
    return DecisionPage(found[:limit], found[limit - 1].id if len(found) > limit else None)


def check_seen(job: Job, seen: SeenJob | None) -> None:
    """Raises `StackError` if the job is no longer as the person saw it."""
    if seen and (change := seen.why_changed(job.status, job.run)):
        raise StackError(f"nothing was done to job {job.id}: {change}")


def cancel_job(stack: DeployedStack, job: Job, request: DecisionRequest) -> Job:
    """Records a decision to cancel a held or running job, marks the job as cancelled, and returns it."""
    # The sweep module brings in Powertools, which is slow to import.
    from bucketload.client.sweep import end_from_command

    ledger = stack.ledger
    decision = log.record(ledger, "cancel", request, **log.about(job))
    cancelled = None
    if job.status is Status.HELD:
        cancelled = end_from_command(stack, job, Status.CANCELLED, "discarded on request", decision.accepted())
        if cancelled is None and request.seen is None:
            job = stack.job(job.id)
    if cancelled is None and job.status is Status.RUNNING:
        cancelled = transitions.cancel(ledger, job, decision.accepted())
    if cancelled is None:
        refusal = f"it changed just before, and its status is {stack.job(job.id).status}"
        log.settle(ledger, decision.refused(refusal))
        raise StackError(f"job {job.id} cannot be cancelled: {refusal}")
    log.settle_run(ledger, cancelled)
    return cancelled
