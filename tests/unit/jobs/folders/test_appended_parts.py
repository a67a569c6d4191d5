"""A folder that gets more parts, and its marker again: each part loads once, whatever becomes of the jobs."""

import random
from dataclasses import replace

import pytest

from bucketload import Feed
from bucketload.ledger.job import DAY, KEEP_DAYS
from tests.support.folders import numbered, redshift
from tests.support.memory.stack import Execution, MemoryStack, to_the_end

MONDAY, TUESDAY = "in/t/part-00000-f3c1.csv", "in/t/part-00000-2b9e.csv"
MARKER = "in/t/_SUCCESS"


@pytest.fixture(params=[250, 1], ids=["one pack", "a pack for each part"], autouse=True)
def parts_in_a_pack(request, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", request.param)


def stack_for(**settings):
    return MemoryStack(Feed(prefix="in/", folder=True, **settings), max_attempts=1)


def append(stack, night):
    """Writes one partition of ten rows and the marker, and returns the marker's event."""
    for half in (0, 1):
        first = 10 * night + 5 * half
        stack.put(f"in/t/dt={night}/part-0000{half}.csv", numbered(first, first + 5))
    return stack.put(MARKER, "")


def ids(stack):
    return sorted(int(item["id"]) for item in stack.items())


def failing_on(broken):
    def handler(record):
        if int(record["id"]) in broken:
            raise RuntimeError("not fixed yet")
        return record

    return handler


def forget_claims(stack):
    """Leaves the ledger as a release that kept no record of parts would have left it."""
    items = stack.account.dynamodb.tables["ledger"].items
    claims = [key for key, item in items.items() if item["pk"]["S"].startswith("parts")]
    assert claims
    for key in claims:
        del items[key]


@pytest.mark.parametrize("settings", [{}, {"key": "id"}, {"key": "id", "review": True}])
def test_each_night_loads_only_its_own_parts_and_only_those_count_towards_the_limit(monkeypatch, settings):
    monkeypatch.setattr("bucketload.records.folders.listing.MOST_PARTS", 2)
    stack = stack_for(**settings)
    assert [stack.run(append(stack, night))["read"] for night in range(3)] == [10, 10, 10]
    again = stack.load(MARKER, "")
    assert (again["status"], again["read"], ids(stack)) == ("succeeded", 0, list(range(30)))
    assert "6 parts" in " ".join(again["notes"])


def test_a_snapshot_takes_all_parts_each_time():
    stack = stack_for(key="id", snapshot=True)
    assert [stack.run(append(stack, night))["read"] for night in range(2)] == [10, 20]


def test_a_manifest_that_is_written_again_loads_nothing_but_a_new_unload_does():
    stack, objects = stack_for(), redshift("inbox", "in/", [2, 3])
    for _ in range(2):
        assert [stack.load(key, content) for key, content in objects.items()][-1]["read"] == 5
        assert stack.load("in/manifest", objects["in/manifest"])["read"] == 0


def test_what_was_loaded_or_not_is_known_after_the_jobs_have_expired():
    broken = set(range(10, 20))
    stack = stack_for(handler=failing_on(broken))
    assert [stack.run(append(stack, night))["status"] for night in range(2)] == ["succeeded", "failed"]
    broken.clear()
    stack.account.sleep((KEEP_DAYS + 1) * DAY)
    items = stack.account.dynamodb.tables["ledger"].items
    for key in [key for key, item in items.items() if "expires" in item]:
        del items[key]
    stack.run(append(stack, 2))
    assert ids(stack) == list(range(30))


def test_the_next_marker_takes_the_parts_of_a_job_that_wrote_nothing_and_its_retry_does_not():
    broken = set(range(10))
    stack = stack_for(handler=failing_on(broken))
    failed = stack.run(append(stack, 0))
    assert (failed["status"], ids(stack)) == ("failed", [])
    broken.clear()
    assert stack.run(append(stack, 1))["read"] == 20
    assert (stack.retry(failed)["read"], ids(stack)) == (0, list(range(20)))


def test_a_job_that_failed_halfway_keeps_its_parts_for_its_retry():
    broken = {7}
    stack = stack_for(handler=failing_on(broken))
    failed = stack.run(append(stack, 0))
    assert (failed["status"], failed["written"]) == ("failed", 9)
    broken.clear()
    later = stack.run(append(stack, 1))
    assert (later["read"], failed["job"] in " ".join(later["notes"])) == (10, True)
    assert (stack.retry(failed)["status"], ids(stack)) == ("succeeded", list(range(20)))


def test_a_damaged_part_refuses_each_marker_until_it_is_mended_and_nothing_is_lost():
    stack = stack_for()
    stack.put("in/t/dt=0/part-00009.csv", "other\nx\n")
    assert [stack.run(append(stack, night))["status"] for night in range(2)] == ["refused"] * 2
    stack.put("in/t/dt=0/part-00009.csv", "")
    assert (stack.load(MARKER, "")["read"], ids(stack)) == (20, list(range(20)))


@pytest.mark.parametrize("ending", ["undone", "cancelled"])
def test_parts_that_somebody_has_taken_back_load_only_when_they_are_uploaded_again(ending):
    stack = stack_for()
    execution = Execution(stack, append(stack, 0))
    if ending == "cancelled":
        execution.advance()
        execution.tasks.clear()
        execution.stop()
    first = to_the_end(execution)
    if ending == "undone":
        stack.undo(first)
    stack.run(append(stack, 1))
    assert ids(stack) == list(range(10, 20))
    alone = stack.load(MARKER, "")
    assert (alone["status"], first["job"] in alone["error"]) == ("refused", True)
    stack.run(append(stack, 0))
    assert ids(stack) == list(range(20))


def test_a_held_job_keeps_its_parts_until_it_is_approved():
    stack = stack_for(key="id", review=True)
    stack.put("in/t/a.csv", numbered(100, 200))
    stack.load(MARKER, "")
    stack.put("in/t/b.csv", "id,name\n" + "".join(f"{n},\n" for n in range(100, 200)))
    held = stack.load(MARKER, "")
    assert held["status"] == "held"
    stack.put("in/t/c.csv", numbered(0, 10))
    assert (stack.load(MARKER, "")["read"], stack.fields()["100"]["name"]) == (10, "name 100")
    assert stack.approve(held)["written"] == 100


def test_a_preview_takes_no_part_away_from_the_load():
    stack = stack_for(key="id")
    stack.put(f"previews/{MONDAY}", numbered(0, 3), "work")
    assert stack.preview(MARKER, "")["read"] == 3
    stack.put(MONDAY, numbered(0, 3))
    assert stack.load(MARKER, "")["written"] == 3


@pytest.mark.parametrize("claims_before", [0, 1])
def test_two_markers_that_are_planned_at_once_share_the_parts(claims_before):
    stack, claims, reports = stack_for(), [], []
    first, second = append(stack, 0), append(stack, 1)

    def rule(operation, request, apply):
        if operation == "put_item" and request["Item"]["pk"]["S"].startswith("parts#"):
            claims.append(request)
            if len(claims) == claims_before + 1:
                reports.append(stack.run(second))
        return apply()

    stack.account.rule = rule
    reports.append(stack.run(first))
    assert ([report["read"] for report in reports], ids(stack)) == (
        [20 - 5 * claims_before, 5 * claims_before],
        list(range(20)),
    )


def test_a_part_that_is_copied_again_is_the_same_part_and_one_with_other_rows_is_new():
    stack = stack_for()
    stack.run(append(stack, 0))
    assert stack.run(append(stack, 0))["read"] == 0
    stack.put("in/t/dt=0/part-00000.csv", numbered(10, 12))
    assert (stack.load(MARKER, "")["read"], ids(stack)) == (2, list(range(12)))


def test_parts_that_an_earlier_release_has_loaded_do_not_load_again():
    stack = stack_for()
    stack.run(append(stack, 0))
    forget_claims(stack)
    stack.run(append(stack, 1))
    stack.account.sleep((KEEP_DAYS + 1) * DAY)
    stack.run(append(stack, 2))
    assert ids(stack) == list(range(30))


@pytest.mark.parametrize("settings", [{}, {"snapshot": True}])
@pytest.mark.parametrize("marker_between", ["loaded", "lost", None])
def test_the_row_of_the_later_write_wins_whatever_the_names(settings, marker_between):
    stack = stack_for(key="id", **settings)
    stack.put(MONDAY, numbered(2, 40) + "1,monday\n")
    if marker_between:
        (stack.load if marker_between == "loaded" else stack.put)(MARKER, "")
    stack.put(TUESDAY, "id,name\n1,tuesday\n")
    stack.load(MARKER, "")
    assert stack.fields()["1"]["name"] == "tuesday"


def test_a_marker_divides_the_writes_of_parts_whose_names_do_not():
    stack = stack_for(key="id")
    for key, content in [("in/t/b.csv", "id,name\n1,old\n"), (MARKER, ""), ("in/t/a.csv", "id,name\n1,new\n")]:
        stack.put(key, content)
    assert (stack.load(MARKER, "")["read"], stack.fields()["1"]["name"]) == (2, "new")


def test_an_old_part_that_loads_late_does_not_beat_a_newer_one():
    broken = {1}
    stack = stack_for(key="id", handler=failing_on(broken))
    stack.put(MONDAY, "id,name\n1,monday\n")
    monday = Execution(stack, stack.put(MARKER, ""))
    monday.advance()
    broken.clear()
    stack.put(TUESDAY, "id,name\n1,tuesday\n")
    assert stack.load(MARKER, "")["read"] == 1
    broken.add(1)
    assert to_the_end(monday)["status"] == "failed"
    broken.clear()
    assert (stack.load(MARKER, "")["read"], stack.fields()["1"]["name"]) == (2, "tuesday")


def test_a_part_that_follows_its_marker_by_a_moment_is_not_missed_in_silence():
    stack = stack_for()
    marker, pauses = append(stack, 0), []

    def sleep(seconds):
        if not pauses:
            stack.put(TUESDAY, numbered(10, 12))
        pauses.append(seconds)
        stack.account.sleep(seconds)

    stack._services = replace(stack._services, sleep=sleep)
    assert f"{TUESDAY} was written after" in stack.run(marker)["error"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_after_any_faults_cancels_and_retries_each_row_is_there_once(seed):
    chance, broken, running, jobs = random.Random(seed), set(), [], []
    stack = stack_for(handler=failing_on(broken))
    for night in range(6):
        running.append(Execution(stack, append(stack, night)))
        broken.update(chance.choice([(), [10 * night + 3], range(10 * night + 10)]))
        chance.shuffle(running)
        for _ in range(chance.randrange(len(running) + 1)):
            execution = running.pop()
            if execution.advance() and chance.random() < 0.3:
                execution.tasks.clear()
                execution.stop()
            jobs.append(to_the_end(execution))
        if chance.random() < 0.5:
            broken.clear()
        if jobs and chance.random() < 0.5:
            stack.retry(chance.choice(jobs))
        assert len(set(ids(stack))) == len(ids(stack))
    broken.clear()
    for report in [*jobs, *map(to_the_end, running)]:
        stack.retry(report)
    assert ids(stack) == list(range(60))


def test_parts_that_were_loaded_as_files_do_not_load_again_once_the_feed_loads_folders():
    broken = set(range(10, 15))
    stack = MemoryStack(Feed(prefix="in/", handler=failing_on(broken)), max_attempts=1)
    stack.load("in/t/dt=0/part-00000.csv", numbered(0, 10))
    assert stack.load("in/t/dt=0/part-00001.csv", numbered(10, 15))["status"] == "failed"
    stack.put("in/t/dt=0/part-00002.csv", numbered(15, 20))
    broken.clear()
    stack.feeds = [replace(stack.feeds[0], folder=True)]
    assert (stack.run(append(stack, 2))["read"], ids(stack)) == (20, list(range(30)))


def test_an_old_part_that_loads_late_does_not_beat_a_newer_one_whose_job_stopped_halfway():
    broken = {1}
    stack = stack_for(key="id", handler=failing_on(broken))
    stack.put(MONDAY, "id,name\n1,monday\n")
    monday = Execution(stack, stack.put(MARKER, ""))
    monday.advance()
    stack.put(TUESDAY, "id,name\n2,tuesday\n1,tuesday\n")
    tuesday = stack.load(MARKER, "")
    assert (to_the_end(monday)["written"], tuesday["status"], tuesday["written"]) == (0, "failed", 1)
    broken.clear()
    stack.load(MARKER, "")
    assert (stack.retry(tuesday)["status"], stack.fields()["1"]["name"]) == ("succeeded", "tuesday")
