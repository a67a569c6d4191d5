"""A folder's limits: the refusal beyond them, and the sizes that a small job's measurements come to at them."""

import json
import math
import tracemalloc

import pytest

from bucketload import Feed
from bucketload.cost.bill import FINISH_MB, PLANNER_MB
from bucketload.jobs.plan.folders.folder_packs import pack
from bucketload.jobs.plan.folders.folder_staging import USUAL_CHUNKS
from bucketload.ledger.tasks import TaskMessage
from bucketload.records.chunks import CHUNK_BYTES, CHUNK_RECORDS, MAX_CHUNKS, TIMES_LARGER, ChunkRef
from bucketload.records.folders.parts import MOST_BYTES, MOST_PARTS, MOST_RECORDS, MOST_REVIEWED_RECORDS, Part
from tests.support.folders import redshift, spark
from tests.support.gate import item_size
from tests.support.memory.stack import Execution, MemoryStack

pytestmark = pytest.mark.slow

PAYLOAD_BYTES, ITEM_BYTES, PARTITION_BYTES, MB = 256 << 10, 400 << 10, 10 * 1000**3, 1 << 20
LARGE_RECORDS, LARGE_BYTES = TIMES_LARGER * CHUNK_RECORDS, TIMES_LARGER * CHUNK_BYTES


def uploaded(objects, **settings):
    """The stack, the marker's event, and the keys that will be read from the inbox."""
    stack, read = MemoryStack(Feed(prefix="in/", folder=True, key="id", **settings)), []
    *_, marker = [stack.put(key, content) for key, content in objects.items()]

    def rule(operation, request, apply):
        if operation == "get_object" and request["Bucket"] == "inbox":
            read.append(request["Key"])
        return apply()

    stack.account.rule = rule
    return stack, marker, read


def test_one_part_too_many_is_refused_unread():
    stack, marker, read = uploaded(spark("in/day/", [1] * (MOST_PARTS + 1)))
    report = stack.run(marker)
    assert (report["status"], read) == ("refused", [])
    assert "more than 10,000 parts" in report["error"]


def test_one_byte_too_many_is_refused_unread():
    stack, marker, read = uploaded(spark("in/day/", [1] * 100))
    for number, ((version, _),) in enumerate(list(stack.account.s3.buckets["inbox"].values())[:100]):
        version["Size"] = MOST_BYTES // 100 + (number == 0)
    report = stack.run(marker)
    assert (report["status"], read) == ("refused", [])
    assert "500,000,000,001 bytes" in report["error"]


@pytest.mark.parametrize(("settings", "most"), [({}, MOST_RECORDS), ({"snapshot": True}, MOST_REVIEWED_RECORDS)])
def test_one_record_too_many_is_refused_from_the_manifest_alone(settings, most):
    objects = redshift("inbox", "in/day/", [1] * 10)
    manifest = json.loads(objects["in/day/manifest"])
    for number, entry in enumerate(manifest["entries"]):
        entry["meta"]["record_count"] = most // 10 + (number == 0)
    stack, marker, read = uploaded(objects | {"in/day/manifest": json.dumps(manifest)}, **settings)
    report = stack.run(marker)
    assert (report["status"], read) == ("refused", ["in/day/manifest"])
    assert f"{most + 1:,} records" in report["error"]


@pytest.mark.parametrize(
    ("limit", "words"),
    [("records.folders.listing.MOST_RECORDS", "6 records"), ("jobs.plan.folders.planning.MAX_CHUNKS", "chunks")],
)
def test_what_only_staging_tells_is_refused_before_any_write(monkeypatch, limit, words):
    monkeypatch.setattr(f"bucketload.{limit}", 5)
    stack, marker, _ = uploaded(spark("in/day/", [3, 3]), chunk_records=1)
    report = stack.run(marker)
    assert (report["status"], stack.items()) == ("refused", [])
    assert words in report["error"]


@pytest.mark.parametrize("parts", [50, 667, 1000, 2000, 2001, 7451, MOST_PARTS])
@pytest.mark.parametrize("size", [MOST_BYTES // 50, MOST_BYTES])
def test_even_parts_at_the_limits_fit_the_chunks(parts, size):
    packs = len(pack([Part(key="part", size=size // parts)] * parts, workers=6))
    in_a_pack, usual = math.ceil(parts / packs), USUAL_CHUNKS // packs
    usual_chunks = in_a_pack / parts * max(MOST_RECORDS / CHUNK_RECORDS, size / CHUNK_BYTES)
    assert packs * (usual + math.ceil((usual_chunks - usual) / TIMES_LARGER)) <= MAX_CHUNKS


def test_any_folder_of_200_million_records_and_250_gb_fits_the_chunks():
    """A chunk is one of the usual size, the last of its pack, full of records, or full of bytes."""
    assert USUAL_CHUNKS + MOST_PARTS + 200e6 / LARGE_RECORDS + 250e9 / LARGE_BYTES <= MAX_CHUNKS


def test_a_maps_results_and_its_largest_task_fit_a_payload():
    assert len(json.dumps(list(range(max(MOST_PARTS, MAX_CHUNKS))))) < PAYLOAD_BYTES
    chunk = ChunkRef(number=MAX_CHUNKS, pack=MOST_PARTS, first=MOST_RECORDS, size=LARGE_RECORDS)
    assert len(TaskMessage(job="j" * 64, run=1, chunk=chunk).model_dump_json()) < 1024


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(parts):
    """A job in which each part is a pack and a chunk."""
    stack, marker, _ = uploaded(spark("in/day/", [2] * parts))
    execution, payloads, peaks = Execution(stack, marker), [], []
    for _ in ("Plan", "Plan the folder"):
        peaks.append(peak_of(execution.advance))
        payloads.append(len(json.dumps(execution.data)))
        assert len(execution.tasks) == parts
        for task in execution.tasks:
            stack.serve(task)
    finish = peak_of(execution.advance)
    assert execution.report["written"] == 2 * parts
    items = stack.account.dynamodb.tables["ledger"].items.values()
    sizes = [item_size(item) for item in items if item["pk"]["S"] == execution.report["job"]]
    return {
        "payload": max(*payloads, len(json.dumps(execution.report))),
        "item": max(sizes),
        "partition": sum(sizes),
        "planner": max(peaks),
        "finish": finish,
    }


@pytest.fixture(scope="module")
def at_the_limits():
    """Each size, drawn as a straight line from two small jobs to the most chunks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", 1)
        _, few, more = measure(2), measure(20), measure(80)
    return {name: more[name] + max(more[name] - few[name], 0) / 60 * MAX_CHUNKS for name in few}


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("payload", PAYLOAD_BYTES),
        ("item", ITEM_BYTES),
        ("partition", PARTITION_BYTES),
        # Half is left for the interpreter. `status` adds up the same checkpoints as Finish.
        ("planner", PLANNER_MB * MB / 2),
        ("finish", FINISH_MB * MB / 2),
    ],
)
def test_what_grows_with_the_parts_is_within_its_limit(at_the_limits, name, most):
    assert 0 < at_the_limits[name] < most


def test_the_estimate_has_the_transitions_of_staging(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", 1)
    stack, marker, _ = uploaded(spark("in/day/", [2] * 5))
    report = stack.run(marker)
    job = stack.ledger.job(report["job"])
    assert job.estimate.usd_by_service["Step Functions"] == pytest.approx(report["transitions"] * job.tariff.transition)
