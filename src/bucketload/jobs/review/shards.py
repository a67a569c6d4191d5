"""The step between Evaluate and Compare: chooses the number of shards, and tells each where its input lies."""

from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.jobs.forecasts.task_sizes import shard_count
from bucketload.jobs.next_state import FINISH, map_over
from bucketload.jobs.review.baseline import Baseline
from bucketload.jobs.review.evaluate import changes_folder
from bucketload.jobs.review.judge import start_applying
from bucketload.jobs.review.regroup_plan import regrouped
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import StoredObject
from bucketload.ledger.job import Job
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.ledger.review.judgement import Compared, ComparedBy
from bucketload.ledger.review.shard_plan import ShardPlan, plan_name, reject_ids_name
from bucketload.ledger.routes.direct import add_up
from bucketload.ledger.scopes import index
from bucketload.ledger.tasks import CompareTask
from bucketload.review.stored_changes import HEADER_BYTES, offsets_in
from bucketload.table.items.keys import SLOTS, slots_of

THREADS = 16


def plan_shards(services: Services, job: Job, baseline: Baseline) -> dict[str, Any]:
    """Returns what the state machine does next: `compare`, `apply` or `finish`."""
    ledger = services.ledger
    if baseline.route.gives_way():
        return FINISH
    if baseline.can_go_on_applying():
        return start_applying(services, job, baseline.feed)
    if reason := baseline.why_too_late():
        transitions.halt(ledger, job, reason)
        return FINISH

    chunks, scans = ledger.checkpoints(job), ledger.checkpoints(job, "adopt")
    evaluated = add_up(job, chunks)
    scanned = sum(not scan.unprocessed for scan in scans) == job.scan_segments
    if evaluated.unprocessed or not scanned or all_rejected(evaluated.counts, job.read):
        return FINISH
    baseline.take_over()

    outputs = [output for checkpoint in (*chunks, *scans) for output in checkpoint.outputs]
    keys = max(sum(output.changes for output in outputs), 0, *(layer.items for layer in baseline.layers()))
    shards = max(shard_count(keys, sum(output.size for output in outputs)), baseline.fewest_shards())
    seen, by = _scanned_in_this_run(services, job)
    _put_plans(services, job, baseline, regrouped(ledger, job, outputs + seen), shards)
    plan = Compared(run=job.run, shards=shards, revision=baseline.state.revision, by=by)
    compared = transitions.compare(ledger, job, plan)
    if compared is None:
        return FINISH
    tasks = [CompareTask(number=shard, size=1) for shard in range(shards)]
    return map_over(services, job, "compare", tasks, services.sizing.max_workers)


def _scanned_in_this_run(services: Services, job: Job) -> tuple[list[StoredObject], ComparedBy]:
    """Returns what the scans have stored, and whether that covers the table."""
    if job.reads.scan is None:
        return [], "keys"
    scans = services.ledger.current_scans(job)
    outputs = [output for scan in scans for output in scan.outputs]
    if sum(not (scan.unprocessed or scan.gave_up) for scan in scans) == job.reads.scan.segments:
        return outputs, "scan"
    return outputs, "scan and keys" if outputs else "keys"


def _put_plans(services: Services, job: Job, baseline: Baseline, outputs: Sequence[StoredObject], shards: int) -> None:
    bucket, state, layers = services.store, baseline.state, baseline.layers()
    names = [changes_folder(job.id) + output.name for output in outputs]
    starts = [slots_of(shard, shards).start for shard in range(shards)] + [SLOTS]

    def read(name: str, output: StoredObject) -> tuple[Sequence[int], bytes]:
        """Returns where each shard starts in one of Evaluate's objects, and the ids of that object's rejects."""
        offsets = offsets_in(bucket.get_range(name, 0, HEADER_BYTES))
        return array("I", (offsets[slot] for slot in starts)), bucket.get_range(name, offsets[-1], output.size)

    with ThreadPoolExecutor(THREADS) as pool:
        found = list(pool.map(read, names, outputs))
        reject_ids = b"".join(ids for _, ids in found)
        if reject_ids:
            bucket.put(reject_ids_name(job), reject_ids)
        parts = [(layer, index.parts_by_shard(bucket, layer, shards)) for layer in layers]
        unmatched_since = baseline.unmatched_since(reject_ids)

        def put(shard: int) -> None:
            ranges = ((name, at[shard], at[shard + 1]) for name, (at, _) in zip(names, found, strict=True))
            plan = ShardPlan(
                ranges=[(name, start, end) for name, start, end in ranges if start < end],
                generation=layers[0] if layers else None,
                index_parts=[(layer, names[shard]) for layer, names in parts],
                has_rejects=bool(reject_ids),
                keeps_absent=baseline.is_partial,
                unmatched_since=unmatched_since,
                counted_from=state.counted_from,
                loads=state.loads,
                since_last_load=job.started - state.last.at if state.last else 0,
            )
            bucket.put(plan_name(job, shard), plan.model_dump_json().encode())

        list(pool.map(put, range(shards)))
