"""Which job has taken each part of a folder, so that a later marker does not load that part again.

pk                       sk
parts#<bucket>#<table>   <the part's key>#<hash of its key and ETag>   a PartClaim
parts-of#<job>           outcome                                       what became of that job's parts

Neither expires, because a folder can be appended to long after its first jobs are forgotten.
"""

import hashlib
from enum import StrEnum
from typing import Self

from bucketload.frozen import Frozen
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.records.folders.parts import Part

# A sort key holds 1,024 bytes, and so can an object key. This leaves room for the hash.
KEY_BYTES = 960


class PartsOutcome(StrEnum):
    """What became of the parts that a job has claimed."""

    # The job has loaded them, or is running.
    LOADED = "loaded"
    # The job was refused or failed before it wrote anything, so the next marker takes them.
    FREE = "free"
    # The job is held, or has stopped halfway. Only that job can load the rest without loading a row twice.
    UNFINISHED = "unfinished"
    # Somebody has undone the job, or cancelled it before it wrote anything.
    WITHDRAWN = "withdrawn"


class PartClaim(Frozen):
    """The run of a job that has taken a part, and the upload of the part that it took."""

    job: str
    run: int
    version: str | None
    second: int

    @classmethod
    def of(cls, job: Job, part: Part) -> Self:
        return cls(job=job.id, run=job.run, version=part.version, second=part.second)


class PartClaims:
    """The claims on the parts that go from one job's bucket to its table."""

    def __init__(self, ledger: Ledger, job: Job) -> None:
        self._table = ledger.table
        self._pk = _partition_of(job)

    def apply_to(self, job: Job) -> bool:
        """Whether the job loads from the bucket and into the table that these claims are for."""
        return self._pk == _partition_of(job)

    def under(self, folder: str) -> dict[str, PartClaim]:
        """Returns the claims on the parts in a folder and below it, keyed by `claim_name`."""
        items = self._table.under(self._pk, _shortened(folder))
        return {item["sk"]: PartClaim.model_validate(item) for item in items}

    def take(self, part: Part, job: Job, seen: PartClaim | None) -> bool:
        """Claims a part for the job's current run. Returns False if its claim is no longer the one that was seen."""
        claim = PartClaim.of(job, part)
        before = seen or claim
        return claim == seen or self._table.put(
            {"pk": self._pk, "sk": claim_name(part), **claim.model_dump()},
            # The last clause lets a write be repeated after its reply was lost.
            "attribute_not_exists(pk) OR (#job = :seen_job AND #run = :seen_run) OR (#job = :job AND #run = :run)",
            seen_job=before.job,
            seen_run=before.run,
            job=job.id,
            run=job.run,
        )

    def release(self, name: str, job: Job) -> None:
        self._table.delete(self._pk, name, "#job = :job", job=job.id)


def _partition_of(job: Job) -> str:
    """Names the job's bucket and table. The feed is left out, so that renaming it loads nothing twice."""
    return f"parts#{job.upload.bucket}#{job.table.name if job.table else ''}"


def claim_name(part: Part) -> str:
    digest = hashlib.sha256(f"{part.etag} {part.key}".encode()).hexdigest()[:32]
    return f"{_shortened(part.key)}#{digest}"


def note_claiming(ledger: Ledger, job: Job, *, is_done: bool) -> None:
    """Records that the job's current run has begun to claim its parts, or that it has them all."""
    outcome, run = (PartsOutcome.LOADED, job.run) if is_done else (PartsOutcome.FREE, 0)
    ledger.table.put({"pk": f"parts-of#{job.id}", "sk": "outcome", "outcome": outcome, "run": run})


def claiming_run(ledger: Ledger, job: Job) -> int | None:
    """Returns the run that has claimed all of the job's parts, or 0. Returns None if the job never began to."""
    note = ledger.table.get(f"parts-of#{job.id}", "outcome")
    return int(note["run"]) if note else None


def keep_outcome(ledger: Ledger, ended: Job) -> None:
    """Records what became of the parts of a job that has ended, or of the job that it has undone."""
    job = route_of(ledger, ended).load
    if job and job.folder:
        outcome = outcome_of(ledger, job)
        update = "SET #outcome = :outcome"
        ledger.table.try_update(f"parts-of#{job.id}", "outcome", update, "attribute_exists(pk)", outcome=outcome)


def outcome_by_id(ledger: Ledger, job_id: str) -> PartsOutcome:
    """Returns what became of a job's parts, even if the job has expired."""
    if job := ledger.job(job_id):
        return outcome_of(ledger, job)
    note = ledger.table.get(f"parts-of#{job_id}", "outcome")
    return PartsOutcome(note["outcome"]) if note else PartsOutcome.LOADED


def outcome_of(ledger: Ledger, job: Job) -> PartsOutcome:
    if job.status is Status.UNDONE:
        return PartsOutcome.WITHDRAWN
    if job.undone_by or job.status is Status.HELD:
        return PartsOutcome.UNFINISHED
    if job.status is Status.RUNNING or job.status.complete:
        return PartsOutcome.LOADED
    if may_have_loaded(ledger, job):
        return PartsOutcome.UNFINISHED
    return PartsOutcome.WITHDRAWN if job.status is Status.CANCELLED else PartsOutcome.FREE


def may_have_loaded(ledger: Ledger, job: Job) -> bool:
    """Whether any row of the job may be in the table, through the job itself or through an amendment."""
    if any(amendment.chunks for amendment in ledger.amendments(job.id)):
        return True
    return route_of(ledger, job).is_committed()


def _shortened(key: str) -> str:
    return key.encode()[:KEY_BYTES].decode(errors="ignore")
