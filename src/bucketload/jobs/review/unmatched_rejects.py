"""Finds the rejects of a snapshot that match no item, and says since when each has been there.

`review/unmatched.py` says what such a reject means. Each generation of the index has an `unmatched.json`, which gives
for each of them the jobs whose missing items it may stand for.
"""

from collections import Counter
from collections.abc import Sequence

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.state import ScopeState
from bucketload.records.record_ids import NO_ID
from bucketload.review.unmatched import TOO_MANY, FirstSeen, first_seen_after, names_of

# More rejects than these are not told apart, to bound the planner's memory. They count as one that is always new.
MOST_REJECTS = 500_000
# Up to this many ids are searched for as bytes, which is much quicker than splitting each line of the index.
FEW_IDS = 30
_FILE = "unmatched.json"


def find_unmatched(
    bucket: WorkBucket,
    job: Job,
    state: ScopeState,
    earlier: FirstSeen,
    reject_ids: bytes,
    layers: Sequence[index.Generation],
) -> FirstSeen:
    """Returns the job's unmatched rejects, given the `earlier` ones of the last load.

    `reject_ids` has one id a line. `layers` are the index and its overlays, or none if their ids are of no use.
    """
    # After a fix, an undo or an adoption, any item may be missing for the first time although its reject is old.
    follows_on = state.index and state.last and state.index.job == state.last.job and not job.follows_unindexed
    return first_seen_after(earlier, _unmatched(bucket, reject_ids, layers), job.id, follows_on=bool(follows_on))


def store_unmatched(bucket: WorkBucket, job: Job, first_seen: FirstSeen) -> None:
    bucket.put(index.generation_folder(job.scope, job.id, job.run) + _FILE, orjson.dumps(first_seen))


def stored_unmatched(bucket: WorkBucket, state: ScopeState) -> FirstSeen:
    names = bucket.names(state.index.folder + _FILE) if state.index else []
    return dict(orjson.loads(bucket.get(names[0]))) if names else {}


def _unmatched(bucket: WorkBucket, reject_ids: bytes, layers: Sequence[index.Generation]) -> list[str]:
    if reject_ids.count(b"\n") > MOST_REJECTS:
        return [TOO_MANY]
    counted = Counter(reject_ids.splitlines())
    wanted = {one for one in counted if not one.startswith(NO_ID.encode())}
    for layer in layers if wanted else ():
        for content in read_ahead(bucket.get, index.parts_by_shard(bucket, layer, 1)[0]):
            if len(wanted) > FEW_IDS or any(one in content for one in wanted):
                for matched in wanted.intersection(entry.record_id for entry in index.entries(content, layer, 0, 1)):
                    wanted.remove(matched)
                    del counted[matched]
            if not wanted:
                break
    return names_of(counted)
