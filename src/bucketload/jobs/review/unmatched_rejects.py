"""Finds the rejects of a snapshot that match no item, and says since when each has been there.

A reject is unmatched if its id cannot be read or is not in the index. It may be a new record, or a known record with
a garbled id. So the items that go missing in the load in which it first appears are kept for as long as it recurs.

Each generation of the index has an `unmatched.json`, which gives for each such reject the jobs whose missing items it
may stand for. A reject is named by its id, or by the stand-in for it, and by a number that tells equal ones apart.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.state import ScopeState
from bucketload.records.record_ids import NO_ID

# More rejects than these are not told apart, to bound the planner's memory. They count as one that is always new.
MOST_REJECTS = 500_000
# Up to this many ids are searched for as bytes, which is much quicker than splitting each line of the index.
FEW_IDS = 30
_TOO_MANY = "too many"
_FILE = "unmatched.json"
# For each unmatched reject, the jobs whose missing items it may stand for.
FirstSeen: TypeAlias = dict[str, list[str]]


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
    first_seen = {
        name: earlier[name] if name in earlier and follows_on else [*earlier.get(name, ()), job.id]
        for name in _unmatched(bucket, reject_ids, layers)
    }
    # If there are fewer equal rejects than before, any of them may be the one that has stayed.
    for gone in earlier.keys() - first_seen.keys():
        if (equal := f"{gone.rpartition(' ')[0]} 0") in first_seen:
            first_seen[equal] = sorted({*first_seen[equal], *earlier[gone]})
    if _TOO_MANY in first_seen:
        first_seen[_TOO_MANY] = sorted({job.id}.union(*earlier.values()))
    return first_seen


def store_unmatched(bucket: WorkBucket, job: Job, first_seen: FirstSeen) -> None:
    bucket.put(index.generation_folder(job.scope, job.id, job.run) + _FILE, orjson.dumps(first_seen))


def stored_unmatched(bucket: WorkBucket, state: ScopeState) -> FirstSeen:
    names = bucket.names(state.index.folder + _FILE) if state.index else []
    return dict(orjson.loads(bucket.get(names[0]))) if names else {}


def _unmatched(bucket: WorkBucket, reject_ids: bytes, layers: Sequence[index.Generation]) -> list[str]:
    if reject_ids.count(b"\n") > MOST_REJECTS:
        return [_TOO_MANY]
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
    return [f"{one.decode()} {number}" for one, count in counted.items() for number in range(count)]
