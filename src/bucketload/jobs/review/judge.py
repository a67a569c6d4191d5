"""Adds up the shards, applies the feed's limits and the cost guard, and holds the job or lets it through."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.error_text import shorten, with_place
from bucketload.feeds import Feed, Hold, Summary
from bucketload.jobs.forecasts.quotes import quote_differences, tasks_in_flight
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.review.baseline import Baseline
from bucketload.jobs.review.limits import Case
from bucketload.jobs.review.other_snapshots import OtherSnapshots
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.review.differences import object_name
from bucketload.ledger.review.judgement import ChangeCounts, Judgement
from bucketload.ledger.routes.direct import add_up
from bucketload.ledger.tasks import ApplyTask
from bucketload.review.difference import DifferenceKind
from bucketload.review.findings import Count, Findings, RecordOutcome, RecordOutcomes

# These limit what a report lists, since it has to fit in the ledger and in an execution's output.
FIELDS_LISTED, LONGEST_NAME, REASONS_LISTED = 100, 200, 20
FETCHES = 16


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
    case = Case(
        review=feed.limits,
        summary=_summary(services, job, findings, baseline),
        findings=findings,
        state=state,
        digest="" if baseline.is_partial else job.digest,
        indexed_for=baseline.indexed_for,
        taken_over=others.losses,
    )
    judgement = _judgement(job, case, outcomes).but(notes=tuple(baseline.notes(findings)))
    try:
        reasons = _unapproved(job, judgement.changes, case.reasons() | _own_rule(case)) if feed.reviewed else {}
    except (Exception, SystemExit) as error:
        transitions.halt(ledger, job, f"the review's rule raised {with_place(error)}. Fix it, deploy, and retry")
        return FINISH
    changes = judgement.writes + judgement.deletes
    price, refusal = quote_differences(services, job, feed, changes, findings.counts[Count.UNITS])

    lets_through = job.kind.has_effect and not (reasons or refusal)
    judged = transitions.judge(ledger, job, judgement.but(reasons=_first(reasons), applying=lets_through), price)
    if judged and refusal:
        transitions.refuse(ledger, judged, refusal)
    elif judged and reasons:
        baseline.scope.hold(job)
    elif judged and lets_through and baseline.record(case, shards):
        return start_applying(services, judged, feed)
    return FINISH


def start_applying(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    """Hands out the shards that have changes left."""
    done = {one.number for one in services.ledger.checkpoints(job, "apply") if not one.unprocessed}
    tasks = [
        ApplyTask(number=shard.number, size=size)
        for shard in services.ledger.checkpoints(job, "compare")
        if shard.number not in done and (size := sum(output.changes for output in shard.outputs))
    ]
    if not tasks:
        return FINISH
    in_flight = tasks_in_flight(services, job, feed, sum(task.size for task in tasks))
    return map_over(services, job, "apply", tasks, in_flight)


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


def _summary(services: Services, job: Job, findings: Findings, baseline: Baseline) -> Summary:
    evaluated, counts = add_up(job, services.ledger.checkpoints(job)).counts, findings.counts
    by_field = Counter({name: one.items for name, one in findings.fields.items()})
    return Summary(
        read=job.read,
        rejected=evaluated.rejected,
        skipped=evaluated.skipped,
        items=baseline.items(findings),
        added=counts[DifferenceKind.ADDED],
        changed=counts[DifferenceKind.CHANGED],
        deleted=counts[DifferenceKind.DELETED],
        repaired=counts[DifferenceKind.REPAIRED],
        fields={name: count for name, count in by_field.most_common() if count},
        first_load=baseline.state.last is None,
    )


def _judgement(job: Job, case: Case, outcomes: RecordOutcomes) -> Judgement:
    summary, counts = case.summary, case.findings.counts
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
        writes=counts[Count.WRITES],
        deletes=counts[Count.DELETES],
        several=outcomes.has_several,
        kept=counts[Count.KEPT],
        earlier=case.state.as_earlier,
        indexed_for=case.indexed_for,
    )


def _own_rule(case: Case) -> dict[str, str]:
    try:
        if case.review.rule:
            case.review.rule(case.summary)
    except Hold as hold:
        return {"rule": shorten(hold.reason, 500)}
    return {}


def _unapproved(job: Job, changes: ChangeCounts, reasons: dict[str, str]) -> dict[str, str]:
    """Returns the reasons that still hold the job. An approval covers those shown, unless the changes have grown."""
    approved = job.approved
    if approved is None or not reasons:
        return reasons
    was = approved.changes
    if changes.deleted > was.deleted or changes.added + changes.changed > was.added + was.changed:
        return {"grown": "the changes have grown since they were approved"} | reasons
    return {} if _first(reasons).keys() <= approved.reasons.keys() else reasons


def _first(reasons: dict[str, str]) -> dict[str, str]:
    """A field's jump is left out where its change says the same."""
    plain = {kind: words for kind, words in reasons.items() if not _repeats(kind, reasons)}
    return {shorten(kind, LONGEST_NAME): words for kind, words in list(plain.items())[:REASONS_LISTED]}


def _repeats(kind: str, reasons: dict[str, str]) -> bool:
    verb, _, name = kind.partition(":")
    return verb in ("grows", "shrinks", "zero", "mostly zero") and "typically" in reasons.get(f"changes:{name}", "")
