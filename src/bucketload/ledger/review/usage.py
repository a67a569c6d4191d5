"""What a reviewed job has used, in all of its Maps and between them."""

from collections.abc import Sequence

from bucketload.cost.review_steps import usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger


def reviewed_usage(ledger: Ledger, job: Job, evaluated: Sequence[Checkpoint], applied: Sequence[Checkpoint]) -> Usage:
    """Over all runs. A job that was held and then approved has compared twice."""
    compared = [shard for run in range(1, job.run + 1) for shard in _compared_in(ledger, job, run)]
    checkpoints = (*evaluated, *compared, *applied)
    usage = sum((checkpoint.usage for checkpoint in checkpoints), Usage())
    for run in {checkpoint.run for checkpoint in checkpoints}:
        usage += usage_between_maps(
            takes_turn=job.snapshot and not job.preview_of,
            evaluates=any(chunk.run == run for chunk in evaluated),
            compared=sum(shard.run == run for shard in compared),
            applied=sum(shard.run == run for shard in applied),
            objects=sum(len(chunk.outputs) for chunk in evaluated),
        )
    return usage


def _compared_in(ledger: Ledger, job: Job, run: int) -> list[Checkpoint]:
    return ledger.checkpoints(job.but(compared=job.compared.but(run=run)), "compare") if job.compared else []
