"""The sizes of the tasks that a review and an undo are cut into."""

import math

from bucketload.cost.review_steps import is_worth_regrouping
from bucketload.table.items.keys import SLOTS

# These are the limits of one shard, which a worker has to hold in memory.
SHARD_KEYS, SHARD_BYTES = 65_000, 96 << 20
# The undo of a job without a key removes the items of this many records in each task.
RECORDS_IN_A_TASK = 20_000


def regroup_tasks(objects: int, shards: int) -> int:
    """Returns the number of tasks that regroup a review's objects, which is 0 for a small review.

    More tasks make fewer requests themselves, but each shard reads from each task. The square root balances the two.
    """
    return math.isqrt(objects) if is_worth_regrouping(min(objects, shards)) else 0


def shard_count(keys: int, stored_bytes: float) -> int:
    """Returns the number of shards for a review, which is always a power of two."""
    wanted = max(keys / SHARD_KEYS, stored_bytes / SHARD_BYTES, 1)
    return min(1 << math.ceil(math.log2(wanted)), SLOTS)
