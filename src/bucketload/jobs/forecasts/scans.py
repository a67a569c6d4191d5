"""Chooses the cheaper way to read a snapshot's items: by key, or with a scan of the whole table.

A key read costs half a read unit however small the item is. A scan costs half a unit for 4 KB of any items.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.ledger.review.scan_plan import FEW_ITEMS, MOST_SEGMENTS, ScanPlan
from bucketload.table.pacing.budget import Budget

BYTES_IN_A_UNIT = 8192
# A read unit covers 4 KB, and a write unit covers 1 KB.
WRITE_UNITS_IN_A_READ = 4
# A worker with the default memory takes this many items a second, and is assumed to wait 50 ms for each page.
SCAN_RATE, SCAN_BYTES_A_SECOND = 60_000, 20e6
# A task scans about this much at most.
SEGMENT_BYTES, SEGMENT_ITEMS = 128 << 20, 250_000
# A task's transitions, message and object cost about as much as this many read units, and so does the Map around it.
TASK_UNITS = 600
# A scan has to be this much cheaper, since its workers also parse the items of others.
MARGIN = 1.25
# A first load looks whether its table is empty if that can save this many reads.
FEWEST_SAVED_READS = 1000


@dataclass(frozen=True)
class TableSize:
    """A table's items and bytes. DynamoDB updates these figures only about every six hours."""

    items: int = 0
    size: float = 0

    @classmethod
    def of(cls, described: Mapping[str, Any]) -> "TableSize":
        return cls(described.get("ItemCount", 0), described.get("TableSizeBytes", 0))

    def holding(self, items: int, item_bytes: float) -> "TableSize":
        """Returns the size of the table if it is known to have at least that many items, whatever was described."""
        missing = max(items - self.items, 0)
        return TableSize(self.items + missing, self.size + missing * item_bytes)


def plan_scan(table: TableSize, indexed: int, verify: float, record_units: float) -> ScanPlan | None:
    """Returns the scan that verifies `indexed` items for less than key reads would take, or None if there is none."""
    each = verify * read_units(1, record_units) / 2
    units = max(table.size / BYTES_IN_A_UNIT, 1)
    segments = min(math.ceil(max(table.size / SEGMENT_BYTES, table.items / SEGMENT_ITEMS, 1)), MOST_SEGMENTS)
    if units * MARGIN + (segments + 1) * TASK_UNITS >= indexed * each:
        return None
    return ScanPlan(segments=segments, items=table.items, units=units, key_units=indexed * each, key_units_each=each)


def seems_empty(table: TableSize, records: int) -> bool:
    """Returns whether it is worth a look to see that the table has none of a file's items."""
    return table.items < FEW_ITEMS and records >= FEWEST_SAVED_READS


def read_units(items: float, record_units: float) -> float:
    """Returns what it takes to read that many items by key, consistently."""
    return items * math.ceil(record_units / WRITE_UNITS_IN_A_READ)


def scan_usage(scan: ScanPlan | None, budget: Budget, speed: float, most_workers: int) -> Usage:
    """Returns what a scan's tasks use. `speed` is a worker's, as a multiple of that of one with the default memory."""
    if scan is None:
        return Usage()
    working = scan.items / SCAN_RATE / speed + scan.units * BYTES_IN_A_UNIT / SCAN_BYTES_A_SECOND
    waiting = sum(step.seconds for step in budget.ramp(scan.units, math.inf)) * min(scan.segments, most_workers)
    return Usage(read_units=scan.units, worker_seconds=max(working, waiting))
