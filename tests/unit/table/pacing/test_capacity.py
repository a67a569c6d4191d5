import math

import pytest

from bucketload import Feed
from bucketload.cost.prices import Sizing
from bucketload.jobs.budgets import budget_for
from bucketload.jobs.forecasts.forecast import Forecast
from bucketload.table.pacing.capacity import Capacity, burst_bank, burst_seconds, on_demand_limit, partition_seconds


def provisioned(units):
    return {"ProvisionedThroughput": {"WriteCapacityUnits": units}}


def test_150_units_bank_45000_and_carry_200_for_900_seconds():
    assert (burst_bank(150), burst_seconds(150, 200), burst_seconds(150, 150)) == (45_000, 900, math.inf)


def test_a_peak_of_50000_allows_100000_and_then_200000():
    first = on_demand_limit(50_000, quota=10**6)
    assert (first, on_demand_limit(first, quota=10**6)) == (100_000, 200_000)


def test_an_on_demand_table_starts_at_4000_and_stops_at_its_maximum_or_the_quota():
    assert on_demand_limit() == on_demand_limit(1500) == 4000
    assert (on_demand_limit(30_000), on_demand_limit(warm=9000), on_demand_limit(warm=9000, maximum=500)) == (
        40_000,
        9000,
        500,
    )


def test_one_partition_takes_1000_a_second():
    assert partition_seconds(5000) == 5


def test_a_new_table_doubles_every_half_hour_up_to_the_quota():
    assert list(Capacity().ramp(148_000_000)) == [
        (1800, 4000),
        (1800, 8000),
        (1800, 16_000),
        (1800, 32_000),
        (1000, 40_000),
    ]


def test_half_of_a_table_never_makes_it_grow_and_neither_does_provisioning():
    assert list(Capacity().ramp(20_000_000, share=0.5)) == [(10_000, 2000)]
    assert list(Capacity.of(provisioned(100)).ramp(1_000_000)) == [(10_000, 100)]


@pytest.mark.parametrize(
    ("settings", "described", "units", "reason"),
    [
        ({}, {"OnDemandThroughput": {"MaxWriteRequestUnits": -1}}, 4000, "table capacity"),
        ({}, {"WarmThroughput": {"WriteUnitsPerSecond": 12_000}}, 12_000, "table capacity"),
        ({}, {"OnDemandThroughput": {"MaxWriteRequestUnits": 300}}, 300, "table capacity"),
        ({"write_limit": 100}, {}, 4000, "write_limit"),
        ({"table": "shop", "mode": "replace"}, {}, 2000, "table capacity"),
        ({"table": "shop", "mode": "replace"}, provisioned(200), 60, "table capacity"),
        ({"table": "shop", "mode": "replace", "write_share": 0.9}, provisioned(200), 180, "table capacity"),
    ],
)
def test_the_budget_is_all_of_the_stacks_own_table_and_a_share_of_another(settings, described, units, reason):
    budget = budget_for(Feed(prefix="", **settings), described)
    assert (budget.units, budget.reason) == (units, reason)


def test_a_write_that_reaches_a_small_index_weighs_more():
    described = provisioned(400) | {"GlobalSecondaryIndexes": [{"IndexName": "small", **provisioned(100)}]}
    budget = budget_for(Feed(prefix=""), described)
    assert (budget.cost(1, {}), budget.cost(1, {"small": 2}), budget.reason) == (1, 8, "capacity of index small")


@pytest.mark.parametrize(
    ("settings", "records", "in_flight"),
    [
        ({}, 10**6, 2),
        ({}, 10**8, 5),
        ({"key": "id"}, 10**6, 4),
        ({"key": "id", "write_limit": 100}, 10**6, 2),
        ({"key": ("a", "b")}, 10**6, 7),
        ({"handler": dict}, 10**6, 20),
        ({"handler": dict, "records_per_second": 50}, 10**6, 2),
        ({"handler": dict, "records_per_second": 50, "handler_seconds": 1}, 10**6, 8),
    ],
)
def test_the_chunks_in_flight_follow_the_budget_up_to_max_workers(settings, records, in_flight):
    feed = Feed(prefix="", **settings)
    assert Forecast(feed, budget_for(feed, {}), Sizing(max_workers=20), records, 1).in_flight == in_flight
