"""What a Compare task is told about its shard."""

from bucketload.ledger.job import Job
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored


class ShardPlan(Stored):
    # The objects of Evaluate, each with the shard's first byte and the one after its last.
    ranges: list[tuple[str, int, int]]
    generation: Generation | None
    # The generation and its overlays, each with the objects that hold the shard's entries.
    index_parts: list[tuple[Generation, list[str]]]
    has_rejects: bool
    # Nothing is deleted, as in an amendment.
    keeps_absent: bool
    # The jobs in which today's unmatched rejects first appeared. The items that went missing in those are kept.
    unmatched_since: frozenset[str] = frozenset()
    # Unless the feed is a snapshot: an item with no stamp from this place in upload order on has not been counted yet.
    counted_from: str = ""
    # The feed's loads so far, by which the verified share rotates, and the seconds since the last one.
    loads: int
    since_last_load: float


def plan_name(job: Job, shard: int) -> str:
    return f"staged/{job.id}/shards-{job.run}/{shard}.json"


def reject_ids_name(job: Job) -> str:
    return f"staged/{job.id}/shards-{job.run}/reject-ids"
