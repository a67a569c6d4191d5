"""The step that starts an undo: checks it, prices it, puts the feed's state back, and lists the tasks."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.cost.prices import PricesError
from bucketload.jobs.forecasts.quotes import quote_undo
from bucketload.jobs.forecasts.task_sizes import RECORDS_IN_A_TASK
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.services import Services
from bucketload.jobs.undo.expiry import why_expired
from bucketload.jobs.undo.other_loads import why_other_loads_prevent
from bucketload.jobs.undo.pacing_feed import feed_for_pace
from bucketload.ledger import transitions
from bucketload.ledger.job import Job
from bucketload.ledger.refusals import why_not_undo
from bucketload.ledger.review.differences import object_name
from bucketload.ledger.routes import route_of
from bucketload.ledger.scopes import history, index
from bucketload.ledger.scopes.known_scopes import add_scope
from bucketload.ledger.scopes.retired_feed import retired_feed
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.ledger.tasks import AnyTask, RemoveTask, RestoreTask
from bucketload.ledger.undo import only_lost
from bucketload.reading import Unreadable
from bucketload.records.chunks import MAX_CHUNKS, spread
from bucketload.records.file_reading import FileContents

COPIES = 16


def begin_undo(services: Services, undo: Job) -> dict[str, Any]:
    """Returns what the state machine does next: `apply` or `finish`. An undo of a snapshot has the feed's turn."""
    ledger = services.ledger
    job = route_of(ledger, undo).load
    fixes = ledger.fixes_without_key(job) if job else []
    reason = _why_refused(services, job, fixes, undo) if job else "it has expired"
    if job is None or reason:
        transitions.refuse(ledger, undo, f"job {undo.undoes} cannot be undone: {reason}")
        return FINISH
    for stopped in (job, *fixes):
        route_of(ledger, stopped).wait_for_workers(stopped.finished or ledger.now(), services.sleep)
    tasks = _tasks(services, job, fixes) if undo.chunks is None else services.store.tasks(undo)
    try:
        quote, in_flight = quote_undo(services, job, feed_for_pace(services, job), len(tasks))
    except PricesError as error:
        transitions.refuse(ledger, undo, str(error))
        return FINISH
    if undo.chunks is None and quote.refusal:
        transitions.refuse(ledger, undo, quote.refusal, quote.price)
        return FINISH
    if reason := _list_scope_again(services, job):
        transitions.refuse(ledger, undo, f"job {job.id} cannot be undone: {reason}")
        return FINISH
    if any(transitions.begin_undoing(ledger, one, undo) is None for one in (job, *fixes)):
        transitions.refuse(ledger, undo, f"job {job.id} was retried or undone just now, by somebody else")
        return FINISH

    if undo.chunks is None:
        services.store.put_plan(undo, services.store.plan(job.id))
        services.store.put_manifest(undo, tasks)
        contents = FileContents(chunks=len(tasks), read=sum(task.size for task in tasks))
        if transitions.stage(ledger, undo, contents, quote.price) is None:
            return FINISH
    UndoneLoads(ledger, job).add()
    if not _put_state_back(services, job, undo):
        return FINISH
    history.forget(route_of(services.ledger, undo).scope, job)
    done = {checkpoint.number for checkpoint in ledger.checkpoints(undo) if not checkpoint.unprocessed}
    left = spread([task for task in tasks if task.number not in done])
    return map_over(services, undo, "apply", left, in_flight) if left else FINISH


def _why_refused(services: Services, job: Job, fixes: list[Job], undo: Job) -> str | None:
    # The load may have been retried or amended while the undo waited. What the person saw counts until it has begun.
    seen = next((one.seen for one in undo.decisions if one.action == "undo" and undo.run == 1), None)
    change = None
    if seen and job.undone_by != undo.id:
        change = seen.why_changed(job.status, job.run) or seen.why_more_fixes(len(fixes))
    return (
        change
        or why_not_undo(services.ledger, job, undo.id)
        or why_expired(services, job)
        or why_other_loads_prevent(services, job)
    )


def _list_scope_again(services: Services, job: Job) -> str | None:
    """Gives a retired scope its name and its place back. Returns why that cannot be done, if it cannot."""
    try:
        if job.retirement:
            add_scope(services.ledger.table, retired_feed(job), services.now())
    except Unreadable:
        return "its feed has no room for the scope, or another scope has a name like it by now. Retire that one first"
    return None


def _tasks(services: Services, job: Job, fixes: list[Job]) -> list[AnyTask]:
    own_tasks = _to_restore if route_of(services.ledger, job).compares_first else _to_remove
    tasks = [*own_tasks(services, job), *_fixes_to_remove(services, job, fixes)]
    return [task.but(number=number) for number, task in enumerate(tasks)]


def _to_restore(services: Services, job: Job) -> Iterator[AnyTask]:
    """Yields one task for each part of the differences, in the shards that Apply has begun.

    A part that has only unwritten changes of groups needs no Apply, and gets a task because of those groups' marks.
    """
    begun = {checkpoint.number for checkpoint in services.ledger.checkpoints(job, "apply")}
    for shard in services.ledger.checkpoints(job, "compare"):
        for part, output in enumerate(shard.outputs):
            if (size := output.changes + output.unwritten) and (shard.number in begun or not output.changes):
                yield RestoreTask(number=0, shard=shard.number, part=part, size=size)


def _to_remove(_: Services, job: Job) -> Iterator[AnyTask]:
    step = max(RECORDS_IN_A_TASK, 2 * job.read // MAX_CHUNKS)
    for first in range(0, job.read, step):
        yield RemoveTask(number=0, first=first, size=min(step, job.read - first))


def _fixes_to_remove(services: Services, job: Job, fixes: list[Job]) -> Iterator[AnyTask]:
    """Yields the tasks for a job's fixes. A fix has its record's ordinal, and a new row comes after all others."""
    if not fixes:
        return
    added = services.ledger.count_for_amendments(job.id, "rows", 0, job.expires)
    fixed = {ordinal for one in fixes for ordinal in services.store.plan(one.id).fixes}
    blocks: dict[int, list[int]] = {}
    for ordinal in sorted(fixed.union(range(job.read, job.read + added))):
        blocks.setdefault(ordinal // RECORDS_IN_A_TASK, []).append(ordinal)
    for block in blocks.values():
        yield RemoveTask(number=0, of_fixes=True, first=block[0], size=block[-1] - block[0] + 1)


def _put_state_back(services: Services, job: Job, undo: Job) -> bool:
    """Makes the scope's state what it was before the load, which has to be done before the first write.

    Returns False if another job has taken the turn, after this one was stopped.
    """
    if not (job.keyed and job.judgement) or only_lost(job):
        return True
    scope, has_index = route_of(services.ledger, undo).scope, route_of(services.ledger, job).replaces_scope
    state = found = scope.state()
    if not has_index:
        scope.note_unindexed_load()
    if state.applied == job.id:
        state = state.without(job).but(applied=undo.id)
    elif state.applied != undo.id:
        # A later load has been applied. An undo of a snapshot goes on only if it had begun before that.
        return not has_index or job.undone_by == undo.id
    if has_index and not any(overlay.job == undo.id for overlay in state.overlays):
        state = state.but(overlays=(*state.overlays, _store_overlay(services, job, undo)))
    return state == found or scope.replace(state) is not None or not has_index


def _store_overlay(services: Services, job: Job, undo: Job) -> index.Generation:
    """Stores the load's entries for its differences as they were before its writes, to be laid over the index."""
    indexed_for = job.judgement and job.judgement.indexed_for
    assert job.compared
    assert indexed_for
    bucket, shards = services.store, services.ledger.checkpoints(job, "compare")
    overlay = index.Generation(
        feed=job.scope,
        job=undo.id,
        run=undo.run,
        shards=job.compared.shards,
        items=0,
        indexed_for=indexed_for,
    )
    parts = [[output.name for output in shard.outputs if output.changes or output.dropped] for shard in shards]

    def copy(part: str) -> None:
        bucket.put(overlay.folder + part, bucket.get(object_name(job.id, part, "entries")))

    with ThreadPoolExecutor(COPIES) as pool:
        list(pool.map(copy, (part for names in parts for part in names)))
    index.put_shards(bucket, overlay, parts)
    return overlay
