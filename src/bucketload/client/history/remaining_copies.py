"""Lists the places from which `erase` cannot remove an item, and until when each keeps it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.item_names import NamedItem
from bucketload.ledger.bucket.retention import CopyKind, Retention
from bucketload.ledger.job import DAY, KEEP_DAYS

# DynamoDB keeps recovery points for at most this many days, and a stream's records for one.
RECOVERY_DAYS, STREAM_DAYS = 35, 1


@dataclass(frozen=True)
class RemainingCopy:
    """One kind of place that may still hold something of an erased item.

    Args:
        what: The kind of place.
        where: Its bucket and prefix, or its table.
        holds: Whether it can hold the item's values, or only its key.
        until: When the last copy that is there now expires. It is None if no rule of the stack removes it.
    """

    what: str
    where: str
    holds: Literal["values", "key"]
    until: datetime | None


def remaining_copies(stack: DeployedStack, item: NamedItem) -> tuple[RemainingCopy, ...]:
    now, retention, outputs = time.time(), Retention.of(stack.parameters), stack.outputs
    work, table, ledger = f"s3://{outputs['WorkBucket']}/", item.table_name, outputs["LedgerTable"]

    def by_rule(kind: CopyKind) -> datetime | None:
        until = retention.until(kind, now)
        return None if until is None else datetime.fromtimestamp(until, UTC)

    def after(days: int) -> datetime:
        return datetime.fromtimestamp(int(now) + days * DAY, UTC)

    uploads = None if stack.parameters.get("ExistingBucket") else by_rule(CopyKind.UPLOAD)
    receipts = [f"s3://{outputs['ReceiptsBucket']}/"] if "ReceiptsBucket" in outputs else []
    return (
        RemainingCopy("uploaded files and their versions", f"s3://{outputs['InboxBucket']}/", "values", uploads),
        RemainingCopy("staged chunks", f"{work}staged/", "values", by_rule(CopyKind.STAGED)),
        RemainingCopy("files of amendments", f"{work}amendments/", "values", by_rule(CopyKind.AMENDMENT)),
        RemainingCopy("files of previews", f"{work}previews/", "values", by_rule(CopyKind.PREVIEW)),
        RemainingCopy("the console's downloads", f"{work}downloads/", "values", by_rule(CopyKind.DOWNLOAD)),
        RemainingCopy("rejects that show no key, and errors", f"{work}rejects/", "values", by_rule(CopyKind.REJECTS)),
        *(RemainingCopy("receipts' files of rejects", one, "values", by_rule(CopyKind.RECEIPT)) for one in receipts),
        RemainingCopy("errors in reports that quote a record", ledger, "values", after(KEEP_DAYS)),
        RemainingCopy("point-in-time recovery, if it is on", table, "values", after(RECOVERY_DAYS)),
        RemainingCopy("the table's stream, if it has one", table, "values", after(STREAM_DAYS)),
        RemainingCopy("your backups and exports, and what reads the stream", table, "values", None),
        RemainingCopy("stored differences", f"{work}changes/", "key", by_rule(CopyKind.DIFFERENCES)),
        RemainingCopy("a snapshot's index, until two more loads", f"{work}index/", "key", None),
        RemainingCopy("a group's mark, which has its sort keys", ledger, "key", None),
    )
