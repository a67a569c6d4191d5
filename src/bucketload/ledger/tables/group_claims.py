"""Stores partners' claims of partition keys, beside the groups' marks. `jobs/worker/group_owners.py` has the rules.

pk               sk
mark#<digest>    partner                  the `owner` that has last claimed the partition key, and its `runs` that
                                          may still write there, each as `<job>#<run>`
mark#<digest>    refused#<job>#<stamp>    the job's group with that stamp was refused. It expires with the job
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes.direct import WORKERS_STOPPED_SECONDS
from bucketload.ledger.tables.marks import GROUP, Place
from bucketload.ledger.tables.throttles import Patience
from bucketload.table.items.reserved_names import STAMP

CLAIM = "partner"


@dataclass(frozen=True)
class PartitionState:
    """All that the ledger has for one partition key."""

    # The place of the mark that the job's own feed leaves there.
    place: Place
    by_sk: Mapping[str, Mapping[str, Any]]

    @property
    def owner(self) -> str | None:
        return self.by_sk[CLAIM]["owner"] if CLAIM in self.by_sk else None

    @property
    def runs(self) -> list[str]:
        return list(self.by_sk.get(CLAIM, {}).get("runs", ()))

    @property
    def own_stamp(self) -> str | None:
        """The stamp of the feed's latest group, or None if that has no members."""
        mark = self.by_sk.get(self.place.sk, {})
        return mark[STAMP] if mark.get("members") else None

    @cached_property
    def known(self) -> dict[str, set[str]]:
        """The sort keys of all items that a feed's groups may have left, by the feed's label."""
        marks = ((sk, item) for sk, item in self.by_sk.items() if sk.startswith(GROUP))
        return {sk.removeprefix(GROUP): set(mark.get("known", ())) for sk, mark in marks}


@dataclass
class GroupClaims:
    """Reads and writes the claims for the running job of one partner. It is thread-safe."""

    ledger: Ledger
    job: Job
    owner: str
    patience: Patience
    use: Callable[[Usage], None]
    _is_running: dict[str, bool] = field(default_factory=dict)

    def read(self, place: Place) -> PartitionState:
        self.use(Usage(ledger_reads=1))
        by_sk = self.patience.until_done(lambda: {item["sk"]: item for item in self.ledger.table.under(place.pk)})
        return PartitionState(place, by_sk)

    def still_running(self, runs: Collection[str]) -> list[str]:
        """Returns those of the runs that could still write when this task first looked them up."""
        for run in runs:
            if run not in self._is_running:
                self.use(Usage(ledger_reads=1))
                self._is_running.setdefault(run, self.patience.until_done(partial(self._look_up, run)))
        return [run for run in runs if self._is_running[run]]

    def _look_up(self, run: str) -> bool:
        job = self.ledger.job(run.rpartition("#")[0])
        if job is None or job.status.complete or job.status is Status.UNDONE:
            return False
        # The workers of a job that has been stopped can go on writing for a few seconds.
        return job.status is Status.RUNNING or self.ledger.now() < (job.finished or 0) + WORKERS_STOPPED_SECONDS

    def claim(self, state: PartitionState) -> bool:
        """Claims the partition key for the job's run. Returns False if the claim has changed since `state` was read."""
        if _run_of(self.job) in state.runs:
            return True
        runs = [*self.still_running(state.runs), _run_of(self.job)]
        item = {"pk": state.place.pk, "sk": CLAIM, "owner": self.owner, "runs": runs}
        self.use(Usage(ledger_writes=1))
        put = partial(self.ledger.table.put, item, "attribute_not_exists(pk) OR #runs = :seen", seen=state.runs)
        return self.patience.until_done(put)

    def was_refused(self, state: PartitionState, stamp: str) -> bool:
        return self._refusal(stamp) in state.by_sk

    def note_refusal(self, state: PartitionState, stamp: str) -> None:
        if not self.was_refused(state, stamp):
            self.use(Usage(ledger_writes=1))
            item = {"pk": state.place.pk, "sk": self._refusal(stamp), "expires": self.job.expires}
            self.patience.until_done(lambda: self.ledger.table.put(item))

    def _refusal(self, stamp: str) -> str:
        return f"refused#{self.job.id}#{stamp}"


def _run_of(job: Job) -> str:
    return f"{job.id}#{job.run}"
