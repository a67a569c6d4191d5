"""A job's place in upload order: by second, then by object key, then by version.

An object key can be 1,024 bytes long, and a stamp has to be short. So each key that was uploaded in a given
second gets a rank: a number between the ranks of its neighbours in key order. In the ledger:

    pk               sk
    second#<second>  <object key>   its rank
    ranked#<second>  count          how many keys have one, which lets only one be added at a time
"""

import random
import time
from typing import NamedTuple

from bucketload.jobs.ledger_table import LedgerTable
from bucketload.jobs.models import Job
from bucketload.table import stamps


class Rank(NamedTuple):
    value: int
    # The how-manieth key of its second this was.
    arrival: int = 0
    # Negative or positive: the length of the falling or rising run of keys that it continued.
    run: int = 0


LOWEST, HIGHEST = Rank(0), Rank(stamps.RANKS - 1)


def between(below: Rank, above: Rank, arrival: int) -> Rank:
    """A rank between two others.

    Halving the gap would use it up after 71 keys that arrive in order, as the files of a folder do.
    So the longer a run of keys has gone in one direction, the smaller the step it takes.
    """
    gap = above.value - below.value
    if gap < 2:
        raise OverflowError("too many uploads within one second to order them; upload this file again")
    if below.arrival >= above.arrival:
        run = max(below.run, 0) + 1
        return Rank(below.value + max(gap // (run + 1), 1), arrival, run)
    run = max(-above.run, 0) + 1
    return Rank(above.value - max(gap // (run + 1), 1), arrival, -run)


def place_of(table: LedgerTable, job: Job) -> str:
    upload = job.upload
    rank = _rank(table, job)
    version = upload.earlier_versions
    if upload.version is None:
        # Such a bucket keeps no history. But only its newest object can be read, and a job reads after
        # this point, so among the jobs that load anything the order of arrival is the order of upload.
        version = int(table.update(f"second#{upload.second}", upload.key, "ADD jobs :one", one=1)["jobs"])
    return stamps.place(upload.second, rank, version)


def _rank(table: LedgerTable, job: Job) -> int:
    keys, counter = f"second#{job.upload.second}", f"ranked#{job.upload.second}"
    key = job.upload.key
    pause = 0.05
    while True:
        count = int((table.get(counter, "count") or {"count": 0})["count"])
        if known := table.get(keys, key):
            return int(known["value"])
        below = _neighbour(table, keys, key, above=False) or LOWEST
        above = _neighbour(table, keys, key, above=True) or HIGHEST
        rank = between(below, above, count + 1)
        new_count = {"pk": counter, "sk": "count", "count": count + 1, "expires": job.expires}
        new_rank = {"pk": keys, "sk": key, "expires": job.expires, **rank._asdict()}
        if table.put_both(new_rank, new_count, "attribute_not_exists(pk) OR #count = :seen", seen=count):
            return rank.value
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 2, 2)


def _neighbour(table: LedgerTable, keys: str, key: str, *, above: bool) -> Rank | None:
    options = {"ScanIndexForward": above, "Limit": 1, "ConsistentRead": True}
    item = next(table.query(f"pk = :keys AND sk {'>' if above else '<'} :key", options, keys=keys, key=key), None)
    return Rank(*(int(item[name]) for name in Rank._fields)) if item else None
