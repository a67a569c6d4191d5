"""Defines a receipt. Each field is listed here, so that nothing which a report gains reaches a partner unnoticed."""

from datetime import datetime

from bucketload.frozen import Frozen
from bucketload.ledger.job import Status


class ReceiptCounts(Frozen):
    """What became of the file's records, and how many items it deleted. The report has counts of the same names."""

    read: int
    written: int
    unchanged: int
    superseded: int
    skipped: int
    rejected: int
    unprocessed: int
    deleted: int


class Receipt(Frozen):
    """What the sender of a file is told about one job."""

    job: str
    key: str
    version: str | None
    uploaded_at: datetime
    # In an amendment's receipt, this is the job whose rejects it fixes.
    amends: str | None
    status: Status
    message: str
    reasons: list[str]
    counts: ReceiptCounts
    # The key of the file of rejects, and the number of rejects in it. Of very many, it holds only the first.
    rejects_file: str | None
    rejects_listed: int
