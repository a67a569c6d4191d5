"""Records the decision that an execution was started with, and makes the job that the decision asks for."""

import hashlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bucketload.error_text import shorten
from bucketload.jobs.plan.target import id_of_table
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.decisions import log, reruns
from bucketload.ledger.decisions.decision import LONGEST_NAME, Action, Decision, DecisionRequest
from bucketload.ledger.job import ChosenFeed, Job, Upload
from bucketload.ledger.refusals import why_not_approve, why_not_retry
from bucketload.ledger.scopes.retirement import ScopeItems, retirement_key

# An execution's input names a job under one of these keys, or a scope's label under `retire`.
ACTIONS: tuple[Action, ...] = ("retry", "approve", "undo", "rerun", "retire")


def claim_decided(services: Services, action: Action, event: Mapping[str, Any], execution: str) -> Job | None:
    """Returns the job that the execution now owns, or None if its decision is refused."""
    ledger, name = services.ledger, str(event[action])
    job = _retirement_of(services, name, execution) if action == "retire" else ledger.job(name)
    try:
        request, refusal = DecisionRequest.model_validate(event.get("decision") or {}), None
    except ValidationError:
        request, refusal = DecisionRequest(), "the `decision` in the execution's input is not valid"
    subject = log.about(job) if job else {"job": shorten(name, LONGEST_NAME)}
    decision = log.record(ledger, action, request, execution=execution, **subject)
    if decision.outcome != "requested":
        return None
    refusal = refusal or (_why_refused(services, decision, job) if job else "there is no such job")
    owned = _carry_out(services, decision.accepted(), job, execution) if job and not refusal else None
    if owned:
        log.settle_run(ledger, owned)
    else:
        log.settle(ledger, decision.refused(refusal or "somebody else changed the job first"))
    return owned


def _why_refused(services: Services, decision: Decision, job: Job) -> str | None:
    if decision.seen and (change := decision.seen.why_changed(job.status, job.run)):
        return change
    if decision.action == "rerun":
        return reruns.why_not_rerun(job)
    if decision.action == "retry":
        return why_not_retry(job, services.now(), retention=services.ledger.retention)
    # A job's error can quote a record, and the log keeps its texts for good.
    return why_not_approve(job.but(error=None), services.now()) if decision.action == "approve" else None


def _carry_out(services: Services, decision: Decision, job: Job, execution: str) -> Job | None:
    ledger = services.ledger
    if decision.action in ("retry", "approve"):
        ledger.link(execution, job)
        # The write holds only if the job is still as it was read, and so as it was checked.
        return transitions.reopen(ledger, job, execution, decision)
    new = {"id": _id_of(execution), "execution": execution, "started": round(services.now(), 3)}
    if decision.action == "undo":
        job = _undo_of(job, **new).but(table_id=id_of_table(services, job.table))
    elif decision.action == "rerun":
        job = _rerun_of(job, **new)
    return claim_new(services, job.but(decisions=(decision.but(new_job=job.id),)))


def claim_new(services: Services, mine: Job) -> Job | None:
    """Stores a new job. Returns None if another execution has stored one with its id."""
    ledger, execution = services.ledger, mine.execution
    mine = mine.but(results_table=services.results_table)
    # The link comes first, so that there is never a claim that the end of this execution cannot find.
    ledger.link(execution, mine)
    job = transitions.claim(ledger, mine)
    return job if job.execution == execution else None


def _undo_of(job: Job, **new: Any) -> Job:
    target = job.target.but(reviewed=False, folder=False, amends=None, follows_unindexed=False, scan_segments=0)
    return Job(**dict(target.but(retirement=None)), upload=job.first_upload, undoes=job.id, **new)


def _rerun_of(job: Job, **new: Any) -> Job:
    chosen = {name: getattr(job, name) for name in ChosenFeed.model_fields}
    return Job(**chosen, upload=job.upload, reruns=job.reruns or job.id, **new)


def _retirement_of(services: Services, label: str, execution: str) -> Job:
    now, last = services.now(), ScopeItems(services.ledger, label).last_job
    upload = Upload(bucket="", key=retirement_key(label), version=None, etag="", size=0, second=int(now))
    return Job(
        id=_id_of(execution),
        feed=label,
        definition=last.definition if last else None,
        scope_values=last.scope_values if last else None,
        upload=upload,
        retires=True,
        execution=execution,
        started=round(now, 3),
    )


def _id_of(execution: str) -> str:
    """Returns the id of a job that has no upload of its own. It is as long as an upload's."""
    return hashlib.sha256(execution.encode()).hexdigest()[:16]
