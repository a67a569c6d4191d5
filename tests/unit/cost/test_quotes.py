"""What a table's kind does to a load's price, and which loads are too slow to begin."""

import re

import pytest

from bucketload import Feed
from bucketload.cost.bill import Tariff
from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage
from bucketload.jobs.budgets import budget_for
from bucketload.jobs.forecasts.forecast import Forecast

MILLION = 1_000_000
IA = {"TableClass": "STANDARD_INFREQUENT_ACCESS"}
HOME = {"TableArn": "arn:aws:dynamodb:us-east-1:123456789012:table/shop"}


def provisioned(units):
    return {"ProvisionedThroughput": {"WriteCapacityUnits": units}}


def replicas(*regions):
    return HOME | {"Replicas": [{"RegionName": region} for region in regions]}


def quote(described, records=MILLION, **settings):
    feed = Feed(prefix="", key="id", table="shop", mode="replace", **settings)
    forecast = Forecast(feed, budget_for(feed, described), Sizing(), records, 1, records * 100, records // 10_000)
    return forecast.quote(Prices.load())


@pytest.mark.parametrize(
    ("described", "usd"),
    [
        ({}, 0.625),
        ({"TableClassSummary": IA}, 0.78),
        (replicas("eu-west-1", "us-west-2"), 3 * 0.625),
        (replicas("us-east-1", "eu-west-1", "us-west-2"), 3 * 0.625),
        (HOME | {"Replicas": [{"RegionName": "eu-west-1", "ReplicaTableClassSummary": IA}]}, 0.625 + 0.78),
        (provisioned(1000), 0.2579),
        (provisioned(1000) | {"TableClassSummary": IA} | replicas("eu-west-1"), 2 * 0.3214),
    ],
)
def test_a_million_writes_are_priced_by_class_mode_and_replicas_in_the_estimate_and_the_bill(described, usd):
    quoted = quote(described)
    assert quoted.estimate.usd_by_service["DynamoDB"] == pytest.approx(usd, abs=0.0001)
    assert quoted.tariff.bill(Usage(write_units=MILLION))["DynamoDB"] == pytest.approx(usd, abs=0.0001)


def test_the_guard_refuses_a_file_that_only_its_replicas_make_too_dear():
    assert quote({}, 20 * MILLION).refusal is None
    assert "Raise the parameter MaxCostPerFile" in quote(replicas("eu-west-1"), 20 * MILLION).refusal


def test_counted_budget_writes_take_the_place_of_the_assumed_share():
    tariff = Tariff.model_validate(dict.fromkeys(Tariff.model_fields, 0) | {"ledger_write": 1})
    bills = [
        tariff.bill(Usage(write_units=1000, budget_writes=writes), budget_counted=counted)["Ledger"]
        for writes, counted in ((0, False), (0, True), (90, True))
    ]
    assert bills == [2, 0, 90]


@pytest.mark.parametrize(
    ("described", "settings", "remedy"),
    [
        (provisioned(5), {}, "185 hours.* 30% of 5 write units.*its minimum. of the table to 39 or more"),
        (provisioned(5), {"write_limit": 10}, "of the table to 39 or more"),
        (
            provisioned(900) | {"GlobalSecondaryIndexes": [{"IndexName": "by-day", **provisioned(5)}]},
            {},
            "of the index by-day to 39 or more",
        ),
        ({"OnDemandThroughput": {"MaxWriteRequestUnits": 10}}, {}, "maximum write throughput of the table to 24"),
        ({}, {"handler": dict, "handler_seconds": 1, "threads": 1}, "MaxWorkers or the feed's threads"),
    ],
)
def test_a_load_of_over_a_day_is_refused_with_what_to_raise_and_how_to_accept_it(described, settings, remedy):
    refusal = quote(described, **settings).refusal or ""
    assert re.search(remedy, refusal)
    accepted = int(re.search(r"write_limit=(\d+)", refusal)[1])
    assert "hours" not in (quote(described, **settings | {"write_limit": accepted}).refusal or "")


def test_the_capacity_that_a_refusal_names_is_just_enough():
    assert (quote(provisioned(39)).refusal, "hours" in (quote(provisioned(38)).refusal or "")) == (None, True)


@pytest.mark.parametrize("settings", [{"write_limit": 10}, {"handler": dict, "records_per_second": 10}])
def test_a_feed_that_asks_to_be_slow_may_take_over_a_day(settings):
    quoted = quote({}, **settings)
    assert (quoted.estimate.seconds > 86_400, quoted.refusal) == (True, None)
