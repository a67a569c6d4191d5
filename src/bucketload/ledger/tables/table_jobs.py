"""Lists the jobs that can write the same keys, so that an item's history needs no look at any other job.

A list's `pk` is `jobs##<scope>` in the stack's own table. In an existing table it is `jobs#<table>` for plain feeds,
and `jobs#<table>@<owner>` for a partner. Its entries have these sort keys:

    staged#<upload>#<job>      every job with a key
    compared#<upload>#<job>    a job that has been compared with the table, and so can have differences

`<upload>` is the part that all stamps of the job share, so a stamp leads to its job. An entry expires with its job. An
undo has none, since the job that it takes back names it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any

from bucketload.ledger.job import Job, Status
from bucketload.ledger.kinds import UNDO
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.table.items.ordering import upload_of
from bucketload.table.items.owner import Owner

# A job's item has this attribute unless a release without these lists has stored it.
KNOWS_LISTS = "knows_table_jobs"
JOBS_READ_AHEAD = 10
# A feed's newest job is looked for among this many of its table's newest.
NEWEST_SEARCHED = 1000
STAGED, COMPARED = "staged#", "compared#"


def list_job(ledger: Ledger, job: Job, prefix: str) -> None:
    """Adds a job to its list as `STAGED` or `COMPARED`, before its first write. It can be repeated."""
    if _belongs_in_list(job):
        sk = f"{prefix}{job_upload(job)}#{job.id}"
        ledger.table.put({"pk": _list_of(job), "sk": sk, "job": job.id, "scope": job.scope, "expires": job.expires})


def job_upload(job: Job) -> str:
    """Returns the part that all stamps of a job share, which also sorts jobs in upload order."""
    return upload_of(job.ordering.stamp(0)) if job.ordering else ""


@dataclass
class TableJobs:
    """The jobs that can have written one of a scope's keys: in an existing table, those of other feeds too."""

    ledger: Ledger
    # The name of an existing table, or None for the stack's own.
    table: str | None
    scope: str
    # The partner whose jobs count, besides those of the table's plain feeds.
    owner: Owner | None = None

    def compared(self) -> list[Job]:
        """Returns the jobs that were compared with the table, whatever has become of them, in no particular order."""
        return self._jobs(self._entries(COMPARED), (job for job in self._older if job.compared))

    def of_stamp(self, stamp: str) -> list[Job]:
        """Returns the jobs that a stamp can come from, newest first, without those that have expired.

        There are several only if an amended file was rerun, since such a rerun has the stamps of the amended job.
        """
        upload = upload_of(stamp)
        older = (job for job in self._older if job_upload(job) == upload)
        jobs = self._jobs(self._entries(f"{STAGED}{upload}#"), older)
        writers = (job for job in jobs if not (job.reruns and job.status is Status.REFUSED))
        return sorted(writers, key=lambda job: job.started, reverse=True)

    def newest(self) -> Job | None:
        """Returns the scope's job that is last in upload order."""
        older = (job for job in self._older if job.scope == self.scope)
        return max(self._jobs(self._newest_entries(1), older), key=job_upload, default=None)

    def newest_ids(self, limit: int) -> list[str]:
        """Returns the ids of the scope's listed jobs that are last in upload order."""
        return [entry["job"] for entry in self._newest_entries(limit)]

    def _newest_entries(self, limit: int) -> Iterator[dict[str, Any]]:
        pk = _list_name(self.table, self.scope, self.owner)
        entries = islice(self.ledger.table.under(pk, STAGED, ScanIndexForward=False, Limit=20), NEWEST_SEARCHED)
        return islice((entry for entry in entries if entry["scope"] == self.scope), limit)

    @property
    def _lists(self) -> set[str]:
        return {_list_name(self.table, self.scope, owner) for owner in (self.owner, None)}

    def _entries(self, prefix: str) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(self.ledger.table.under(pk, prefix) for pk in self._lists)

    def _jobs(self, entries: Iterable[dict[str, Any]], older: Iterable[Job]) -> list[Job]:
        listed = read_ahead(self.ledger.job, (entry["job"] for entry in entries), JOBS_READ_AHEAD)
        return list({job.id: job for job in chain(older, filter(None, listed))}.values())

    @cached_property
    def _older(self) -> list[Job]:
        """The jobs from before the lists. They are the oldest of each status, so the search ends at the first other."""

        def oldest(status: Status) -> list[Job]:
            table, options = self.ledger.table, {"IndexName": "by-status", "Limit": 25}
            ids = (entry["pk"] for entry in table.query("#status = :status", options, status=status))
            items = filter(None, read_ahead(lambda job: table.get(job, "job"), ids, JOBS_READ_AHEAD))
            jobs = map(Job.model_validate, takewhile(lambda item: KNOWS_LISTS not in item, items))
            return [job for job in jobs if _belongs_in_list(job) and _list_of(job) in self._lists]

        return [job for job in chain.from_iterable(read_ahead(oldest, Status)) if job.expires > self.ledger.now()]


def _belongs_in_list(job: Job) -> bool:
    return job.keyed and job.kind.has_effect and job.kind is not UNDO


def _list_of(job: Job) -> str:
    return _list_name(job.table.name if job.table else None, job.scope, job.owner)


def _list_name(table: str | None, scope: str, owner: Owner | None) -> str:
    if table is None:
        return f"jobs##{scope}"
    return f"jobs#{table}@{owner.name}" if owner else f"jobs#{table}"
