"""The ledger table: one item a job, one a chunk, and none a record.

    pk               sk
    <job>            job               the Job
    <job>            chunk#<n>         a Checkpoint. After the job's first replan chunk1#<n>, and so on
    <job>            adopt#<n>, compare<run>#<n>, apply<run>#<n>   the Checkpoints of a review's other tasks
    <job>            turn#<run>        a Checkpoint with the cost of that run's wait for the turn, if it had to wait
    <job>            failure#<run>#<n> why a chunk's task failed, written by the state machine
    <job>            amendments        how many it has had, and the rows that they have added
    <job>            amendment#<n>     the job of its nth amendment
    <job>            spend#<run>       the dollars that its workers have reported
    budget#<name>    timeline          see timeline.py
    feeds, feed#<feed>                 see deadlines.py and review/feed_state.py
    jobs#...                           see tables/table_jobs.py
    parts#..., parts-of#<job>          see part_claims.py
    decisions, decisions#<feed>        see decisions/log.py
    execution#<arn>  job               which job an execution works on
    execution#<arn>  ended             it was stopped, timed out or failed

Every write can be repeated, because its reply can be lost.
"""

from __future__ import annotations

import heapq
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from bucketload.ledger.bucket.retention import Retention
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Amends, Job, Status
from bucketload.ledger.tasks import (
    ApplyCheckpoint,
    CompareCheckpoint,
    RegroupCheckpoint,
    RestoreCheckpoint,
    ScanCheckpoint,
    checkpoint_type,
)

if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable

Map: TypeAlias = Callable[[Callable[[str], Job | None], Iterable[str]], Iterable[Job | None]]


class Ledger:
    """Reads and writes jobs and their checkpoints in the ledger table."""

    def __init__(
        self, table: LedgerTable, now: Callable[[], float] = time.time, retention: Retention | None = None
    ) -> None:
        self.table, self.now, self.retention = table, now, retention or Retention()

    def job(self, job_id: str) -> Job | None:
        """Returns the job, or None if it is unknown or has expired. DynamoDB deletes expired items up to days later."""
        job = self.stored_job(job_id)
        return job if job and job.expires > self.now() else None

    def link(self, execution: str, job: Job) -> None:
        """Notes the job of an execution, so that whoever knows only the execution can find it."""
        self.table.put({"pk": f"execution#{execution}", "sk": "job", "job": job.id, "expires": job.expires})

    def linked(self, execution: str) -> Job | None:
        """Returns the job that this execution has tried to claim, whoever owns it now."""
        link = self.table.get(f"execution#{execution}", "job")
        return self.job(link["job"]) if link else None

    def job_of(self, execution: str) -> Job | None:
        """Returns the job that this execution owns."""
        job = self.linked(execution)
        return job if job and job.execution == execution else None

    def count_for_amendments(self, job_id: str, counter: str, amount: int, expires: int) -> int:
        """Raises one of the counters that a job's amendments share, and returns its new value."""
        update = f"ADD #{counter} :amount SET expires = :expires"
        counted = self.table.update(job_id, "amendments", update, amount=amount, expires=expires)
        return int(counted[counter])

    def link_amendment(self, job: Job, amends: Amends) -> None:
        self.table.put({"pk": amends.job, "sk": f"amendment#{amends.number:04}", "job": job.id, "expires": job.expires})

    def amendments(self, job_id: str) -> list[Job]:
        """Returns a job's amendments, oldest first."""
        linked = (self.job(item["job"]) for item in self.table.under(job_id, "amendment#"))
        return [job for job in linked if job]

    def fixes_without_key(self, job: Job) -> list[Job]:
        """Returns the staged amendments of a job without a key. They can only be undone together with that job."""
        return [one for one in self.amendments(job.id) if one.amends_without_key and one.chunks]

    def spend(self, job: Job, usd: float) -> float:
        """Returns what the job's current run has spent in all."""
        update = "ADD usd :usd SET expires = :expires"
        return float(self.table.update(job.id, f"spend#{job.run}", update, usd=usd, expires=job.expires)["usd"])

    def note_end(self, execution: str, expires: int) -> None:
        self.table.update(f"execution#{execution}", "ended", "SET expires = :expires", expires=expires)

    def has_ended(self, execution: str) -> bool:
        return self.table.get(f"execution#{execution}", "ended") is not None

    @overload
    def checkpoint(self, job: Job, number: int, kind: Literal["compare"]) -> CompareCheckpoint | None: ...
    @overload
    def checkpoint(self, job: Job, number: int, kind: str = "load") -> Checkpoint | None: ...
    def checkpoint(self, job: Job, number: int, kind: str = "load") -> Checkpoint | None:
        item = self.table.get(job.id, f"{_chunks(job, kind)}{number:05}")
        return checkpoint_type(kind).model_validate(item) if item else None

    def commit(self, job: Job, checkpoint: Checkpoint, kind: str = "load") -> bool:
        """Stores a checkpoint if it is the next revision. Returns False if another worker has committed first."""
        item = {"pk": job.id, "sk": f"{_chunks(job, kind)}{checkpoint.number:05}", "expires": job.expires}
        return self.table.put(
            item | checkpoint.model_dump(exclude_defaults=True) | {"v": checkpoint.v, "revision": checkpoint.revision},
            "attribute_not_exists(pk) OR revision = :previous",
            previous=checkpoint.revision - 1,
        )

    @overload
    def checkpoints(self, job: Job, kind: Literal["compare"]) -> Sequence[CompareCheckpoint]: ...
    @overload
    def checkpoints(self, job: Job, kind: Literal["regroup"]) -> Sequence[RegroupCheckpoint]: ...
    @overload
    def checkpoints(self, job: Job, kind: Literal["scan"]) -> Sequence[ScanCheckpoint]: ...
    @overload
    def checkpoints(self, job: Job, kind: Literal["apply"]) -> Sequence[ApplyCheckpoint]: ...
    @overload
    def checkpoints(self, job: Job, kind: Literal["restore"]) -> Sequence[RestoreCheckpoint]: ...
    @overload
    def checkpoints(self, job: Job, kind: str = "load") -> Sequence[Checkpoint]: ...
    def checkpoints(self, job: Job, kind: str = "load") -> Sequence[Checkpoint]:
        """Returns the checkpoints of one kind of task, by number. A task that nobody has begun has none."""
        return [checkpoint_type(kind).model_validate(item) for item in self.table.under(job.id, _chunks(job, kind))]

    def scans(self, job: Job) -> list[Checkpoint]:
        """Returns the checkpoints of all tasks that have scanned the table for a job, in any run."""
        adopting = self.checkpoints(job, "adopt") if job.scan_segments else ()
        return [*adopting, *(self.checkpoints(job, "scan") if job.reads.scan else ())]

    def current_scans(self, job: Job) -> list[ScanCheckpoint]:
        """Returns the checkpoints of the scans that may vouch for items. An earlier run's may be days old."""
        return [scan for scan in self.checkpoints(job, "scan") if scan.run == job.run] if job.reads.scan else []

    def has_written(self, job: Job, kind: str) -> bool:
        """Whether a task of that kind has committed any write. It stops reading at the first one that has."""
        items = self.table.under(job.id, _chunks(job, kind), Limit=25)
        return any(Checkpoint.model_validate(item).usage.write_units for item in items)

    def failures(self, job: Job) -> dict[int, dict[str, str]]:
        """Returns the `Error` and `Cause` of each task that failed in the job's current run, by its number."""
        items = self.table.under(job.id, f"failure#{job.run}#")
        return {int(item["sk"].rpartition("#")[2]): json.loads(item["failure"]) for item in items}

    def newest(
        self, statuses: Iterable[Status] = Status, since: float = 0, before: float = math.inf, each: Map = map
    ) -> Iterator[Job]:
        """Yields the jobs that started from `since` on and before `before`, newest first.

        Both times are in epoch seconds. `each` works like `map`, and may read the jobs ahead.
        """
        pages = (self._index("by-status", "#status = :value", status) for status in statuses)
        entries = heapq.merge(*pages, key=lambda entry: entry["started"], reverse=True)
        recent = takewhile(lambda entry: float(entry["started"]) >= since, entries)
        return self._jobs((entry for entry in recent if float(entry["started"]) < before), each)

    def jobs_for(self, key: str) -> Iterator[Job]:
        """Yields the jobs of an object key, newest first."""
        return self._jobs(self._index("by-key", "#key = :value", key))

    def stored_job(self, job_id: str) -> Job | None:
        """Returns the job even if it has expired."""
        item = self.table.get(job_id, "job")
        return Job.model_validate(item) if item else None

    def _index(self, index: str, condition: str, value: str) -> Iterator[dict[str, Any]]:
        return self.table.query(condition, {"IndexName": index, "ScanIndexForward": False, "Limit": 100}, value=value)

    def _jobs(self, entries: Iterable[Mapping[str, Any]], each: Map = map) -> Iterator[Job]:
        # A job whose status has just changed can show up under both.
        seen = set()
        for job in each(self.job, (entry["pk"] for entry in entries)):
            if job and job.id not in seen and job.kind.has_effect:
                seen.add(job.id)
                yield job


def _chunks(job: Job, kind: str) -> str:
    """What the sort keys of one kind of checkpoint start with. Each comparison has its own, and its own Apply."""
    if kind in ("compare", "apply", "mark"):
        return f"{kind}{job.compared.run if job.compared else 0}#"
    if kind in ("turn", "regroup", "scan"):
        return f"{kind}#"
    return f"{'adopt' if kind == 'adopt' else 'chunk'}{job.replans or ''}#"
