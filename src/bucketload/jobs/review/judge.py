"""Adds up the shards, applies the feed's limits and the cost guard, and holds the job or lets it through."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.error_text import shorten, with_place
from bucketload.feeds import Feed, Hold, Summary
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.review.limits import Case
from bucketload.jobs.review.other_snapshots import OtherSnapshots
from bucketload.jobs.review.pricing import apply_in_flight, price_differences
from bucketload.jobs.review.rules import indexed_for
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.reports.report import add_up
from bucketload.ledger.review.differences import object_name
from bucketload.ledger.review.judgement import ChangeCounts, Judgement, Load
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.scope import LOADS_REMEMBERED, FeedState, FeedStates, state_for
from bucketload.records.chunks import ChunkRef
from bucketload.review.difference import DifferenceKind
from bucketload.review.findings import Count, Findings, RecordOutcome, RecordOutcomes

# In a report, which has to fit in the ledger and in an execution's output.
FIELDS_LISTED, LONGEST_NAME, REASONS_LISTED = 100, 200, 20
FETCHES = 16


def judge(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    """Returns what the state machine does next: `apply` or `finish`."""
    ledger, states = services.ledger, FeedStates(services.ledger.table, job.feed or "")
    state, shards = states.get(), ledger.checkpoints(job, "compare")
    if job.compared is None or sum(not shard.unprocessed for shard in shards) < job.compared.shards:
        return FINISH
    if job.current_judgement and job.current_judgement.applying and state.applied == job.id:
        return start_applying(services, job, feed)

    state, others = state_for(ledger, job, state), OtherSnapshots(services, feed)
    findings, outcomes = _add_up_shards(services, job, shards, others)
    case = Case(
        review=feed.limits,
        summary=_summary(services, job, findings, state),
        findings=findings,
        state=state,
        digest="" if job.amends else job.digest,
        indexed_for=indexed_for(feed) if job.snapshot else None,
        taken_over=others.losses,
    )
    judgement = _judgement(job, case, outcomes)
    try:
        reasons = _unapproved(job, judgement.changes, case.reasons() | _own_rule(case)) if feed.reviewed else {}
    except (Exception, SystemExit) as error:
        transitions.halt(ledger, job, f"the review's rule raised {with_place(error)}. Fix it, deploy, and retry")
        return FINISH
    price, refusal = price_differences(services, job, feed, findings)

    lets_through = not (reasons or refusal or job.preview_of)
    judged = transitions.judge(ledger, job, judgement.but(reasons=_first(reasons), applying=lets_through), price)
    if judged and refusal:
        transitions.refuse(ledger, judged, refusal)
    elif judged and reasons and not job.preview_of:
        states.hold(job)
    elif judged and lets_through and _record_load(services, judged, states, case, shards):
        return start_applying(services, judged, feed)
    return FINISH


def start_applying(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    """Hands out the shards that have changes left."""
    done = {one.number for one in services.ledger.checkpoints(job, "apply") if not one.unprocessed}
    tasks = [
        ChunkRef(kind="apply", number=shard.number, size=size)
        for shard in services.ledger.checkpoints(job, "compare")
        if shard.number not in done and (size := sum(output.changes for output in shard.outputs))
    ]
    if not tasks:
        return FINISH
    in_flight = apply_in_flight(services, job, feed, sum(task.size for task in tasks))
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


def _summary(services: Services, job: Job, findings: Findings, state: FeedState) -> Summary:
    evaluated, counts = add_up(job, services.ledger.checkpoints(job)).counts, findings.counts
    by_field = Counter({name: one.items for name, one in findings.fields.items()})
    return Summary(
        read=job.read,
        rejected=evaluated.rejected,
        skipped=evaluated.skipped,
        items=counts[Count.BEFORE] if job.snapshot else _known_items(state, findings),
        added=counts[DifferenceKind.ADDED],
        changed=counts[DifferenceKind.CHANGED],
        deleted=counts[DifferenceKind.DELETED],
        repaired=counts[DifferenceKind.REPAIRED],
        fields={name: count for name, count in by_field.most_common() if count},
        first_load=state.last is None,
    )


def _known_items(state: FeedState, findings: Findings) -> int:
    """Returns how many items a feed that is no snapshot is known to have. Its table may hold other feeds' too."""
    counts = findings.counts
    return max(counts[Count.COMPARED] + counts[DifferenceKind.DELETED], state.items + counts[Count.UNCOUNTED])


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
        notes=() if job.amends else tuple(_notes(job, case)),
    )


def _notes(job: Job, case: Case) -> Iterator[str]:
    counts = case.findings.counts
    if count := counts[Count.KEPT]:
        yield (
            f"Deletes are put off for {count:,} absent items, which `changes` lists as kept. They went missing when a "
            "reject appeared that matches no item, so it may be any of them. They go once that reject is gone. If the "
            "handler computes the keys, set id= on the feed."
        )
    if count := counts[Count.PROTECTED]:
        yield f"{count:,} items stay as they were, because their records are among the rejects."
    if count := counts[Count.SPARED]:
        yield f"{count:,} absent items are not deleted, because another upload has written them since."
    if job.snapshot and job.table and job.follows_unindexed:
        yield (
            "Items that this feed wrote to the table while it was not a snapshot are not known. "
            "Those that this file lacks are never deleted."
        )


def _own_rule(case: Case) -> dict[str, str]:
    try:
        if case.review.rule:
            case.review.rule(case.summary)
    except Hold as hold:
        return {"rule": shorten(hold.reason, 500)}
    return {}


def _unapproved(job: Job, changes: ChangeCounts, reasons: dict[str, str]) -> dict[str, str]:
    """An approval covers the reasons that were shown, for as long as the changes have not grown."""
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


def _record_load(services: Services, job: Job, states: FeedStates, case: Case, shards: Sequence[Checkpoint]) -> bool:
    """Makes this the feed's last load. False if another job has taken the turn, after this one was stopped."""
    assert job.compared
    state, bucket, summary = case.state, services.store, case.summary
    if job.snapshot and state.index and (state.index.job, state.index.run) == (job.id, job.run):
        return True
    state = state.but(applied=job.id, attributes=case.attributes())
    if not job.snapshot:
        items = summary.items + summary.added - summary.deleted
        state = state.but(items=items, counted_from=state.counted_from or job.place)
    if not job.amends:
        stamp = job.ordering.stamp(0) if job.ordering else ""
        state = state.but(
            loads=state.loads + 1,
            last=Load(job=job.id, key=job.upload.key, stamp=stamp, at=int(job.started)),
            # A file that changes nothing says nothing about what is usual.
            widespread=tuple(case.widespread())[:FIELDS_LISTED] if summary.fields else state.widespread,
            files=(*state.files, job.digest)[-LOADS_REMEMBERED:],
        )
    if case.indexed_for is None:
        # Of two jobs at once either may win. What the other has learned is lost, which can only hold a later file.
        states.replace(state)
        return True

    generation = index.Generation(
        feed=states.feed,
        job=job.id,
        run=job.run,
        shards=job.compared.shards,
        items=case.findings.counts[Count.AFTER],
        indexed_for=case.indexed_for,
    )
    index.put_shards(bucket, generation, [[output.name for output in shard.outputs] for shard in shards])
    # Listed first, so that nothing of a later holder of the turn is among them. A preview may be reading the last one.
    in_use = tuple(one.folder for one in (generation, state.index, *state.overlays) if one)
    unused = [name for name in bucket.names(index.feed_folder(states.feed)) if not name.startswith(in_use)]
    if state.revision != job.compared.revision or states.replace(state.but(index=generation, overlays=())) is None:
        return False
    bucket.delete(unused)
    if job.follows_unindexed:
        states.forget_unindexed_loads()
    return True
