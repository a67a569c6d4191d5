"""What a Compare task is told about its shard."""

from bucketload.ledger.job import Job
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored


class ShardPlan(Stored):
    """The inputs of one Compare task: where its changes and its index entries are, and which absent items stay."""

    # The objects that Evaluate stored, each with the offsets at which the shard's changes start and end.
    ranges: list[tuple[str, int, int]]
    generation: Generation | None
    # The generation and its overlays, each with the objects that hold the shard's entries.
    index_parts: list[tuple[Generation, list[str]]]
    has_rejects: bool
    # Whether all absent items stay, as they do in an amendment.
    keeps_absent: bool
    # The jobs in which this file's unmatched rejects first appeared. Items that went missing in those jobs are kept.
    unmatched_since: frozenset[str] = frozenset()
    # A feed that is no snapshot has counted its items since this place in upload order. An item whose stamp is older,
    # or that has none, has not been counted yet.
    counted_from: str = ""
    # The number of the feed's loads so far, which picks the items to verify, and the seconds since the last load.
    loads: int
    since_last_load: float


def plan_name(job: Job, shard: int) -> str:
    return f"staged/{job.id}/shards-{job.run}/{shard}.json"


def reject_ids_name(job: Job) -> str:
    return f"staged/{job.id}/shards-{job.run}/reject-ids"
