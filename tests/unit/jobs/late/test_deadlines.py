from datetime import datetime

import pytest

from bucketload import Feed
from bucketload.client.feeds import feed_statuses
from bucketload.feeds import FeedError
from tests.support.catalogue import Catalogue, changed, products
from tests.support.late_check import sent_by_check
from tests.support.memory.stack import MemoryStack

FILE = b"id,n\na,1\nb,2\n"


def go_to(stack, utc):
    stack.account.time = datetime.fromisoformat(f"{utc}Z").timestamp()


def check(stack, utc=None):
    """The subjects of the messages that one check sends."""
    if utc:
        go_to(stack, utc)
    return [message["Subject"] for message in sent_by_check(stack)]


def watched(expected="0 6 * * *", since="2027-03-01T00:00", **settings):
    stack = MemoryStack(Feed(prefix="p/", key="id", expected=expected, timezone="Europe/Berlin", **settings))
    assert check(stack, since) == []
    return stack


def test_a_missed_deadline_alarms_once_and_the_next_load_clears_it():
    stack = watched()
    assert check(stack, "2027-03-01T05:01") == [], "the first deadline after a deploy is waived"
    assert check(stack, "2027-03-02T05:01") == ["bucketload late: p/"]
    assert check(stack, "2027-03-03T05:01") == []
    assert [status.late for status in feed_statuses(stack.ledger)] == [True]
    job = stack.load("p/a.csv", FILE)["job"]
    assert [(status.late, status.last_job) for status in feed_statuses(stack.ledger)] == [(False, job)]
    assert (check(stack), check(stack)) == (["bucketload cleared: p/"], [])


@pytest.mark.parametrize(
    ("expected", "loaded", "due"),
    [
        ("0 6 * * *", "2027-03-27T04:00", "2027-03-28T04:00"),
        ("0 6 * * *", "2027-10-30T03:00", "2027-10-31T05:00"),
        ("30 2 * * *", "2027-03-27T01:00", "2027-03-28T01:00"),
        ("30 2 * * *", "2027-10-31T00:00", "2027-11-01T01:30"),
        ("0 6 * * MON-FRI", "2027-03-05T04:00", "2027-03-08T05:00"),
    ],
    ids=["spring", "autumn", "skipped hour", "repeated hour", "weekend"],
)
def test_deadlines_follow_the_local_clock_and_calendar(expected, loaded, due):
    stack = watched(expected)
    go_to(stack, loaded)
    stack.load("p/a.csv", FILE)
    assert check(stack, due) == []
    assert check(stack, f"{due}:01") == ["bucketload late: p/"]


def load_at(stack, *times):
    for utc in times:
        go_to(stack, utc)
        assert stack.load("p/a.csv", FILE)["written"] == 2


@pytest.mark.parametrize(
    ("loads", "due"),
    [
        (["02T06:00"], "03T05:00"),
        (["02T05:01"], "03T05:00"),
        (["02T06:00", "02T07:00"], "03T05:00"),
        (["02T06:00", "03T06:00", "04T06:00"], "05T05:00"),
        (["02T17:01"], "04T05:00"),
        (["02T06:00", "03T04:00"], "04T05:00"),
        (["02T04:00", "02T06:00"], "04T05:00"),
        (["01T06:00", "02T06:00", "03T06:00"], "05T05:00"),
        (["02T04:00", "04T06:00"], "05T05:00"),
    ],
    ids=[
        "an hour late",
        "too briefly late for a check to see",
        "late and sent again",
        "late every day",
        "in the second half",
        "late and then on time",
        "on time and then early",
        "early every day",
        "late after a day without a file",
    ],
)
def test_a_load_soon_after_a_missed_deadline_counts_for_that_deadline_only(loads, due):
    stack = watched()
    load_at(stack, *(f"2027-03-{time}" for time in loads))
    assert check(stack, f"2027-03-{due}") == []
    assert check(stack, f"2027-03-{due}:01") == ["bucketload late: p/"]
    assert [status.late for status in feed_statuses(stack.ledger)] == [True]


@pytest.mark.parametrize(
    ("loaded", "due"), [("2027-03-28T01:30", "2027-03-29T00:30"), ("2027-10-31T01:45", "2027-11-01T01:30")]
)
def test_a_late_load_counts_for_a_deadline_in_the_skipped_or_the_repeated_hour(loaded, due):
    stack = watched("30 2 * * *")
    load_at(stack, loaded)
    assert (check(stack, due), check(stack, f"{due}:01")) == ([], ["bucketload late: p/"])


def test_a_refused_file_a_preview_an_amendment_and_a_superseded_file_leave_a_feed_late():
    stack = watched()
    old = stack.put("p/old.csv", FILE)
    first = stack.load("p/a.csv", FILE + b",333\n")
    assert check(stack, "2027-03-02T05:01") == ["bucketload late: p/"]
    assert stack.load("p/b.csv", b"other\n1\n")["status"] == "refused"
    assert stack.preview("p/c.csv", FILE)["status"] == "succeeded"
    fixed = stack.exported(first).replace('"","333"', '"c","333"')
    assert stack.amend(first, fixed.encode())["written"] == 1
    assert stack.run(old)["superseded"] == 2
    assert check(stack) == []
    assert [(status.late, status.last_job) for status in feed_statuses(stack.ledger)] == [(True, first["job"])]


def test_a_held_file_counts_once_it_is_approved_and_no_longer_once_it_is_undone():
    stack, rows = Catalogue(expected="0 6 * * *"), products(100)
    check(stack, "2027-03-01T00:00")
    good = stack.night(rows)
    go_to(stack, "2027-03-09T07:00")
    held = stack.night(changed(rows, list(rows), price=lambda old: old * 100))
    (late,) = check(stack)
    assert [status.held for status in feed_statuses(stack.ledger)] == [(held["job"],)]
    stack.approve(held)
    assert check(stack) == [late.replace("late:", "cleared:")]
    stack.undo(held)
    assert check(stack) == [late]
    assert [(status.last_job, status.held) for status in feed_statuses(stack.ledger)] == [(good["job"], ())]


def test_without_deadlines_a_check_makes_one_read():
    stack = MemoryStack(Feed(prefix="a/"), Feed(prefix="b/"))
    check(stack)
    stack.account.calls.clear()
    check(stack)
    assert stack.account.calls == {"get_item": 1}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"expected": "06:00"}, "five cron fields"),
        ({"expected": "0 6 * * ? *"}, "five cron fields"),
        ({"expected": "0 25 * * *"}, "bad hour"),
        ({"expected": "0 6 30 2 *"}, "bad day-of-month"),
        ({"expected": "0 6 * * *", "timezone": "Berlin"}, "unknown timezone"),
        ({"timezone": "Europe/Berlin"}, "Give expected too"),
    ],
)
def test_a_wrong_schedule_is_named_when_the_feed_is_made(settings, words):
    with pytest.raises(FeedError, match=words):
        Feed(prefix="p/", **settings)
