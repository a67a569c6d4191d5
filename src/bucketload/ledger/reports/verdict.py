"""What a job comes to once each of its records is counted."""

from collections.abc import Callable

from bucketload.ledger.job import Status
from bucketload.records.progress import Counts
from bucketload.records.reject_groups import RejectGroups


def all_rejected(counts: Counts, read: int) -> bool:
    """Whether all records were rejected. A few skipped records, such as a footer, make no difference."""
    return counts.rejected + counts.skipped == read and counts.rejected > counts.skipped


def verdict(counts: Counts, groups: Callable[[], RejectGroups]) -> tuple[Status, str | None]:
    """Returns the status, and the error if there is one. `groups` is called only if every record is rejected."""
    # A record with several items can be rejected for one of them when others have been written.
    if counts.items or not all_rejected(counts, counts.records):
        return Status.PARTIAL if counts.rejected else Status.SUCCEEDED, None
    commonest = groups().commonest_first()[0]
    return Status.REFUSED, (
        f"every record was rejected, most often as on line {commonest.lines[0]}: {commonest.reason}. "
        "Upload a good file, or fix the feed, deploy and retry"
    )
