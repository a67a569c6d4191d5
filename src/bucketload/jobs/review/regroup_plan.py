"""Decides whether a job's stored changes are regrouped, and tells which objects hold them afterwards."""

from collections.abc import Sequence

from bucketload.jobs.forecasts.task_sizes import regroup_tasks, shard_count
from bucketload.ledger.checkpoint import StoredObject
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.tasks import RegroupTask

# Each run numbers its tasks from a multiple of this, so that it keeps the checkpoints of the runs before it.
TASKS_IN_A_RUN = 1000


def plan_regrouping(ledger: Ledger, job: Job) -> list[RegroupTask]:
    """Returns no tasks if the job is small, or if an earlier run has done the work."""
    if not job.may_regroup or job.was_let_through:
        return []
    evaluated = [*ledger.checkpoints(job), *ledger.checkpoints(job, "adopt")]
    if any(task.unprocessed for task in evaluated):
        return []
    outputs = [output for task in evaluated for output in task.outputs]
    shards = shard_count(sum(output.changes for output in outputs), sum(output.size for output in outputs))
    outputs += (output for scan in ledger.current_scans(job) for output in scan.outputs)
    sources, _ = _divide(ledger, job, outputs)
    count = regroup_tasks(len(sources), shards)
    first = job.run * TASKS_IN_A_RUN
    return [RegroupTask(number=first + task, size=1, sources=tuple(sources[task::count])) for task in range(count)]


def regrouped(ledger: Ledger, job: Job, outputs: Sequence[StoredObject]) -> list[StoredObject]:
    """Returns the objects that Compare reads in place of `outputs`. They hold the same changes, each once."""
    left, made = _divide(ledger, job, outputs)
    return left + made


def _divide(ledger: Ledger, job: Job, outputs: Sequence[StoredObject]) -> tuple[list[StoredObject], list[StoredObject]]:
    """Returns the outputs that no finished task has regrouped, and the objects that were made of the others."""
    left = {output.name: output for output in outputs}
    made: list[StoredObject] = []
    for task in ledger.checkpoints(job, "regroup") if job.may_regroup else ():
        # A job that was planned afresh has other outputs, and a stopped run's task can finish after its successor.
        if not task.unprocessed and left.keys() >= set(task.sources):
            made += task.outputs
            for name in task.sources:
                del left[name]
    return list(left.values()), made
