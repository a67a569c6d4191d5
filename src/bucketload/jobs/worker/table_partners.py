"""Tells the claims of partition keys what only the deployed feeds and the table know about the partners."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.feeds import feed_labelled
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.tables.throttles import Patience
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.owner import Owner
from bucketload.table.requests.batch_get import MOST_KEYS, get_all


@dataclass
class TablePartners:
    """The partners of a job's table. `Partners` in `group_owners.py` describes the methods."""

    services: Services
    job: Job
    patience: Patience

    def owner_of(self, label: str) -> str | None:
        if label == self.job.scope:
            return self.job.owner.name if self.job.owner else None
        feed = feed_labelled(self.services.feeds(), label)
        return Owner(feed.scope).name if feed and feed.scope else None

    def has_others_item(self, partition: str, sorts: Collection[str], use: Callable[[Usage], None]) -> bool:
        table, owner = self.job.table, self.job.owner
        assert table
        assert owner
        keys = [KeyFormat.of(table).of_texts([partition, sort]) for sort in sorts]
        for first in range(0, len(keys), MOST_KEYS):
            some = keys[first : first + MOST_KEYS]
            use(Usage(read_units=len(some)))
            if any(map(owner.is_kept_from, get_all(self, table.name, some, until_done=self.patience.until_done))):
                return True
        return False

    def batch_get_item(self, **request: Mapping[str, Any]) -> dict[str, Any]:
        """Stands in for boto3's method in `get_all`, because the keys have their binary values in base64."""
        return self.services.wire.call("BatchGetItem", request)
