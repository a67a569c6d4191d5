"""Rates are by the stack's simulated clock."""

import itertools

import pytest

from bucketload import Feed, Review
from bucketload.jobs.review import read_rounds
from bucketload.table.items.attributes import MAX_ITEM_BYTES
from bucketload.table.items.keys import texts_of
from bucketload.table.requests import reader
from tests.support.catalogue import Catalogue, Product, as_file, changed, products
from tests.support.memory.dynamodb import client_error

pytestmark = pytest.mark.slow

# 100 read units, and just under DynamoDB's limit.
BIG = {"S": "x" * 407_000}


class Shop(Catalogue):
    """`reads` has the moment and the units of each read of a provisioned table."""

    def __init__(self, *others, **settings):
        super().__init__(*others, **{"mode": "replace"} | settings)
        self.reads = []

    def provision(self, read_units):
        units = {"ReadCapacityUnits": read_units, "WriteCapacityUnits": 10_000}
        self.account.dynamodb.tables[self.table].description["ProvisionedThroughput"] = units
        self.reads.clear()
        self.invocations.clear()

    def count(self, operation, request, apply):
        reply = super().count(operation, request, apply)
        if operation == "batch_get_item":
            self.reads.append((self.account.now(), reply["ConsumedCapacity"][0]["CapacityUnits"]))
        return reply

    def most_in(self, seconds):
        return max(sum(units for at, units in self.reads if 0 <= at - start < seconds) for start, _ in self.reads)

    def mean_rate(self):
        """The last read's units are left out, since the time for them follows it."""
        reads = sorted(self.reads)
        return sum(units for _, units in reads[:-1]) / (reads[-1][0] - reads[0][0])

    def load_at_once(self, files):
        """One job after the other, but each from the same moment, so that only the ledger can keep them apart."""
        events = [self.put(key, as_file(rows)) for key, rows in files.items()]
        start, reports = self.account.now(), []
        for event in events:
            self.account.time = start
            reports.append(self.run(event))
        return reports

    @property
    def failed_attempts(self):
        return set(self.invocations) - {"all", "Continue"}


def other_feed(**settings):
    return Feed(**{"prefix": "d/", "model": Product, "snapshot": True, "table": "shop", "mode": "replace"} | settings)


def test_a_comparison_uses_its_share_of_the_read_capacity_and_no_more():
    shop, rows = Shop(), products(1000)
    shop.night(rows)
    shop.provision(40)
    report = shop.night(rows)
    assert (shop.requests["read"], report["limited_by"]) == (1000, "read capacity")
    assert shop.most_in(5) <= 1.1 * 5 * 20
    assert shop.mean_rate() >= 0.9 * 20


def test_jobs_of_two_feeds_on_one_table_share_its_read_budget():
    shop, first, second = Shop(other_feed()), products(400), products(800, 400)
    shop.provision(40)
    shop.load_at_once({"c/1.csv": first, "d/1.csv": second})
    assert (shop.requests["consistent"], shop.stored()) == (800, first | second)
    assert shop.most_in(5) <= 1.1 * 5 * 20


def test_a_table_of_five_read_units_is_compared_without_a_failed_attempt():
    shop = Shop()
    shop.timeout = 40
    shop.provision(5)
    shop.night(products(300))
    assert shop.invocations["Continue"] >= 3
    assert (shop.stored(), shop.failed_attempts) == (products(300), set())
    assert shop.mean_rate() <= 1.05 * 2.5


@pytest.mark.parametrize(("read_units", "count"), [(5, 12), (2000, 60)])
def test_big_items_overshoot_the_budget_by_no_more_than_a_few_of_them(read_units, count):
    shop, rows = Shop(mode="merge"), products(count)
    for key in rows:
        shop.edit(key, picture=BIG)
    shop.provision(read_units)
    shop.timeout = 100
    shop.night(rows)
    assert ({item["name"] for item in shop.stored().values()}, shop.failed_attempts) == (
        {row["name"] for row in rows.values()},
        set(),
    )
    assert sum(units for _, units in shop.reads) >= 100 * count
    assert shop.most_in(1) <= 1.3 * read_units / 2 + 200


def test_big_items_that_differ_are_put_right_where_an_invocation_has_time_to_read_only_one():
    shop = Shop()
    shop.night(products(4))
    for key in products(4):
        shop.edit(key, name=BIG)
    shop.provision(5)
    shop.timeout = 15
    report = shop.night(products(4))
    assert (report["status"], shop.stored(), shop.failed_attempts) == ("succeeded", products(4), set())


@pytest.mark.parametrize("verified", [False, True])
def test_a_sudden_run_of_big_items_is_not_read_all_at_once(monkeypatch, verified):
    """The limit is scaled down to ten big items. One request is under way at a time."""
    monkeypatch.setattr(read_rounds, "MOST_READ_BYTES", 10 * MAX_ITEM_BYTES)
    monkeypatch.setattr(reader._BatchGet, "threads", 1)
    shop, rows, rounds, read = Shop(mode="merge", review=Review(max_changed=1)), products(420), [], reader.Reader.read
    if verified:
        shop.night(rows)
    small = []

    def grow_after_the_first_rounds(self, keys, *args, **options):
        if len(small) < 111:
            small.extend(keys)
        for key in set(keys) - set(small):
            shop.edit(texts_of(key)[0], name=BIG)
        found = read(self, keys, *args, **options)
        rounds.append((len(keys), found.units / (1 if options["consistent"] else 0.5) // 100))
        return found

    monkeypatch.setattr(reader.Reader, "read", grow_after_the_first_rounds)
    report = shop.night(rows)
    # One reply of 100 is dropped unparsed, and then the reading stops with the item that passes the limit.
    assert max(rounds) == (309, 100 + 11)
    assert sorted(big for _, big in rounds)[-2] == 5
    assert (report["written"], shop.failed_attempts) == (309 if verified else 420, set())
    assert {item["name"] for item in shop.stored().values()} == {row["name"] for row in rows.values()}


def test_what_a_jobs_last_read_cost_beyond_its_turn_holds_up_the_next_job():
    shop = Shop(other_feed(mode="merge"), mode="merge")
    shop.edit("p0", picture=BIG)
    shop.provision(5)
    shop.load_at_once({"c/1.csv": products(1), "d/1.csv": products(2, 1)})
    (big_at, units), (next_at, _) = shop.reads
    assert (units, next_at - big_at) == (100, pytest.approx(100 / 2.5, abs=1))


@pytest.mark.parametrize(
    ("reason", "braked"),
    [(None, True), ("TableReadProvisionedThroughputExceeded", True), ("TableReadKeyRangeThroughputExceeded", False)],
)
def test_throttled_reads_lose_nothing_and_only_a_hot_partition_leaves_the_pace_alone(reason, braked):
    """Without a reason, half of a request's keys come back unprocessed."""
    shop, rows = Shop(), products(600)
    shop.night(rows)
    shop.provision(200)
    rows = changed(rows, list(products(30)), name="new")
    for key in list(rows)[100::50]:
        shop.edit(key)
    calls, refused = itertools.count(), []

    def throttle(operation, request, apply):
        if operation != "batch_get_item" or next(calls) % 10 != 5:
            return shop.count(operation, request, apply)
        wanted = request["RequestItems"]["shop"]
        served, left = wanted["Keys"][1::2], wanted["Keys"][::2]
        refused.extend(wanted["Keys"] if reason else left)
        if reason:
            raise client_error("ThrottlingException", operation, throttlingReasons=[{"reason": reason}])
        part = request | {"RequestItems": {"shop": wanted | {"Keys": served}}}
        return shop.count(operation, part, lambda: apply(part)) | {"UnprocessedKeys": {"shop": {"Keys": left}}}

    shop.account.rule = throttle
    report = shop.night(rows)
    assert (shop.stored(), shop.writes, shop.failed_attempts) == (rows, 40, set())
    assert report["throttles"] == len(refused) > 0
    assert ("factor" in shop.ledger.table.get("budget#reads#shop", "timeline")) == braked
    assert "factor" not in shop.ledger.table.get("budget#table#shop", "timeline")


def test_a_throttled_scan_for_a_feeds_earlier_items_is_tried_again_without_a_failed_attempt():
    stack = Catalogue()
    snapshot, stack.feeds = stack.feeds, [Feed(prefix="c/", model=Product, key="id")]
    stack.night(products(50))
    stack.feeds, scans = snapshot, itertools.count()

    def throttle(operation, request, apply):
        if operation == "scan" and next(scans) < 5:
            raise client_error("ProvisionedThroughputExceededException", operation)
        return apply()

    stack.account.rule = throttle
    stack.night(products(48))
    assert (stack.stored(), next(scans), set(stack.invocations)) == (products(48), 6, {"all"})
