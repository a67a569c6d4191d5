"""The work that a reviewed job or an undo does besides writing: evaluating, reading items and comparing."""

import math
from dataclasses import replace

from bucketload.cost.bill import map_transitions
from bucketload.cost.estimate import CHUNK_SECONDS, ExpectedReview
from bucketload.cost.prices import Prices
from bucketload.cost.review_steps import usage_around_regrouping, usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.jobs.forecasts.forecast import Forecast, Quote
from bucketload.jobs.forecasts.scans import read_units, scan_usage
from bucketload.jobs.forecasts.task_sizes import regroup_tasks, shard_count
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.undo import most_items

# These are the rates a second that benchmarks/snapshots.py finds for a worker with the default memory: the records
# that Evaluate takes, the keys that Compare settles from the index alone, and the items that Compare reads.
EVALUATE_RATE, INDEX_RATE, READ_RATE = 30_000, 90_000, 30_000
S3_BYTES_A_SECOND = 80e6
# A stored change has this many bytes beside its values, for the key, the stamp, the fingerprint and the types.
CHANGE_BYTES = 250
# A regrouped object has this size. A test ties this to the constant that the workers use.
REGROUPED_BYTES = 48 << 20
# Compare verifies at least this many unchanged items in each shard. A test ties this to Compare's own constant.
SMALLEST_SAMPLE = 100


def quote_review(file: Forecast, prices: Prices, changing: float, *, writing: bool) -> Quote:
    """Prices a reviewed file before its differences are known.

    `changing` is the share of the records that are taken to differ. Without `writing`, the quote covers only finding
    the differences.
    """
    assert file.reads
    feed, records, chunks, most_workers = file.feed, file.records, file.chunks, file.most_workers
    stored_bytes = file.file_bytes + records * CHANGE_BYTES
    shards, changed = shard_count(records, stored_bytes), round(records * changing)
    unchanged, written = records - changed, changed if writing else 0
    verified = min(unchanged, feed.verify and max(unchanged * feed.verify, shards * SMALLEST_SAMPLE))
    scan = file.way_to_read.scan
    verified, segments = (0, scan.segments) if scan else (verified, 0)
    scanning = scan_usage(scan, file.reads, file.worker_speed, most_workers)
    # Without a key, or in an empty table, there is no item to read. An unchanged item is read at half the price.
    read = changed if feed.key and not file.way_to_read.seems_empty else 0
    units = read_units(read + verified / 2, file.record_units)
    ramp = list(file.reads.ramp(units, math.inf))

    speed, transfer = file.worker_speed, stored_bytes / S3_BYTES_A_SECOND
    evaluators, comparers = max(min(most_workers, chunks + segments), 1), min(most_workers, shards)
    evaluating = max(
        (records / file.with_handler(EVALUATE_RATE * speed, feed.handler_seconds) + 2 * transfer) / evaluators
        + scanning.worker_seconds / evaluators,
        scanning.worker_seconds / max(min(segments, most_workers), 1),
        records / (feed.records_per_second or math.inf),
    )
    comparing = max(
        ((records / INDEX_RATE + (read + verified) / READ_RATE) / speed + transfer) / comparers,
        sum(step.seconds for step in ramp),
    )
    tasks, applied = chunks + segments + shards, min(shards, written)
    steps = usage_between_maps(applied, shards, chunks, evaluates=True, takes_turn=feed.snapshot)
    regroupers = regroup_tasks(chunks, shards)
    regrouping = _regrouping(regroupers, chunks, stored_bytes, takes_turn=feed.snapshot)
    usage = (
        steps
        + regrouping
        + Usage(
            read_units=units + scanning.read_units,
            worker_seconds=evaluating * evaluators + comparing * comparers + tasks * CHUNK_SECONDS,
            invocations=tasks,
            transitions=map_transitions(chunks + segments) + map_transitions(shards),
            # Each chunk is put in S3, and so is what Evaluate makes of it. A shard stores its findings and its index.
            # If it has changes, it also stores those, and the items as they were.
            puts=2 * chunks + segments + shards * (1 + feed.snapshot) + 2 * min(shards, changed),
            # Each shard reads its plan, its index, and a range for each chunk or each task that regroups.
            gets=shards * (1 + feed.snapshot + (regroupers or chunks + segments)),
        )
    )
    between = steps.worker_seconds + regrouping.worker_seconds / max(min(most_workers, regroupers), 1)
    review = ExpectedReview(usage, evaluating + comparing + between, ramp)
    return replace(file, records=written, chunks=applied).quote(prices, review)


def _regrouping(tasks: int, objects: int, stored_bytes: float, *, takes_turn: bool) -> Usage:
    """Returns what it takes to regroup a review's objects in that many tasks."""
    if not tasks:
        return Usage()
    made = math.ceil(stored_bytes / tasks / REGROUPED_BYTES)
    return usage_around_regrouping(takes_turn=takes_turn) + Usage(
        worker_seconds=2 * stored_bytes / S3_BYTES_A_SECOND + tasks * CHUNK_SECONDS,
        invocations=tasks,
        transitions=map_transitions(tasks),
        puts=tasks * made,
        # A task reads the start of each of its sources, and then a range of each for every object that it makes.
        gets=objects * (1 + made),
    )


def review_so_far(ledger: Ledger, job: Job, most_workers: int, *, takes_turn: bool) -> tuple[int, ExpectedReview]:
    """Returns the number of shards that have changes, and what the last comparison has taken to find them."""
    evaluated = [*ledger.checkpoints(job), *(ledger.checkpoints(job, "adopt") if job.scan_segments else ())]
    evaluated += ledger.current_scans(job)
    compared = ledger.checkpoints(job, "compare")
    applied = sum(any(output.changes for output in shard.outputs) for shard in compared)
    objects = sum(len(chunk.outputs) for chunk in evaluated)
    steps = usage_between_maps(applied, len(compared), objects, evaluates=bool(evaluated), takes_turn=takes_turn)
    usage, seconds = steps + Usage(puts=job.chunks or 0), steps.worker_seconds
    regrouped = ledger.checkpoints(job, "regroup") if job.may_regroup else ()
    if regrouped:
        usage += usage_around_regrouping(takes_turn=takes_turn)
    for tasks in filter(None, (evaluated, regrouped, compared)):
        used = sum((task.usage for task in tasks), Usage())
        usage += used
        seconds += used.worker_seconds / min(len(tasks), most_workers)
    return applied, ExpectedReview(usage, seconds)


def undo_review(job: Job, tasks: int) -> ExpectedReview:
    """Returns what the undo of a job takes besides its writes. It reads each item once."""
    steps = usage_between_maps(tasks)
    reading = Usage(read_units=read_units(most_items(job), job.record_units))
    return ExpectedReview(steps + reading, steps.worker_seconds)
