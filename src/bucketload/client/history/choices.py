"""Says what a person needs for a decision on a job: why it is held, and which decisions are possible."""

import time
from typing import NamedTuple

from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.refusals import why_busy, why_not_approve, why_not_retry, why_not_undo
from bucketload.review.guard.trend import Trend


class HoldReason(NamedTuple):
    """One reason why a job is held.

    Args:
        words: The reason, as the job's report gives it.
        kind: The rule that gave it, such as "deleted" or "changes".
        field: The field that it is about, if there is one.
        trend: The count behind it, in this file and in the loads before. It is None if the rule counts nothing.
    """

    words: str
    kind: str
    field: str | None
    trend: Trend | None


def hold_reasons(job: Job) -> list[HoldReason]:
    if job.status is not Status.HELD or not (judgement := job.current_judgement):
        return []
    found = []
    for rule, words in judgement.reasons.items():
        kind, _, field = rule.partition(":")
        found.append(HoldReason(words, kind, field or None, judgement.trends.get(rule)))
    return found


def refusals(ledger: Ledger, job: Job) -> dict[str, str | None]:
    now = time.time()
    return {
        "approve": why_not_approve(job, now),
        "discard": None if job.status is Status.HELD else f"it is not held: its status is {job.status}",
        "retry": why_not_retry(job, now, ledger.retention),
        "undo": why_not_undo(ledger, job) or why_busy(ledger, job),
    }
