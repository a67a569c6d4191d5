"""`why` lists what really changed an item, and says what it cannot know, on a stack in memory."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bucketload import Feed
from bucketload.cli import connection
from bucketload.cli.app import app
from bucketload.client import StackError
from bucketload.jobs.forecasts import task_sizes
from bucketload.ledger.erasure.erased_keys import EVERY_FEED, ErasureList
from bucketload.ledger.job import DAY
from tests.formats.history import restore
from tests.support.catalogue import Product, as_file, changed, products, without
from tests.support.memory.stack import Execution, MemoryStack, existing_table
from tests.support.partners import Marketplace, as_group, deleting
from tests.support.reads import client_of, counting_reads

ROWS = products(30)


def catalogue(*others, **settings):
    feed = Feed(**{"prefix": "in/", "model": Product, "table": "shop", "mode": "replace", "snapshot": True} | settings)
    memory = MemoryStack(feed, *others, tables=[existing_table()])
    memory.load("in/1.csv", as_file(ROWS))
    return memory


def why(memory, *key, feed="in/"):
    return client_of(memory).why(feed, *key)


def prices(history):
    return [
        (one.kind, one.change, *(side and side.get("price") for side in (one.before, one.after)))
        for one in history.changes
    ]


def priced(price):
    return as_file(changed(ROWS, ["p2"], price=price))


def test_loads_amendments_and_undos_are_listed_newest_first_with_their_lines():
    memory, first = catalogue(), ROWS["p2"]["price"]
    memory.load("in/2.csv", priced(50))
    memory.load("in/3.csv", priced(50))
    bad = memory.load("in/4.csv", priced("lots"))
    (row,) = why(memory, "p2").rejected
    assert (row.key, row.line) == ("in/4.csv", 4)
    assert not why(memory, "p3").rejected
    memory.amend(bad, memory.exported(bad).replace("lots", "60"))
    memory.undo(memory.load("in/5.csv", as_file(without(ROWS, ["p2"]))))
    history = why(memory, "p2")
    assert prices(history) == [
        ("undo", "added", None, 60),
        ("load", "deleted", 60, None),
        ("amendment", "changed", 50, 60),
        ("load", "changed", first, 50),
        ("load", "added", None, first),
    ]
    assert [(one.key, one.line) for one in history.changes[3:]] == [("in/2.csv", 4), ("in/1.csv", 4)]
    assert (history.notes, history.changes[1].line) == ((), None)


def test_a_held_file_is_listed_only_once_it_is_approved_and_a_retirement_is_listed():
    memory = catalogue()
    held = memory.load("in/2.csv", as_file(products(2)))
    assert (held["status"], len(why(memory, "p9").changes)) == ("held", 1)
    memory.approve(held)
    assert why(memory, "p9").changes[0].change == "deleted"
    memory.account.sleep(2)
    memory.run({"retire": "in/"})
    assert prices(why(memory, "p1"))[0][:2] == ("retirement", "deleted")


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_change_that_lost_or_was_never_sent_is_left_out(is_cancelled):
    memory = catalogue(snapshot=False, review=True)
    slow = Execution(memory, memory.put("in/2.csv", priced(50)))
    while slow.advance() and slow.tasks[0].chunk.kind != "apply":
        while slow.tasks:
            memory.serve(slow.tasks.pop())
    memory.load("in/3.csv", priced(70))
    if is_cancelled:
        slow.stop()
    for task in slow.tasks:
        memory.serve(task)
    slow.advance()
    assert slow.report["written"] == 0
    assert [one.key for one in why(memory, "p2").changes] == ["in/3.csv", "in/1.csv"]


def test_another_feeds_merge_is_listed_and_only_the_applications_change_counts_as_a_difference():
    memory = catalogue(Feed(prefix="stock/", table="shop", mode="merge", fields=["stock"], review=True))
    memory.load("stock/1.csv", "id,stock\np2,5\n")
    history = why(memory, "p2")
    assert ([one.feed for one in history.changes], history.notes) == (["stock/", "in/"], ())
    items = memory.account.dynamodb.tables["shop"].items
    items["p2",]["name"] = {"S": "by hand"}
    assert why(memory, "p2").differing == ("name",)
    del items["p2",]
    assert "The item is gone" in why(memory, "p2").notes[0]


def test_without_a_review_the_stamp_or_the_tombstone_names_the_file_and_the_record():
    market = Marketplace(handler=deleting, deletes=True)
    market.send("acme", {"a": 1, "b": 2})
    market.send("acme", {"c": 1, "a": 0})
    found = [why(market, key, feed="suppliers/acme/").changes for key in "ba"]
    assert [(one.change, one.key, one.record, one.line) for (one,) in found] == [
        ("written", "suppliers/acme/1.csv", 2, None),
        ("deleted", "suppliers/acme/2.csv", 2, None),
    ]


def test_a_folders_change_names_its_part():
    memory = MemoryStack(Feed(prefix="in/", key="id", folder=True, review=True))
    memory.put("in/a/part-0.csv", "id\n1\n")
    memory.put("in/a/part-1.csv", "id\n2\n3\n")
    memory.load("in/a/_SUCCESS", "")
    assert [(one.part, one.line) for one in why(memory, "3").changes] == [("in/a/part-1.csv", 3)]


def test_a_groups_items_are_found_in_the_shard_of_their_partition_key(monkeypatch):
    monkeypatch.setattr(task_sizes, "SHARD_KEYS", 2)
    market = Marketplace(handler=as_group, key=("id", "line"), review=True, deletes=True)
    market.send("acme", {"a": 6})
    report = market.send("acme", {"a": 3}, approve=True)
    assert market.ledger.job(report["job"]).compared.shards > 1
    found = [[one.change for one in why(market, "a", line, feed="suppliers/acme/").changes] for line in range(6)]
    assert found == [["added"]] * 3 + [["deleted", "added"]] * 3


def test_what_has_expired_is_said():
    memory = catalogue()
    memory.account.sleep(46 * DAY)
    memory.store.delete(memory.store.names("changes/"))
    history = why(memory, "p2")
    assert [(one.change, one.key, one.record) for one in history.changes] == [("written", "in/1.csv", 3)]
    assert "kept for 45 days" in history.notes[0]
    memory.account.sleep(45 * DAY)
    assert "Record 3 of a file that was uploaded on 2027-01-15" in why(memory, "p2").notes[0]


def test_an_erased_key_shows_no_values():
    memory = catalogue()
    ErasureList.of(memory.ledger.table, "shop", "in/").add(b'["p2"]', [EVERY_FEED])
    history = why(memory, "p2")
    assert (history.erased, history.item, history.changes) == (True, None, ())


def test_a_partner_sees_nothing_of_anothers_item_and_reads_none_of_its_jobs():
    def reads(others):
        market = Marketplace(mode="replace", snapshot=True)
        market.send("acme", {"a": 1})
        for other in range(others):
            market.send(f"other{other}", {f"b{other}": 2})
        with pytest.raises(StackError, match="no item"):
            why(market, "b0", feed="suppliers/acme/")
        with counting_reads(market) as (counts, _):
            assert len(why(market, "a", feed="suppliers/acme/").changes) == 1
        return counts

    assert reads(1) == reads(12)


def test_one_shard_is_read_for_each_load(monkeypatch):
    monkeypatch.setattr(task_sizes, "SHARD_KEYS", 8)
    memory = catalogue()
    for night in range(2, 5):
        report = memory.load(f"in/{night}.csv", as_file(changed(ROWS, list(ROWS)[:10], price=50 + night)))
    assert memory.ledger.job(report["job"]).compared.shards >= 4
    with counting_reads(memory) as (_, objects):
        assert len(why(memory, "p2").changes) == 4
    parts = [name.partition(".")[0] for name in objects if name.startswith("changes/")]
    assert (len(set(parts)), len(objects)) == (4, 8)


def test_the_jobs_of_format_2_are_found_and_have_their_lines():
    memory, jobs = restore(json.loads((Path(__file__).parents[2] / "formats/v2.json").read_text())["history"])
    history = why(memory, "p2", feed="snapshot/")
    assert (jobs["second"]["job"], 3) in [(one.job, one.line) for one in history.changes]
    assert history.changes[-1].line == 4


def test_the_command_prints_text_or_one_change_a_line(monkeypatch):
    memory = catalogue()
    job = memory.load("in/2.csv", priced(50))["job"]
    monkeypatch.setattr(connection, "connect", lambda *_: client_of(memory))
    text, lines = (CliRunner().invoke(app, ["why", "in", "p2", *more]).stdout for more in ([], ["--json"]))
    assert f"changed by load {job}\n  in/2.csv, line 4\n    price: {ROWS['p2']['price']} -> 50" in text
    newest = json.loads(lines.splitlines()[0])
    assert list(newest)[:7] == ["job", "key", "line", "at", "change", "before", "after"]
    assert (newest["key"], newest["after"]["price"]) == ("in/2.csv", 50)


def test_of_loads_that_share_their_stamps_the_last_is_named_with_the_others_in_a_note():
    memory = MemoryStack(Feed(prefix="in/", model=Product, key="id"))
    first = memory.load("in/1.csv", as_file(changed(ROWS, ["p2"], price="wrong")))
    memory.amend(first, memory.exported(first).replace("wrong", "3"))
    for _ in range(3):
        memory.account.sleep(1)
        rerun = memory.run({"rerun": first["job"]})
        history = why(memory, "p1")
        assert [one.job for one in history.changes] == [rerun["job"]]
        assert any(first["job"] in note and "same stamps" in note for note in history.notes)
