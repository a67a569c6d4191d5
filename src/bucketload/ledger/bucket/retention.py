"""Says how long a stack keeps each kind of copy of a record, and for how long that lets a job be retried or undone."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from bucketload.ledger.job import DAY, KEEP_DAYS, RETRY_DAYS, Job

# A short history lowers this: see `Retention.undo_days`.
MOST_UNDO_DAYS = 30
# The template refuses a shorter history.
LEAST_HISTORY_DAYS = 7
# No work is begun on differences that have less than this left, so that they do not expire under it.
SPARE_DAYS = 1


class CopyKind(StrEnum):
    """A kind of object in S3 that can hold a record's values."""

    UPLOAD = "upload"
    STAGED = "staged"
    AMENDMENT = "amendment"
    PREVIEW = "preview"
    DOWNLOAD = "download"
    DIFFERENCES = "differences"
    REJECTS = "rejects"
    RECEIPT = "receipt"


# These are the template's lifecycle rules that no parameter changes. A test ties the two together.
_FIXED_DAYS = {
    CopyKind.STAGED: 30,
    CopyKind.AMENDMENT: 30,
    CopyKind.PREVIEW: 1,
    CopyKind.DOWNLOAD: 1,
    CopyKind.REJECTS: KEEP_DAYS,
    CopyKind.RECEIPT: KEEP_DAYS,
}


@dataclass(frozen=True)
class Retention:
    """How long a stack keeps things, by its parameters as they are now. S3 applies a changed rule to old objects too.

    Args:
        inbox_days: The parameter `InboxDays`. With 0, bucketload never removes an upload.
        history_days: The parameter `HistoryDays`.
    """

    inbox_days: int = 0
    history_days: int = 45

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        """Return the retention that a stack's parameters give. A stack from before they existed has the defaults."""
        return cls(
            int(parameters.get("InboxDays", cls.inbox_days)), int(parameters.get("HistoryDays", cls.history_days))
        )

    def days(self, kind: CopyKind) -> int | None:
        """Return for how many days a copy stays at least, or None if no rule of the stack removes it."""
        set_by_parameter = {CopyKind.UPLOAD: self.inbox_days or None, CopyKind.DIFFERENCES: self.history_days}
        return {**_FIXED_DAYS, **set_by_parameter}[kind]

    def until(self, kind: CopyKind, written: float) -> float | None:
        """Return the latest time at which a copy expires, or None if no rule of the stack removes it.

        S3 removes an object some time after it has expired, usually within days.

        Args:
            kind: What the copy is.
            written: When it was stored, in seconds since 1970. For a job's objects, give the job's end.
        """
        if (days := self.days(kind)) is None:
            return None
        expires = _midnight_after(written + days * DAY)
        # In the versioned inbox, expiry only makes an object a noncurrent version, which then stays as long again.
        return _midnight_after(expires + days * DAY) if kind is CopyKind.UPLOAD else expires

    @property
    def resume_days(self) -> int:
        """The days in which a job that writes from stored differences can be retried: a third of the history."""
        return min(RETRY_DAYS, (self.history_days - SPARE_DAYS) // 3)

    @property
    def undo_days(self) -> int:
        """The days in which a reviewed load can be undone. The differences have to outlast a retry of the undo too."""
        return min(MOST_UNDO_DAYS, self.history_days - SPARE_DAYS - self.resume_days)

    def differences_expire(self, job: Job) -> float:
        """Return the time from which some of the job's differences may be gone."""
        return (job.compared_at or job.started) + self.history_days * DAY

    def can_work_from(self, job: Job, now: float) -> bool:
        """Return whether the job's differences will stay for long enough to begin work that reads them."""
        return now + SPARE_DAYS * DAY <= self.differences_expire(job)


def _midnight_after(time: float) -> float:
    """Returns the next midnight in UTC, to which S3 rounds the time of an expiry."""
    return (time // DAY + 1) * DAY
