"""A job's place in upload order: by second, then by object key, then by version.

An object key can be 1,024 bytes long, and a stamp has to be short. So each key that was uploaded in a given
second gets a rank: a number between the ranks of its neighbours in key order. In the ledger:

    pk               sk
    second#<second>  <object key>   its rank
    ranked#<second>  count          how many keys have one, and the last key with its rank

A rank is given by a conditional write of the count, so only one is given at a time. Whoever reads the count stores
the last rank under its key before going on. A transaction would not do: a plain read can see half of one.
"""

import hashlib
import random
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bucketload.ledger.job import Job
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.table.items import ordering


class Rank(NamedTuple):
    """The number that orders an object key among those that were uploaded in the same second."""

    value: int
    # The arrival is 1 for the first key that was ranked in this second, and 2 for the next.
    arrival: int = 0
    # This is the length of the run of keys that it continued. It is negative if that run was falling.
    run: int = 0


LOWEST, HIGHEST = Rank(0), Rank(ordering.RANKS - 1)
# A place ends with this many digits for its version. S3 takes far fewer versions of one key in a second than this.
_VERSION_DIGITS, _FIRST_RERUN = 2, 2000


def between(below: Rank, above: Rank, arrival: int, salt: int = 0) -> Rank:
    """Returns a rank between two others. `salt` moves it a little, so that two stacks do not give the same one.

    Halving the gap would use it up after 71 keys that arrive in order, as the files of a folder do.
    So the longer a run of keys has gone in one direction, the smaller the step it takes.
    """
    gap = above.value - below.value
    if gap < 2:
        raise OverflowError("too many uploads within one second to order them; upload this file again")
    rising = below.arrival >= above.arrival
    run = max(below.run if rising else -above.run, 0) + 1
    step = max(gap // (run + 1), 1)
    step -= salt % (step // 64 + 1)
    return Rank(below.value + step, arrival, run) if rising else Rank(above.value - step, arrival, -run)


def place_after_all(job: Job) -> str:
    """Returns a place after every upload of the job's second. A preview takes it, since it gets no rank."""
    return ordering.place(job.upload.second, HIGHEST.value, 0)


def place_of_rerun(place: str, number: int) -> str:
    """Returns the place of a file's nth rerun. Reruns take the upper half of the versions within the file's second."""
    return place[:-_VERSION_DIGITS] + ordering.base62(_FIRST_RERUN + number, _VERSION_DIGITS)


def place_of(table: LedgerTable, job: Job, sleep: Callable[[float], None] = time.sleep) -> str:
    upload = job.upload
    rank = _rank(table, job, sleep)
    version = upload.earlier_versions
    if upload.version is None:
        # Such a bucket keeps no history. But only its newest object can be read, and a job reads after
        # this point, so among the jobs that load anything the order of arrival is the order of upload.
        version = int(table.update(f"second#{upload.second}", upload.key, "ADD jobs :one", one=1)["jobs"])
    return ordering.place(upload.second, rank, version)


def _rank(table: LedgerTable, job: Job, sleep: Callable[[float], None]) -> int:
    keys, counter = f"second#{job.upload.second}", f"ranked#{job.upload.second}"
    key = job.upload.key
    salt = int(hashlib.sha256(f"{table.name} {job.id}".encode()).hexdigest(), 16)

    def store(last: Mapping[str, Any]) -> None:
        table.put({"pk": keys, "expires": job.expires, **last}, "attribute_not_exists(pk)")

    pause = 0.05
    while True:
        counted = table.get(counter, "count") or {"count": 0}
        if "last" in counted and table.get(keys, counted["last"]["sk"]) is None:
            store(counted["last"])
        if known := table.get(keys, key):
            return int(known["value"])
        below = _neighbour(table, keys, key, above=False) or LOWEST
        above = _neighbour(table, keys, key, above=True) or HIGHEST
        count = int(counted["count"])
        rank = between(below, above, count + 1, salt)
        last = {"sk": key, **rank._asdict()}
        new_count = {"pk": counter, "sk": "count", "count": count + 1, "last": last, "expires": job.expires}
        if table.put(new_count, "attribute_not_exists(pk) OR #count = :seen", seen=count):
            store(last)
            return rank.value
        sleep(random.uniform(0, pause))
        pause = min(pause * 2, 2)


def _neighbour(table: LedgerTable, keys: str, key: str, *, above: bool) -> Rank | None:
    options = {"ScanIndexForward": above, "Limit": 1, "ConsistentRead": True}
    item = next(table.query(f"pk = :keys AND sk {'>' if above else '<'} :key", options, keys=keys, key=key), None)
    return Rank(*(int(item[name]) for name in Rank._fields)) if item else None
