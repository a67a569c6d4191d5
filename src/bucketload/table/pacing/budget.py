"""A budget says how much of a table's capacity loads may use."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from bucketload.table.pacing.capacity import USUAL_TARGET, WRITES, Capacity, CapacitySide, RampStep, Scaling

# By default, loads use at most this share of a table that has traffic of its own.
SHARED_TABLE_SHARE = 0.5
# This holds the auto scaling of writes or of reads. It is keyed by index name, with None for the table itself.
Scalings: TypeAlias = Mapping[str | None, Scaling]


@dataclass(frozen=True)
class Budget:
    """The write or read capacity of a table and its indexes, and the share of it that loads may use."""

    table: Capacity = field(default_factory=Capacity)
    indexes: Mapping[str, Capacity] = field(default_factory=dict)
    share: float = 1
    write_limit: float | None = None
    # These are the classes of the table and of each further replica of a global table. Each of them bills every write.
    table_classes: tuple[str, ...] = ("STANDARD",)

    @classmethod
    def of(
        cls,
        described: Mapping[str, Any],
        share: float | None,
        write_limit: float | None,
        scalings: Scalings | None = None,
        side: CapacitySide = WRITES,
    ) -> "Budget":
        """Makes the budget for a table as DescribeTable describes it.

        Without a `share`, the budget leaves room for the table's other traffic.
        Without `scalings`, a provisioned table is taken to have the usual auto scaling, and never to grow.
        """

        def capacity(index: Mapping[str, Any] | None) -> Capacity:
            name = index["IndexName"] if index else None
            scaling = Scaling(USUAL_TARGET) if scalings is None else scalings.get(name)
            return Capacity.of(described, index, scaling, side)

        table = capacity(None)
        indexes = {index["IndexName"]: capacity(index) for index in side.indexes(described)}
        # Auto scaling keeps the application's own use near the target, so only what is above that is free.
        free = [round(1 - part.scaling.target, 4) for part in (table, *indexes.values()) if part.scaling]
        return cls(table, indexes, share or min([SHARED_TABLE_SHARE, *free]), write_limit, _table_classes(described))

    @property
    def units(self) -> float:
        """The units a second that all workers and jobs may use together."""
        return self.table.now * self.share

    def cost(self, table_units: float, index_units: Mapping[str, float]) -> float:
        """Returns a write's part of the budget. A throttled index throttles its table, so a small one weighs more."""
        weighed = (
            units * self.table.now / self.indexes[name].now
            for name, units in index_units.items()
            if name in self.indexes
        )
        return max(table_units, *weighed, 0)

    @property
    def reason(self) -> str:
        """The name of the limit that sets the pace, as a job's report shows it."""
        if self.write_limit and self.write_limit < self.tightest.now * self.share:
            return "write_limit"
        return f"capacity of index {self.tightest_index}" if self.tightest_index else "table capacity"

    def reaching(self, indexes: Collection[str]) -> "Budget":
        """Returns the budget for a load that is known to write to these indexes and to no others."""
        return replace(self, indexes={name: index for name, index in self.indexes.items() if name in indexes})

    def ramp(self, units: float, at_most: float) -> Iterator[RampStep]:
        """Yields the rates at which that many units can be spent, as if every write reached every index."""
        return self.tightest.ramp(units, self.share, min(at_most, self.write_limit or at_most))

    @property
    def tightest_index(self) -> str | None:
        """The index with the least capacity, if that is less than the table's."""
        smaller = [name for name, index in self.indexes.items() if index.now < self.table.now]
        return min(smaller, key=lambda name: self.indexes[name].now, default=None)

    @property
    def tightest(self) -> Capacity:
        return self.indexes[self.tightest_index] if self.tightest_index else self.table


def _table_classes(described: Mapping[str, Any]) -> tuple[str, ...]:
    own = described.get("TableClassSummary", {}).get("TableClass", "STANDARD")
    # The list of replicas may or may not have the table's own region.
    others = (
        replica.get("ReplicaTableClassSummary", {}).get("TableClass", own)
        for replica in described.get("Replicas", [])
        if f":{replica['RegionName']}:" not in described.get("TableArn", "")
    )
    return (own, *others)
