from itertools import permutations
from types import SimpleNamespace

import pytest

from bucketload import Feed
from bucketload.jobs.late.step import check_deadlines
from bucketload.ledger.folders.waiting_parts import waiting_folders
from tests.support.folders import dynamodb_export, redshift
from tests.support.memory.stack import MemoryStack

PART = "id\n1\n"


@pytest.fixture
def stack():
    return MemoryStack(Feed(prefix="in/", folder=True, key="id"))


def check(stack, hours):
    """The messages of a check that many hours on."""
    stack.account.time += hours * 3600
    sent, reports = [], stack.account.sns
    stack.account.sns = SimpleNamespace(publish=lambda **message: sent.append(message["Message"]))
    check_deadlines(stack.services, "alarms", "shop")
    stack.account.sns = reports
    return sent


def test_parts_without_a_marker_are_told_of_once_six_hours_after_the_newest(stack):
    old = stack.put("in/a/1.csv", PART)
    stack.account.time += 5 * 3600
    stack.load("in/a/2.csv", PART)
    stack.load("in/b/1.csv", PART)
    stack.run(old)
    assert check(stack, 5.9) == []
    (message,) = check(stack, 0.2)
    assert "'in/a/'\n'in/b/'" in message
    stack.run(old)
    assert check(stack, 7) == []


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_marker_covers_its_partitions_in_any_order_of_events(stack, order):
    events = [stack.put(f"in/a/{name}", PART) for name in ("dt=1/1.csv", "dt=2/1.csv", "_SUCCESS")]
    for number in order:
        stack.run(events[number])
    assert len(waiting_folders(stack.ledger.table)) == 2
    assert (check(stack, 7), waiting_folders(stack.ledger.table)) == ([], [])


@pytest.mark.parametrize("objects", [redshift("inbox", "in/a/v_", [1, 2]), dynamodb_export("in/", [1, 2])])
def test_a_manifest_covers_its_parts(stack, objects):
    for key, content in objects.items():
        stack.load(key, content)
    assert waiting_folders(stack.ledger.table)
    assert check(stack, 7) == []


def test_a_marker_covers_neither_a_later_part_nor_another_folder(stack):
    for key in ("in/ab/1.csv", "in/a/1.csv", "in/a/_SUCCESS"):
        stack.load(key, PART)
    stack.account.time += 60
    stack.load("in/a/2.csv", PART)
    (message,) = check(stack, 7)
    assert "'in/a/'\n'in/ab/'" in message


def test_leftovers_are_no_parts(stack):
    for key in ("in/a/_temporary/0/1.csv", "in/a/.1.csv.crc", "in/a/"):
        stack.load(key, PART)
    assert check(stack, 7) == []
