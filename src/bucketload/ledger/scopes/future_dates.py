"""Refuses an upload that would lose to a file whose date is still to come.

Such a date is most often a typo, and every later file would be superseded in silence until that day. A snapshot feed
knows its last file anyway. For any other feed the ledger has a note of each such file, until its date:

    pk            sk
    feed#<feed>   ahead#<job>    the file's first stamp
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from bucketload.feeds import Feed
from bucketload.ledger import transitions
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.judgement import AppliedFile
from bucketload.ledger.scopes.scope import Scope
from bucketload.records.file_faults import SendersFault
from bucketload.table.items.ordering import date_of
from bucketload.table.items.precedence import Precedence

_YEAR_ONE = datetime.min.replace(tzinfo=UTC)


def give_way(ledger: Ledger, job: Job, newer: AppliedFile) -> None:
    """Supersedes a snapshot that has lost to a newer one, or refuses it if that one is dated in the future."""
    if reason := _why_shut_out(ledger, job, newer):
        transitions.refuse_for(ledger, job, reason)
    else:
        transitions.supersede(ledger, job, newer.key)


def check_date(ledger: Ledger, job: Job, feed: Feed, has_written: Callable[[Job], bool]) -> SendersFault | None:
    """Returns why a dated job that is no snapshot is refused, if it is. It also notes a date that lies ahead."""
    # With `order_by`, a row's own values come before its file's date.
    if not feed.dated or feed.snapshot or feed.order_by:
        return None
    assert job.ordering
    scope, stamp = Scope.of(ledger.table, job), job.ordering.stamp(0)
    for note in ledger.table.under(scope.pk, "ahead#"):
        other = ledger.job(note["job"])
        if other and other.status is not Status.UNDONE and (other.status is Status.RUNNING or has_written(other)):
            ahead = AppliedFile(job=other.id, key=other.key, stamp=note["stamp"], at=int(other.started))
            if reason := _why_shut_out(ledger, job, ahead, can_undo=feed.reviewed):
                return reason
    if date := _date_ahead(ledger, stamp):
        scope.put(f"ahead#{job.id}", {"job": job.id, "stamp": stamp, "expires": int(date.timestamp())})
    return None


def _why_shut_out(ledger: Ledger, job: Job, other: AppliedFile, *, can_undo: bool = True) -> SendersFault | None:
    date = _date_ahead(ledger, other.stamp)
    if (
        date is None
        or job.ordering is None
        or job.amendment_number
        or Precedence.uploaded_before(job.place, other.stamp)
    ):
        return None
    if not Precedence.is_later(other.stamp, job.ordering.stamp(0)):
        return None
    if can_undo:
        way_out = f"If that date is a mistake, run `bucketload undo {other.job}`, and then retry this job"
    else:
        way_out = "To load it before then, upload it under a name with that date"
    fault = f"it would lose to {other.key}, which is dated {date:%Y-%m-%d %H:%M} UTC, in the future"
    return SendersFault(fault, way_out)


def _date_ahead(ledger: Ledger, stamp: str) -> datetime | None:
    """Returns the date of a stamp's file, if it has one that is still to come."""
    date = _YEAR_ONE + timedelta(seconds=date_of(stamp) or 0)
    return date if date.timestamp() > ledger.now() else None
