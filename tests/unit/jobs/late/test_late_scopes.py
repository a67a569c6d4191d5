from collections import Counter
from datetime import datetime

import pytest

from bucketload import Feed
from bucketload.client.feeds import feed_status, feed_statuses, scope_page
from bucketload.jobs.late import step
from bucketload.ledger.scopes import known_scopes
from bucketload.ledger.scopes.deadlines import end_deadlines
from bucketload.ledger.scopes.scope import Scope
from bucketload.table.items.attributes import encode_fields
from tests.support.late_check import sent_by_check
from tests.support.partners import PREFIX, Marketplace, Offer

DAILY = "0 6 * * *"
SNS_BYTES, ITEM_BYTES = 256 * 1024, 400 * 1024


def go_to(stack, utc):
    stack.account.time = datetime.fromisoformat(f"2027-03-{utc}Z").timestamp()


def messages(stack, utc=None):
    if utc:
        go_to(stack, utc)
    sent = sent_by_check(stack)
    return [(message["MessageAttributes"]["status"]["StringValue"], message["Message"]) for message in sent]


def check(stack, utc=None):
    """The status of each message that one check sends, with the names in it."""
    sent = messages(stack, utc)
    return [(status, [line[1:-1] for line in text.split("\n") if line[:1] == "'"]) for status, text in sent]


def market(*suppliers, **settings):
    """Suppliers who have loaded on the 1st of March, and whose first deadline is on the 2nd at 06:00."""
    stack = Marketplace(**{"expected": DAILY, "snapshot": True} | settings)
    assert check(stack, "01T00:00") == []
    for supplier in suppliers:
        assert stack.send(supplier, {"a": 1})["status"] == "succeeded"
    return stack


def test_one_message_names_the_late_scopes_and_one_those_that_are_no_longer_late():
    stack = market("acme", "no#1", "zeta")
    go_to(stack, "02T05:00")
    stack.send("zeta", {"a": 1})
    assert stack.send("never", "other\n1\n")["status"] == "refused"
    assert check(stack, "02T06:01") == [("late", ["acme", "no#1"])]
    assert check(stack) == []
    loads = [stack.send(supplier, {"a": 1, "b": 2}, approve=True) for supplier in ("acme", "no#1")]
    assert (check(stack), check(stack)) == ([("cleared", ["acme", "no#1"])], [])
    stack.undo(loads[0])
    assert check(stack) == [("late", ["acme"])]


def test_a_late_file_meets_only_the_deadline_that_it_missed_and_a_new_scope_is_not_late():
    stack = market("acme")
    go_to(stack, "02T07:00")
    stack.send("acme", {"a": 1})
    stack.send("new", {"a": 1})
    assert check(stack, "03T06:01") == [("late", ["acme"])]
    assert check(stack, "04T06:01") == [("late", ["new"])]


def test_a_scope_that_loads_before_its_feed_is_listed_has_deadlines():
    stack = Marketplace(expected=DAILY, name="offers")
    go_to(stack, "01T00:00")
    stack.send("acme", {"a": 1})
    assert (check(stack), check(stack, "02T06:01")) == ([], [("late", ["acme"])])


def test_a_retired_scope_has_no_deadlines_until_that_is_undone():
    stack = market("acme", "zeta")
    stack.account.sleep(1)
    retirement = stack.run({"retire": "suppliers/acme/"})
    assert check(stack, "02T06:01") == [("late", ["zeta"])]
    assert not feed_status(stack.ledger, "suppliers/acme").late
    stack.undo(retirement)
    assert check(stack, "04T06:01") == [("late", ["acme"])]


def plain_feeds(stack, *suppliers):
    settings = {"key": "id", "model": Offer, "snapshot": True, "expected": DAILY}
    stack.feeds = [Feed(prefix=f"suppliers/{supplier}/", **settings) for supplier in suppliers]
    check(stack, "01T00:00")


def own_file(stack, supplier, price=1):
    return stack.send(supplier, f"id,price,supplier\na,{price},{supplier}\n", approve=True)


def test_a_plain_feeds_deadlines_can_be_ended_until_it_loads_again():
    stack = Marketplace()
    plain_feeds(stack, "acme")
    job = stack.ledger.job(own_file(stack, "acme")["job"])
    end_deadlines(Scope(stack.ledger.table, job.feed), job.but(id="ender", finished=job.finished + 1))
    assert check(stack, "05T05:00") == []
    assert [(status.last_job, status.next_deadline) for status in feed_statuses(stack.ledger)] == [(job.id, None)]
    own_file(stack, "acme")
    assert [status for status, _ in check(stack, "06T06:01")] == ["late"]


def test_plain_feeds_keep_their_deadlines_and_names_when_one_definition_replaces_them(monkeypatch):
    monkeypatch.setattr(step, "FEEDS_A_CHECK", 3)
    stack = Marketplace(expected=DAILY, snapshot=True)
    definition = stack.feeds
    plain_feeds(stack, "acme", "told", "unused", "zeta")
    for supplier in ("acme", "told", "zeta"):
        own_file(stack, supplier)
    go_to(stack, "02T05:00")
    loads = [own_file(stack, supplier, 2) for supplier in ("acme", "zeta")]
    assert len(check(stack, "02T06:01")) == 2
    stack.feeds = definition
    assert (check(stack), check(stack)) == ([], [])
    listed = scope_page(stack.ledger, PREFIX).scopes
    assert {one.scope["supplier"]: one.late for one in listed} == {"acme": False, "told": True, "zeta": False}
    assert stack.send("ZETA", {"a": 1})["status"] == "refused"
    stack.undo(loads[0])
    assert check(stack) == [("late", ["acme"])]
    assert check(stack, "03T06:01") == [("late", ["zeta"])]


def test_a_feeds_status_counts_its_scopes_and_names_those_that_need_attention():
    stack = market("acme", "broken", "held", "late")
    go_to(stack, "02T05:00")
    for supplier in ("held", "broken", "acme"):
        last = stack.send(supplier, {"a": 1})
    held, broken, new = (
        stack.send("held", {"b": 1}),
        stack.send("broken", "other\n1\n"),
        stack.send("new", "other\n1\n"),
    )
    go_to(stack, "02T07:00")
    (status,) = feed_statuses(stack.ledger)
    assert (status.feed, status.late, status.held, status.last_job) == (PREFIX, True, (held["job"],), last["job"])
    assert dict(status.scopes) == {"total": 5, "late": 1, "held": 1, "failed": 2, "need_attention": 4}
    assert [one.failed_job for one in status.attention] == [broken["job"], None, None, new["job"]]
    assert feed_status(stack.ledger, "suppliers/new") == status.attention[-1]
    stack.approve(held)
    for supplier in ("broken", "late", "new"):
        stack.send(supplier, {"a": 1})
    (status,) = feed_statuses(stack.ledger)
    assert (status.scopes.total, status.attention, status.needs_attention) == (5, (), False)


def test_scopes_are_searched_and_read_in_pages():
    stack = market("Acme Ltd", "acme two", "acmeish", "zeta")
    first = scope_page(stack.ledger, PREFIX, search="AC ME", limit=2)
    second = scope_page(stack.ledger, PREFIX, search="AC ME", limit=2, after=first.next)
    names = [[one.scope["supplier"] for one in page.scopes] for page in (first, second)]
    assert (names, second.next) == ([["acmeish", "Acme Ltd"], ["acme two"]], None)


def test_the_unmarked_folders_of_all_scopes_share_one_message():
    stack = Marketplace(folder=True)
    for supplier in ("acme", "zeta"):
        stack.plan(stack.put(f"suppliers/{supplier}/day/part-0.csv", "id,price\na,1\n"))
    stack.account.sleep(7 * 3600)
    assert check(stack) == [("unmarked", ["suppliers/acme/day/", "suppliers/zeta/day/"])]


def crowded(count, name="partner-{:05}"):
    """A market whose list has copies of a real scope's entry, so that it has `count` scopes."""
    stack = market(name.format(0))
    table = stack.account.dynamodb.tables["ledger"]
    (entry,) = (item for item in table.items.values() if item["sk"]["S"].startswith("scope#"))
    for supplier in map(name.format, range(1, count)):
        copy = entry | {"sk": {"S": f"scope#{supplier}"}, "label": {"S": f"suppliers/{supplier}/"}}
        table.items[table.key(copy)] = copy
    stack.ledger.table.update(entry["pk"]["S"], "count", "SET #scopes = :count", count=count)
    return stack


def counting(stack, work):
    stack.account.calls.clear()
    return work(), Counter(stack.account.calls)


def test_a_partners_requests_are_the_same_with_10_and_with_10_000_scopes():
    def requests(stack):
        _, first = counting(stack, lambda: stack.send("acme", {"a": 1, "b": 2}))
        go_to(stack, "02T05:00")
        load, later = counting(stack, lambda: stack.send("acme", {"a": 1, "b": 3}, approve=True))
        undo, undone = counting(stack, lambda: stack.undo(load))
        assert (load["status"], undo["status"]) == ("succeeded", "succeeded")
        assert feed_status(stack.ledger, "suppliers/acme").last_job not in (None, load["job"])
        return first, later, undone

    assert requests(crowded(9)) == requests(crowded(known_scopes.MOST_SCOPES - 1))


@pytest.mark.slow
def test_the_check_and_the_statuses_make_no_request_for_a_scope_when_10_000_become_late():
    stack = crowded(known_scopes.MOST_SCOPES)
    ((_, names),), calls = counting(stack, lambda: check(stack, "02T06:01"))
    assert (len(names), calls) == (10_000, {"get_item": 2, "query": 1, "put_item": 2})
    (status,), calls = counting(stack, lambda: feed_statuses(stack.ledger))
    assert (status.scopes.late, calls) == (10_000, {"get_item": 1, "query": 2})
    sizes = {item["sk"][:4]: encode_fields(item)[1] for item in stack.ledger.table.under("feeds")}
    assert sizes["depl"] < 1000
    assert sizes["told"] < ITEM_BYTES


@pytest.mark.parametrize("letter", ["x", "é"])
def test_a_message_stays_within_the_size_that_sns_takes(letter):
    stack = crowded(1500, letter * (190 // len(letter.encode())) + "{:05}")
    ((_, text),) = messages(stack, "02T06:01")
    assert len(text.encode()) < SNS_BYTES - 4096
    assert f"and {1500 - text.count(chr(10) + chr(39)):,} more" in text
