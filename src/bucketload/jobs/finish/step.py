"""The last step: add up the ledger, and give the job its final status."""

from collections.abc import Mapping
from typing import Any

from bucketload.callback.messages import park
from bucketload.callback.tokens import ATTEMPTS_EXHAUSTED
from bucketload.jobs.ending.end import JobEnding, end_job
from bucketload.jobs.ending.explain import STOPPED, failure_words
from bucketload.jobs.finish.snapshots import clear_up_scope
from bucketload.jobs.services import Services
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import DAY, Job, Status
from bucketload.ledger.reports import listings
from bucketload.ledger.reports.report import report
from bucketload.observe import logger
from bucketload.records.chunks import spread
from bucketload.records.reject_groups import RejectGroups

CAUSES_SHOWN = 3
CHUNKS_SAMPLED = 5


def finish_after(services: Services, ended: Mapping[str, Any]) -> dict[str, Any]:
    """Ends the job of an execution that was stopped, timed out or failed, so that no job stays running."""
    execution = ended["executionArn"]
    # A stop does not stop a planner, which may yet make its claim. It looks for this mark once it has.
    services.ledger.note_end(execution, int(services.now()) + DAY)
    if ended["status"] == "FAILED" and ended.get("input") and services.ledger.linked(execution) is None:
        reason = f"{execution} failed before it had a job"
        logger.error("Kept in the undelivered queue", reason=reason)
        park(services.aws, services.undelivered_queue_url, ended["input"], reason)
    failure = {"Error": ended.get("error") or "", "Cause": ended.get("cause") or ""}
    if ended["status"] != "FAILED":
        failure["Error"] = STOPPED if ended["status"] == "ABORTED" else "the execution timed out"
    return finish(services, execution, failure)


def finish(services: Services, execution: str, failure: Mapping[str, str] | None) -> dict[str, Any]:
    """Ends the execution's job, and returns its report. `failure` is what the state machine caught, if anything."""
    job = services.ledger.job_of(execution)
    if job is None:
        return {
            "status": Status.FAILED,
            "preview": False,
            "error": f"the execution has no job: {failure_words(failure)}",
        }
    logger.append_keys(job=job.id)
    ending = _ending(services, job, failure) if job.status is Status.RUNNING else None
    if (ended := end_job(services, job, ending)) is None:
        # The job was cancelled just now.
        ended = end_job(services, services.ledger.job(job.id) or job, None)
    job = ended or job
    if services.route(job).takes_turn:
        clear_up_scope(services, job)
    outcome = report(services.ledger, job.but(results_table=services.results_table))
    if job.status.complete or not job.kind.has_effect or (job.status is Status.REFUSED and job.chunks is None):
        services.store.delete_staged(job)
    return outcome.model_dump(mode="json")


def _ending(services: Services, job: Job, failure: Mapping[str, str] | None) -> JobEnding:
    if job.refusal and job.chunks is None:
        return JobEnding(Status.REFUSED, job.refusal)
    unfinished = Status.CANCELLED if failure and failure.get("Error") == STOPPED else Status.FAILED
    if job.chunks is None:
        return JobEnding(unfinished, f"not planned: {job.error or failure_words(failure)}")

    route = services.route(job)
    totals, judgement = route.totals(), job.current_judgement
    if totals.counts.records + totals.unprocessed != job.read or min(dict(totals.counts).values()) < 0:
        return JobEnding(Status.FAILED, "the books do not balance, which is a fault in bucketload")
    if job.superseded_by:
        return JobEnding(Status.SUCCEEDED, None, totals)
    if judgement and judgement.reasons and not job.halt:
        return JobEnding(Status.HELD, "; ".join(judgement.reasons.values()))
    if not route.is_finished(totals):
        if not job.halt:
            return JobEnding(unfinished, _causes(services, job, failure))
        return JobEnding(Status.REFUSED if job.refusal and not route.may_have_written() else unfinished, job.halt)
    if judgement and judgement.several:
        totals = _with_each_reject_once(services, job, totals)
    status, error = route.verdict(totals.counts, lambda: _some_rejects(services, job))
    return JobEnding(status, None, totals) if error is None else JobEnding(status, job.halt or error)


def _with_each_reject_once(services: Services, job: Job, totals: Totals) -> Totals:
    """Corrects the totals of a review whose records have several changes, since Apply counts each rejected change."""
    if not (totals.counts.rejected and any(one.rejects for one in services.ledger.checkpoints(job, "apply"))):
        return totals
    counts, rejects = totals.counts, listings.rejects(services.ledger, services.store, job)
    # The delete of an absent item comes from no record, and has the line 0.
    too_many = max(0, counts.rejected - sum(bool(reject.line) for reject in rejects))
    return totals.but(counts=counts.but(rejected=counts.rejected - too_many, written=counts.written + too_many))


def _some_rejects(services: Services, job: Job) -> RejectGroups:
    """Returns the rejects of a few chunks from all over the file, grouped by their reasons."""
    groups = RejectGroups()
    checkpoints = [one for kind in ("load", "compare", "apply") for one in services.ledger.checkpoints(job, kind)]
    with_rejects = spread([checkpoint for checkpoint in checkpoints if checkpoint.rejects])
    for checkpoint in sorted(with_rejects[:CHUNKS_SAMPLED], key=lambda checkpoint: checkpoint.number):
        groups.add(services.store.lists.reasons(checkpoint))
    return groups


def _causes(services: Services, job: Job, failure: Mapping[str, str] | None) -> str:
    if failure and failure.get("Error") == "States.Timeout" and services.turns(job).is_waiting(job):
        return "it waited too long for its turn, behind another job of its feed. Let that end or cancel it, and retry"
    failures = sorted(services.ledger.failures(job).items())
    causes = [f"{job.key}: {failure_words(failure)}"] if failure or not failures else []
    for number, found in failures[:CAUSES_SHOWN]:
        if found.get("Error") == ATTEMPTS_EXHAUSTED:
            causes.append(found["Cause"])
        else:
            is_chunk = number < (job.chunks or 0) and not job.compared
            where = services.store.tasks(job)[number].describe() if is_chunk else f"task {number}"
            causes.append(f"{job.key}, {where}: {failure_words(found)}")
    if len(failures) > CAUSES_SHOWN:
        causes.append(f"{len(failures) - CAUSES_SHOWN} more chunks failed.")
    return "\n".join(causes)
