"""What a reviewed job is billed, and what it is estimated at."""

import json

import pytest

from bucketload import Feed
from bucketload.cost.prices import Prices, Sizing
from bucketload.jobs.budgets import budget_for, read_budget_for
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from bucketload.jobs.forecasts import reviews
from bucketload.jobs.forecasts.forecast import Forecast
from bucketload.jobs.forecasts.quotes import quote_file
from bucketload.jobs.review import compare
from tests.support.catalogue import Catalogue, Product, as_file, changed, products
from tests.support.memory.stack import MemoryStack
from tests.support.stacks import bucketload
from tests.support.transitions import CountedExecution

pytestmark = pytest.mark.slow

ROWS = products(200)
WRITE, READ = 0.625e-6, 0.125e-6


def counted(stack, event):
    stack.account.calls.clear()
    execution = CountedExecution(stack, event)
    return execution.run(), execution.transitions


def limited(usd, **settings):
    feed = Feed(prefix="c/", model=Product, key="id", snapshot=True, **settings)
    return MemoryStack(feed, sizing=Sizing(max_cost_per_file=usd))


@pytest.fixture
def prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "prices.toml").write_text


def estimate(*options):
    return bucketload("estimate", "--records", 1_000_000, "--record-bytes", 1000, *options)


def test_a_direct_load_has_seven_transitions_and_two_for_each_chunk():
    stack = Catalogue(snapshot=False, chunk_records=50)
    report, transitions = counted(stack, stack.put("c/a.csv", as_file(ROWS)))
    assert report["transitions"] == transitions == 7 + 2 * 4


@pytest.mark.parametrize("settings", [{}, {"snapshot": False, "review": True}])
def test_the_report_has_the_transitions_and_about_the_calls_to_s3_that_a_review_made(settings, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.forecasts.task_sizes.SHARD_KEYS", 30)
    stack = Catalogue(chunk_records=50, **settings)
    for rows in (ROWS, changed(ROWS, ["p1"], name="new"), changed(ROWS, ["p1"], name="new")):
        report, transitions = counted(stack, stack.put("c/a.csv", as_file(rows)))
        calls = stack.account.calls
        puts = calls["put_object"] + calls["list_objects_v2"] + calls["list_object_versions"]
        assert report["transitions"] == transitions
        assert report["usd_by_service"]["S3"] == pytest.approx(puts * 5e-6 + calls["get_object"] * 4e-7, rel=0.05)


def test_the_bill_and_the_last_estimate_have_the_reads_and_only_the_writes_that_were_needed():
    stack = Catalogue()
    stack.night(ROWS)
    report = stack.night(changed(ROWS, list(ROWS)[:8], name="new"))
    usd = 8 * WRITE + (8 + 192 / 2) * READ
    assert report["usd_by_service"]["DynamoDB"] == pytest.approx(usd)
    assert report["estimate"]["usd_by_service"]["DynamoDB"] == pytest.approx(usd)
    assert report["estimate"]["usd"] == pytest.approx(report["usd"], rel=0.05)


def test_an_approved_job_is_billed_for_both_of_its_comparisons():
    stack = Catalogue()
    stack.night(ROWS)
    held, first = counted(stack, stack.put("c/cut.csv", as_file(products(100))))
    approved, second = counted(stack, {"approve": held["job"]})
    assert (held["status"], held["transitions"], held["read_units"]) == ("held", first, 150)
    assert (approved["status"], approved["transitions"], approved["read_units"]) == ("succeeded", first + second, 300)


def test_a_file_whose_review_alone_is_too_dear_is_refused_before_any_task(prices):
    prices("dynamodb_million_reads = 10_000")
    stack = limited(1)
    report = stack.load("c/a.csv", as_file(ROWS))
    assert (report["status"], stack.invocations["all"]) == ("refused", 0)
    assert "MaxCostPerFile" in report["error"]


def test_a_snapshot_that_is_too_dear_to_write_whole_is_judged_by_its_differences(prices):
    stack = limited(1)
    stack.load("c/1.csv", as_file(ROWS))
    prices("dynamodb_million_writes = 8_000")
    assert stack.load("c/2.csv", as_file(changed(ROWS, ["p1"], name="new")))["written"] == 1
    report = stack.load("c/3.csv", as_file(products(400)))
    assert (report["status"], report["changes"]["added"], len(stack.items())) == ("refused", 200, 200)


def test_the_guard_stops_a_job_whose_reads_pass_the_limit(prices):
    stack = limited(1, handler=lambda row: [{"id": f"{row.id}-{n}"} for n in range(10)])
    prices("dynamodb_million_reads = 2_000")
    report = stack.load("c/a.csv", as_file(ROWS))
    assert (report["status"], stack.items()) == ("failed", [])
    assert "stopped after spending" in report["error"]


def test_reads_of_over_a_day_are_refused_and_a_provisioned_table_has_its_own_price():
    feed = Feed(prefix="", key="id", table="shop", mode="replace", snapshot=True)
    table = {"ProvisionedThroughput": {"WriteCapacityUnits": 1000, "ReadCapacityUnits": 5}}
    file = Forecast(
        feed, budget_for(feed, table), Sizing(), 1_000_000, 1, 10**8, 28, reads=read_budget_for(feed, table)
    )
    quote = quote_file(file, Prices.load(), 0)
    assert "Raise the table's read capacity" in quote.refusal
    assert quote.estimate.usd_by_service["DynamoDB"] == pytest.approx(500_000 / 0.7 / 3600 * 0.00013)


def test_estimate_takes_the_share_that_changes():
    found = json.loads(estimate("--changing", "2%", "--json").stdout)
    assert (found["write_units"], found["read_units"]) == (20_000, 20_000 + 10**9 // 8192)
    found = json.loads(estimate("--changing", "0.02", "--verify", "1%", "--json").stdout)
    assert (found["write_units"], found["read_units"]) == (20_000, 20_000 + 4900)


def test_without_that_share_estimate_says_that_it_shows_a_first_load():
    shown = estimate("--snapshot").stdout
    assert "first load" in shown
    assert "1,000,000 items" in shown


def test_a_share_without_its_per_cent_sign_is_not_guessed_at():
    done = estimate("--changing", "2")
    assert (done.returncode != 0, "0.02" in done.stderr) == (True, True)


def test_the_estimate_has_the_smallest_sample_of_compare():
    assert reviews.SMALLEST_SAMPLE == compare.SMALLEST_SAMPLE


def test_check_prices_a_snapshot_as_a_first_load_and_says_so(tmp_path):
    (tmp_path / "a.csv").write_text(as_file(ROWS))
    feed = Feed(prefix="c/", model=Product, key="id", snapshot=True)
    report = dry_run(tmp_path / "a.csv", "c/a.csv", feed, StackStandIn(), run_handler=False).report
    assert report.estimate.usd_by_service["DynamoDB"] == pytest.approx(200 * (WRITE + READ))
    assert any("first load" in note for note in report.notes)
