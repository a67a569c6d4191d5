"""How much of a table's capacity loads may use."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bucketload.table.capacity import Capacity, Step


@dataclass(frozen=True)
class Budget:
    table: Capacity = field(default_factory=Capacity)
    indexes: Mapping[str, Capacity] = field(default_factory=dict)
    share: float = 1
    write_limit: float | None = None

    @classmethod
    def of(cls, described: Mapping[str, Any], share: float, write_limit: float | None) -> "Budget":
        indexes = {
            index["IndexName"]: Capacity.of(described, index) for index in described.get("GlobalSecondaryIndexes", [])
        }
        return cls(Capacity.of(described), indexes, share, write_limit)

    @property
    def units(self) -> float:
        """A second, for all workers and jobs together."""
        return self.table.now * self.share

    def cost(self, table_units: float, index_units: Mapping[str, float]) -> float:
        """A write's part of the budget. A throttled index throttles its table, so a small one weighs more."""
        weighed = (
            units * self.table.now / self.indexes[name].now
            for name, units in index_units.items()
            if name in self.indexes
        )
        return max(table_units, *weighed, 0)

    @property
    def reason(self) -> str:
        """What sets the pace."""
        name = min(self.indexes, key=lambda name: self.indexes[name].now, default=None)
        if self.write_limit and self.write_limit < self._tightest.now * self.share:
            return "write_limit"
        return "table capacity" if self._tightest is self.table else f"capacity of index {name}"

    def reaching(self, indexes: Collection[str]) -> "Budget":
        """For a load that is known to leave the other indexes alone."""
        return replace(self, indexes={name: index for name, index in self.indexes.items() if name in indexes})

    def ramp(self, units: float, at_most: float) -> Iterator[Step]:
        """As if every write reached every index."""
        return self._tightest.ramp(units, self.share, min(at_most, self.write_limit or at_most))

    @property
    def _tightest(self) -> Capacity:
        return min([self.table, *self.indexes.values()], key=lambda capacity: capacity.now)
