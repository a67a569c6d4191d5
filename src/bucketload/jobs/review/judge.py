"""Adds up the shards, applies the feed's limits and the cost guard, and holds the job or lets it through."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from bucketload.error_text import shorten, with_place
from bucketload.feeds import Feed
from bucketload.jobs.forecasts.quotes import quote_differences, tasks_in_flight
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.review.baseline import Baseline
from bucketload.jobs.review.other_snapshots import OtherSnapshots
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.ledger.review.differences import object_name
from bucketload.ledger.review.judgement import ChangeCounts, Judgement
from bucketload.ledger.routes.direct import add_up
from bucketload.ledger.scopes.history import ScopeHistory
from bucketload.ledger.tasks import ApplyTask, CompareCheckpoint, MarkTask
from bucketload.records.progress import Counts
from bucketload.review.findings import Count, Findings, RecordOutcome, RecordOutcomes
from bucketload.review.guard.judged_file import JudgedFile

# These limit what a report lists, since it has to fit in the ledger and in an execution's output.
FIELDS_LISTED, LONGEST_NAME, REASONS_LISTED = 100, 200, 20
FETCHES = 16
_OfReason = TypeVar("_OfReason")


def judge(services: Services, job: Job, baseline: Baseline) -> dict[str, Any]:
    """Returns what the state machine does next: `apply` or `finish`."""
    ledger, feed, state = services.ledger, baseline.feed, baseline.state
    shards = ledger.checkpoints(job, "compare")
    if job.compared is None or sum(not shard.unprocessed for shard in shards) < job.compared.shards:
        return FINISH
    if job.current_judgement and job.current_judgement.applying and state.applied == job.id:
        return start_applying(services, job, feed)

    others = OtherSnapshots(services, feed)
    findings, outcomes = _add_up_shards(services, job, shards, others)
    evaluated, history = add_up(job, ledger.checkpoints(job)).counts, ScopeHistory(baseline.scope)
    file = JudgedFile(
        feed=feed,
        read=job.read,
        rejected=evaluated.rejected + outcomes.count(RecordOutcome.REJECTED),
        skipped=evaluated.skipped,
        findings=findings,
        digest=job.digest,
        first_load=state.last is None or state.is_retired,
        remembered=state.since_retirement,
        history=history.loads(state.retired),
        is_amendment=baseline.is_partial,
    )
    unwritten = sum(task.size for task in _mark_tasks(shards))
    judgement = _judgement(job, file, outcomes, baseline).but(unwritten=unwritten)
    if all_rejected(Counts(rejected=file.rejected, skipped=file.skipped), job.read):
        # Every key is another partner's. Such a file is refused, and so deletes nothing.
        transitions.judge(ledger, job, judgement.but(changes=ChangeCounts(), writes=0, deletes=0), job.price)
        return FINISH
    is_guarded = feed.reviewed and job.kind.is_guarded
    try:
        found = dict(baseline.changed_settings()) | dict(others.reasons()) | file.reasons() if is_guarded else {}
    except (Exception, SystemExit) as error:
        transitions.halt(ledger, job, f"the review's rule raised {with_place(error)}. Fix it, deploy, and retry")
        return FINISH
    if job.reruns:
        # A rerun is a copy of an earlier file on purpose.
        found.pop("copy", None)
    reasons = _unapproved(job, judgement.changes, found)
    changes = judgement.writes + judgement.deletes
    price, refusal = quote_differences(services, job, feed, changes, findings.counts[Count.UNITS])

    lets_through = job.kind.has_effect and not (reasons or refusal)
    trends = {rule: trend for rule in list(reasons)[:REASONS_LISTED] if (trend := file.trend(rule))}
    judgement = judgement.but(reasons=_first(reasons), trends=_first(trends), applying=lets_through)
    judged = transitions.judge(ledger, job, judgement, price)
    if judged and refusal:
        transitions.refuse(ledger, judged, refusal)
    elif judged and reasons:
        baseline.scope.hold(job)
    elif judged and lets_through:
        # A backfill says nothing about how much the feed's files usually change.
        if is_guarded and not job.reruns and (lesson := file.lesson()):
            history.add(job, lesson, ledger.now())
        if baseline.record(file, shards):
            return start_applying(services, judged, feed)
    return FINISH


def start_applying(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    """Hands out the shards that have changes or marks left."""
    shards = services.ledger.checkpoints(job, "compare")
    done = {one.number for one in services.ledger.checkpoints(job, "apply") if not one.unprocessed}
    tasks: list[ApplyTask | MarkTask] = [
        ApplyTask(number=shard.number, size=size)
        for shard in shards
        if shard.number not in done and (size := sum(output.changes for output in shard.outputs))
    ]
    # A `MarkTask` that is done already answers at once.
    tasks += _mark_tasks(shards)
    if not tasks:
        return FINISH
    in_flight = tasks_in_flight(services, job, feed, sum(task.size for task in tasks))
    return map_over(services, job, "apply", tasks, in_flight)


def _mark_tasks(shards: Sequence[CompareCheckpoint]) -> list[MarkTask]:
    """Returns a task for each shard in which a group has unwritten changes.

    Their numbers follow those of Apply, since both are in one Map, whose failures are stored by number.
    """
    return [
        MarkTask(number=len(shards) + shard.number, shard=shard.number, size=size)
        for shard in shards
        if (size := sum(output.unwritten for output in shard.outputs))
    ]


def _add_up_shards(
    services: Services, job: Job, shards: Sequence[Checkpoint], others: OtherSnapshots
) -> tuple[Findings, RecordOutcomes]:
    names = [object_name(job.id, output.name, "findings") for shard in shards for output in shard.outputs]
    findings, outcomes = Findings(), RecordOutcomes()
    with ThreadPoolExecutor(FETCHES) as pool:
        for first in range(0, len(names), FETCHES):
            for found in map(Findings.from_json, pool.map(services.store.get, names[first : first + FETCHES])):
                findings.add(found)
                outcomes.add(found)
                others.look_up(found.taken_over)
    return findings, outcomes


def _judgement(job: Job, file: JudgedFile, outcomes: RecordOutcomes, baseline: Baseline) -> Judgement:
    summary, counts = file.summary, file.findings.counts
    fields = {shorten(name, LONGEST_NAME): count for name, count in list(summary.fields.items())[:FIELDS_LISTED]}
    return Judgement(
        run=job.run,
        changes=ChangeCounts(
            added=summary.added,
            changed=summary.changed,
            deleted=summary.deleted,
            repaired=summary.repaired,
            fields=fields,
        ),
        to_write=outcomes.count(RecordOutcome.WRITTEN),
        unchanged=outcomes.count(RecordOutcome.UNCHANGED),
        skipped=outcomes.count(RecordOutcome.SKIPPED),
        rejected=outcomes.count(RecordOutcome.REJECTED),
        writes=counts[Count.WRITES],
        deletes=counts[Count.DELETES],
        several=outcomes.has_several,
        kept=counts[Count.KEPT],
        erased=counts[Count.ERASED],
        notes=tuple(baseline.notes(file.findings)),
        earlier=baseline.state.as_earlier,
        indexed_for=baseline.indexed_for,
    )


def _unapproved(job: Job, changes: ChangeCounts, reasons: dict[str, str]) -> dict[str, str]:
    """Returns the reasons that still hold the job. An approval covers those shown, unless the changes have grown."""
    approved = job.approved
    if approved is None or not reasons:
        return reasons
    was = approved.changes
    if changes.deleted > was.deleted or changes.added + changes.changed > was.added + was.changed:
        return {"grown": "the changes have grown since they were approved"} | reasons
    return {} if _first(reasons).keys() <= approved.reasons.keys() else reasons


def _first(reasons: dict[str, _OfReason]) -> dict[str, _OfReason]:
    """Returns as many of the reasons as a report can list."""
    return {shorten(kind, LONGEST_NAME): words for kind, words in list(reasons.items())[:REASONS_LISTED]}
