"""The step between Evaluate and Compare: chooses the number of shards, and tells each where its input lies."""

from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.feeds import Feed
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.review.evaluate import changes_folder
from bucketload.jobs.review.judge import start_applying
from bucketload.jobs.review.rules import indexed_for
from bucketload.jobs.review.unmatched_rejects import note_unmatched
from bucketload.jobs.services import Services
from bucketload.jobs.shard_count import shard_count
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Output
from bucketload.ledger.job import Job
from bucketload.ledger.reports.report import add_up
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.ledger.review.judgement import Compared
from bucketload.ledger.review.shard_plan import ShardPlan, plan_name, reject_ids_name
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.future_dates import give_way
from bucketload.ledger.scopes.scope import FeedState, FeedStates, state_for
from bucketload.records.chunks import ChunkRef
from bucketload.review.stored_changes import HEADER_BYTES, offsets_in
from bucketload.table.items.keys import SLOTS, slots_of

THREADS = 16


def plan_shards(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    """Returns what the state machine does next: `compare`, `apply` or `finish`."""
    ledger, states = services.ledger, FeedStates(services.ledger.table, job.feed or "")
    state = states.get()
    standing = state_for(ledger, job, state)
    if job.snapshot and standing.last and standing.is_past(job):
        give_way(ledger, job, standing.last)
        return FINISH
    has_index = state.index is not None and state.index.job == job.id
    if job.judgement and job.judgement.applying and (has_index or not job.snapshot):
        return start_applying(services, job, feed)

    if job.snapshot and state.applied == job.id:
        transitions.halt(ledger, job, "a later load has been applied and undone since. Upload the file again")
        return FINISH

    chunks, scans = ledger.checkpoints(job), ledger.checkpoints(job, "adopt")
    evaluated = add_up(job, chunks)
    scanned = sum(not scan.unprocessed for scan in scans) == job.scan_segments
    if evaluated.unprocessed or not scanned or all_rejected(evaluated.counts, job.read):
        return FINISH
    while job.snapshot and not job.preview_of:
        if taken := states.replace(state):
            state = taken
            break
        state = states.get()

    outputs = [output for checkpoint in (*chunks, *scans) for output in checkpoint.outputs]
    generation = _usable_index(job, feed, state)
    keys = max(sum(output.changes for output in outputs), generation.items if generation else 0)
    shards = shard_count(keys, sum(output.size for output in outputs))
    _put_plans(services, job, feed, state_for(ledger, job, state), outputs, shards)
    compared = transitions.compare(ledger, job, Compared(run=job.run, shards=shards, revision=state.revision))
    if compared is None:
        return FINISH
    tasks = [ChunkRef(kind="compare", number=shard, size=1) for shard in range(shards)]
    return map_over(services, job, "compare", tasks, services.sizing.max_workers)


def _usable_index(job: Job, feed: Feed, state: FeedState) -> index.Generation | None:
    """The keys of another table mean nothing in this one."""
    return state.index if job.snapshot and state.index and state.index.indexed_for.table == feed.table else None


def _fits(overlay: index.Generation, generation: index.Generation) -> bool:
    """Whether its keys mean the same items. In the stack's own table every key has the same form."""
    one, other = overlay.indexed_for, generation.indexed_for
    return one.table == other.table and (one.table is None or one.key == other.key)


def _put_plans(
    services: Services, job: Job, feed: Feed, state: FeedState, outputs: Sequence[Output], shards: int
) -> None:
    bucket, generation = services.store, _usable_index(job, feed, state)
    names = [changes_folder(job.id) + output.name for output in outputs]
    starts = [slots_of(shard, shards).start for shard in range(shards)] + [SLOTS]

    def read(name: str, output: Output) -> tuple[Sequence[int], bytes]:
        """Where each shard starts in the object, and its rejects' ids."""
        offsets = offsets_in(bucket.get_range(name, 0, HEADER_BYTES))
        return array("I", (offsets[slot] for slot in starts)), bucket.get_range(name, offsets[-1], output.size)

    with ThreadPoolExecutor(THREADS) as pool:
        found = list(pool.map(read, names, outputs))
        reject_ids = b"".join(ids for _, ids in found)
        if reject_ids:
            bucket.put(reject_ids_name(job), reject_ids)
        same_id = generation is None or generation.indexed_for.id == indexed_for(feed).id
        layers = [one for one in (generation, *state.overlays) if generation and one and _fits(one, generation)]
        parts = [(layer, index.parts_by_shard(bucket, layer, shards)) for layer in layers]
        unmatched_since = (
            note_unmatched(bucket, job, state, reject_ids, layers if same_id else ()) if job.snapshot else ()
        )

        def put(shard: int) -> None:
            ranges = ((name, at[shard], at[shard + 1]) for name, (at, _) in zip(names, found, strict=True))
            plan = ShardPlan(
                ranges=[(name, start, end) for name, start, end in ranges if start < end],
                generation=generation,
                index_parts=[(layer, names[shard]) for layer, names in parts],
                has_rejects=bool(reject_ids),
                keeps_absent=bool(job.amends),
                unmatched_since=frozenset(unmatched_since),
                counted_from=state.counted_from,
                loads=state.loads,
                since_last_load=job.started - state.last.at if state.last else 0,
            )
            bucket.put(plan_name(job, shard), plan.model_dump_json().encode())

        list(pool.map(put, range(shards)))
