"""A large review regroups Evaluate's objects, so that its requests do not grow with the square of its size."""

import random

import pytest

from bucketload.jobs.forecasts import reviews
from bucketload.jobs.review import evaluate
from bucketload.review.regrouping import Regrouping
from bucketload.review.stored_changes import HEADER_BYTES, Grouped, offsets_in
from bucketload.table.items.keys import SLOTS
from tests.support.catalogue import Catalogue, as_file, changed, products
from tests.support.transitions import CountedExecution

pytestmark = pytest.mark.slow

ROWS = products(128)
NEXT_NIGHT = dict(list(changed(ROWS, ["p1"], name="new").items())[:-1])


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.forecasts.task_sizes.SHARD_KEYS", 16)
    monkeypatch.setattr("bucketload.cost.review_steps.FEWEST_TO_REGROUP", 8)
    monkeypatch.setattr("bucketload.jobs.review.regroup.OBJECT_BYTES", 8000)


def load(stack, rows, serve=None):
    stack.account.calls.clear()
    execution = CountedExecution(stack, stack.put("c/a.csv", as_file(rows)))
    return execution.run(serve), execution.transitions


def outcome(report):
    return report["status"], report["written"], report["unchanged"], report["deleted"]


def test_the_forecast_knows_the_size_of_a_regrouped_object():
    assert reviews.REGROUPED_BYTES == evaluate.OBJECT_BYTES


@pytest.mark.parametrize("slots", [[7], [0, SLOTS - 1], range(SLOTS)])
def test_regrouped_objects_are_small_and_have_every_line_in_its_slot_even_if_all_share_one(slots):
    def sections(objects):
        offsets = [(*offsets_in(one[:HEADER_BYTES]), len(one)) for one in objects]
        pairs = list(zip(objects, offsets, strict=True))
        return offsets, [b"".join(one[at[slot] : at[slot + 1]] for one, at in pairs) for slot in range(SLOTS + 1)]

    choice, sources = random.Random(1).choice, []
    for source in range(5):
        grouped = Grouped()
        grouped.add((choice(slots), b"%d-%d" % (source, line)) for line in range(source * 10))
        grouped.add_reject_ids([f"reject {source}"])
        sources.append(grouped.content())
    offsets, expected = sections(sources)
    regrouping, made = Regrouping(offsets), []
    for pieces in regrouping.cut(200):
        fetched = [one[start:end] for one, (start, end) in zip(sources, regrouping.ranges(pieces), strict=True)]
        made.append(regrouping.content(pieces, fetched))
    assert sections(made)[1] == expected
    assert max(map(len, made)) <= HEADER_BYTES + 200


def test_four_times_the_records_take_under_six_times_the_reads_from_s3(monkeypatch):
    def reads(records):
        stack = Catalogue(chunk_records=16)
        assert outcome(load(stack, products(records))[0]) == ("succeeded", records, 0, 0)
        return stack.account.calls["get_object"]

    monkeypatch.setattr("bucketload.jobs.review.regroup.OBJECT_BYTES", 16000)
    small, large = reads(256), reads(1024)
    assert large < 6 * small
    monkeypatch.setattr("bucketload.cost.review_steps.FEWEST_TO_REGROUP", 1000)
    assert reads(1024) > large + 200


@pytest.mark.parametrize("settings", [{}, {"snapshot": False, "review": True}])
def test_a_regrouped_night_finds_the_same_differences_and_reports_its_transitions(settings, monkeypatch):
    def night():
        stack, kinds = Catalogue(chunk_records=8, **settings), set()

        def serve(task):
            kinds.add(task.chunk.kind)
            stack.serve(task)

        load(stack, ROWS)
        report, transitions = load(stack, NEXT_NIGHT, serve)
        assert (report["transitions"], report["changes"]["changed"]) == (transitions, 1)
        return "regroup" in kinds, (outcome(report), report["changes"])

    has_regrouped, found = night()
    monkeypatch.setattr("bucketload.cost.review_steps.FEWEST_TO_REGROUP", 1000)
    assert has_regrouped
    assert night() == (False, found)


def test_the_sources_of_a_task_that_stopped_half_way_are_compared_as_they_are(monkeypatch):
    stack = Catalogue(chunk_records=8)
    load(stack, ROWS)
    stored = []

    def store_some(*arguments):
        stored.append(arguments)
        if len(stored) == 2:
            raise OSError("S3 is down")
        return evaluate.store_changes(*arguments)

    def serve_once(task):
        if task.chunk.kind != "regroup" or stored:
            stack.serve(task)
        else:
            with pytest.raises(OSError, match="S3 is down"):
                stack.invoke(task, 1)

    monkeypatch.setattr("bucketload.jobs.review.regroup.OBJECT_BYTES", 1000)
    monkeypatch.setattr("bucketload.jobs.review.regroup.store_changes", store_some)
    report, _ = load(stack, NEXT_NIGHT, serve_once)
    assert len(stored) > 2
    assert outcome(report) == ("succeeded", 1, 126, 1)
    assert report["superseded"] == 0
