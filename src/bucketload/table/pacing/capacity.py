"""A model of what a DynamoDB table can take, by AWS's published rules. All rates are units a second."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

NEW_TABLE_WRITES, NEW_TABLE_READS = 4000, 12_000
# An on-demand table takes twice its previous peak. A peak counts as previous after half an hour.
GROWTH, GROWTH_SECONDS = 2, 1800
# This quota holds for a table's writes, and separately for its reads.
DEFAULT_QUOTA = 40_000
# Auto scaling acts after two minutes above its target, and then the table takes some more to change.
SCALING_SECONDS = 300
# By default, the console's auto scaling aims to keep this share of the capacity in use.
USUAL_TARGET = 0.7
BURST_SECONDS = 300
PARTITION_WRITES, PARTITION_READS = 1000, 3000


class CapacitySide(NamedTuple):
    """A table's writes or its reads. Each has a capacity of its own, under the same rules."""

    # This is the word in AWS's names, such as WriteCapacityUnits and MaxReadRequestUnits.
    name: str
    # These are the units a second that a new on-demand table takes, and that one partition takes.
    new_table: float
    partition: float
    # A write goes to the global indexes too. A read of the table does not.
    reaches_indexes: bool

    def indexes(self, table: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        """Returns the indexes that can limit this side of a table, as DescribeTable describes them."""
        return table.get("GlobalSecondaryIndexes", []) if self.reaches_indexes else []


WRITES = CapacitySide("Write", NEW_TABLE_WRITES, PARTITION_WRITES, reaches_indexes=True)
READS = CapacitySide("Read", NEW_TABLE_READS, PARTITION_READS, reaches_indexes=False)


def on_demand_limit(
    previous_peak: float = 0,
    warm: float = 0,
    maximum: float = math.inf,
    quota: float = DEFAULT_QUOTA,
    side: CapacitySide = WRITES,
) -> float:
    """Returns the rate that an on-demand table takes without throttling."""
    # Warm throughput cannot be above the quota, so where it seems to be, the quota has been raised.
    return min(max(min(max(side.new_table, GROWTH * previous_peak), quota), warm), maximum)


def burst_bank(provisioned: float) -> float:
    """Returns the most units that an idle table saves up. AWS does not guarantee them, so no budget uses them."""
    return provisioned * BURST_SECONDS


def burst_seconds(provisioned: float, load: float) -> float:
    """Returns how long a full bank of saved units would carry a load."""
    return burst_bank(provisioned) / (load - provisioned) if load > provisioned else math.inf


def partition_seconds(units: float, side: CapacitySide = WRITES) -> float:
    """Returns the least time that those units take on one partition key, whatever the table's capacity."""
    return units / side.partition


class RampStep(NamedTuple):
    """A stretch of time during which a load runs at one rate, before the table grows."""

    seconds: float
    rate: float


class Scaling(NamedTuple):
    """The auto scaling of a provisioned table's or index's writes or reads."""

    # Auto scaling keeps this share of the capacity in use.
    target: float
    # Auto scaling gives at most this much capacity. It is 0 if no growth can be counted on.
    maximum: float = 0


@dataclass(frozen=True)
class Capacity:
    """The write or read capacity of a table or of one index, and how it can grow."""

    now: float = NEW_TABLE_WRITES
    on_demand: bool = True
    maximum: float = math.inf
    # This is None for a capacity that is on demand or fixed.
    scaling: Scaling | None = None
    side: CapacitySide = WRITES

    @classmethod
    def of(
        cls,
        table: Mapping[str, Any],
        index: Mapping[str, Any] | None = None,
        scaling: Scaling | None = None,
        side: CapacitySide = WRITES,
    ) -> "Capacity":
        """Reads the capacity of a table, or of one of its indexes, from what DescribeTable returns."""
        described = index or table
        provisioned = described.get("ProvisionedThroughput", {}).get(f"{side.name}CapacityUnits")
        if provisioned and table.get("BillingModeSummary", {}).get("BillingMode") != "PAY_PER_REQUEST":
            return cls(provisioned, on_demand=False, scaling=scaling, side=side)
        stated = float(described.get("OnDemandThroughput", {}).get(f"Max{side.name}RequestUnits", -1))
        maximum = stated if stated > 0 else math.inf
        warm = described.get("WarmThroughput", {}).get(f"{side.name}UnitsPerSecond", 0)
        return cls(on_demand_limit(warm=warm, maximum=maximum, side=side), maximum=maximum, side=side)

    def ramp(self, units: float, share: float = 1, at_most: float = math.inf) -> Iterator[RampStep]:
        """Yields the quickest way to spend that many units with a share of the capacity, never above `at_most`."""
        limit, seconds = self.now, GROWTH_SECONDS if self.on_demand else SCALING_SECONDS
        while units > 0:
            rate = min(limit * share, at_most)
            grown = self._grown(limit, rate)
            if units <= rate * seconds or min(grown * share, at_most) == rate:
                yield RampStep(units / rate, rate)
                return
            yield RampStep(seconds, rate)
            units, limit = units - rate * seconds, grown

    def _grown(self, limit: float, rate: float) -> float:
        """Returns the capacity after a while at that rate, with no other traffic."""
        if self.on_demand:
            return on_demand_limit(rate, limit, self.maximum, side=self.side)
        if self.scaling:
            return max(limit, min(math.floor(rate / self.scaling.target), self.scaling.maximum))
        return limit
