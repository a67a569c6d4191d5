import json
import random

import pytest

from bucketload import Feed
from bucketload.cost.bill import FINISH_MB, PLANNER_MB
from bucketload.cost.prices import Sizing
from bucketload.ledger.job import Job, Upload
from bucketload.reading import Layout
from bucketload.records.chunks import cut
from bucketload.records.sampling import MOST_ROWS, Sample
from tests.support.stacks import bucketload
from tests.support.template import PARAMETERS, RESOURCES

pytestmark = pytest.mark.slow


def estimate(records, record_bytes, *options, **more):
    done = bucketload("estimate", "--records", records, "--record-bytes", record_bytes, "--json", *options, **more)
    return json.loads(done.stdout)


def test_a_million_small_records_cost_little_more_than_their_writes():
    found = estimate(1_000_000, 1024)
    assert found["usd_by_service"]["DynamoDB"] == 0.625 < found["usd"] < 0.625 * 1.05
    assert found["usd"] < found["usd_with_polling"] < found["usd_with_a_task_per_record"]
    assert (found["ramp"], found["transitions"] <= 500) == ([{"seconds": 250, "rate": 4000}], True)
    assert estimate(1_000_000, 1025)["write_units"] == 2_000_000
    assert estimate(1_000_000, 2048, "--uneven")["write_units"] == 2_500_000


def test_a_provisioned_table_is_used_above_the_usual_target_and_its_burst_is_only_told():
    found = estimate(10_000, 100, "--provisioned", 1000)
    assert (found["ramp"], found["burst_seconds"]) == ([{"seconds": 33.3, "rate": 300}], 100)
    assert found["usd_by_service"]["DynamoDB"] == pytest.approx(10_000 / 0.7 / 3600 * 0.00065, abs=1e-8)


def test_the_chart_has_a_bar_for_each_step_of_the_ramp():
    shown = bucketload("estimate", "--records", 100_000_000, "--record-bytes", 100).stdout
    assert [line.count("█") for line in shown.splitlines() if "█" in line] == [5, 10, 20, 40]


def test_prices_beside_the_feeds_file_are_used_and_a_mistake_in_them_is_named(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/feeds.py").write_text("FEEDS = []")
    (tmp_path / "src/prices.toml").write_text("as_of = 2027-02-01\ndynamodb_million_writes = 1.25\n")
    found = estimate(1_000_000, 100, cwd=tmp_path)
    assert (found["usd_by_service"]["DynamoDB"], found["prices_as_of"]) == (1.25, "2027-02-01")
    (tmp_path / "src/prices.toml").write_text("dynamo_writes = 1\n")
    done = bucketload("estimate", "--records", 1, "--record-bytes", 1, cwd=tmp_path)
    assert (done.returncode, "prices.toml: dynamo_writes" in done.stderr) == (1, True)


def test_the_sample_is_not_fooled_by_a_file_whose_large_rows_come_last():
    chance, sample = random.Random(1), Sample()
    sizes = [100] * (5 * MOST_ROWS) + [chance.choice([100, 3500]) for _ in range(5 * MOST_ROWS)]
    for chunk, lines in cut(((2, ["x" * size]) for size in sizes), 1000):
        sample.offer(lines, chunk.size)
    job = Job(
        id="job", upload=Upload(bucket="", key="", version="", etag="", size=0, second=0), execution="", started=0
    )
    weight = sample.weigh(job.destination, Feed(prefix=""), Layout("csv", ("text",)))
    assert (
        weight.own
        == weight.billed
        == pytest.approx(sum(1 if size == 100 else 4 for size in sizes) / len(sizes), rel=0.05)
    )


def test_the_estimate_assumes_what_the_template_deploys():
    defaults = Sizing().model_dump(by_alias=True)
    assert defaults == {name: PARAMETERS[name]["Default"] for name in defaults}
    sizes = [RESOURCES[f"{name}Function"]["Properties"]["MemorySize"] for name in ("Plan", "Finish")]
    assert sizes == [PLANNER_MB, FINISH_MB]
