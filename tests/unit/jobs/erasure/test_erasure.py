"""An erased item stays out of the table, and its values out of the differences and rejects."""

import json
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import create_model

from bucketload import Feed
from bucketload.cli.exits import Problem
from bucketload.client import Stack, UsageError
from bucketload.ledger.erasure.erased_keys import ErasureList
from bucketload.ledger.erasure.scrubbing import ERASED_REASON
from tests.support.binary_files import avro
from tests.support.catalogue import Catalogue, Product, changed, products, without
from tests.support.memory.roles import role
from tests.support.memory.stack import Killed, MemoryStack
from tests.support.partners import Marketplace
from tests.unit.cli.test_review_commands import deploy  # noqa: F401

ROWS = changed(products(20), ["p1"], name="secret one")
RENAMED = changed(ROWS, ["p1"], name="secret two")
INVALID = changed(ROWS, ["p1"], price="secret price")
KINDS = [{}, {"snapshot": False}, {"snapshot": False, "review": True}, {"mode": "replace"}, {"mode": "merge"}]


def erase(stack, key="p1", feed="c/", **options):
    names = {"LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox", "ResultsTable": "results"}
    with role(None if stack.table == "shop" else "OperatorPolicy"):
        return Stack("test", stack.account, names, {}, datetime.now(UTC)).erase(feed, key, **options)


def secrets_in(stack):
    objects = stack.account.s3.buckets["work"].items()
    return [name for name, held in objects if not name.startswith(("staged", "prev")) and b"secret" in held[-1][1]]


def erase_before(stack, wanted, *, then_dies=False):
    """Erases just before the first wanted call takes effect. Returns a list that then holds the erasure."""
    happened = []

    def rule(operation, request, apply):
        if happened or not wanted(operation, request):
            return apply()
        happened.append(None)
        happened[0] = erase(stack)
        reply = apply()
        if then_dies:
            raise Killed
        return reply

    stack.account.rule = rule
    return happened


def puts_item(operation, request):
    return operation == "put_item" and request["Item"].get("id") == {"S": "p1"}


def puts_object(ending):
    return lambda operation, request: operation == "put_object" and request["Key"].endswith(ending)


@pytest.mark.parametrize("settings", KINDS, ids=str)
def test_an_erased_item_stays_out_until_the_erasure_is_lifted(settings):
    stack = Catalogue(**settings)
    stack.night(ROWS)
    assert erase(stack).deleted
    for rows in (ROWS, RENAMED, INVALID):
        report = stack.night(rows)
        assert (report["status"], report["skipped"], report["rejected"]) == ("succeeded", 1, 0)
        assert any("Erased items stay out of the table: 1 change" in note for note in report["notes"])
        assert (stack.stored(), secrets_in(stack)) == (without(ROWS, ["p1"]), [])
    erase(stack, lift=True)
    stack.night(rows := changed(ROWS, ["p2"], price=9))
    assert stack.stored() == rows


def test_a_lifted_key_loads_although_the_index_still_lists_its_item():
    stack = Catalogue(verify=0)
    stack.night(ROWS)
    erase(stack)
    erase(stack, lift=True)
    stack.night(ROWS)
    assert stack.stored() == ROWS
    with pytest.raises(UsageError, match="not erased"):
        erase(stack, lift=True)


@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize("rows", [RENAMED, without(ROWS, ["p1"])], ids=["changed", "deleted"])
def test_an_undo_takes_back_all_but_the_erased_item(rows, lifted):
    stack = Catalogue()
    stack.night(ROWS)
    report = stack.night(changed(rows, ["p2"], price=99))
    erase(stack)
    if lifted:
        erase(stack, lift=True)
    assert stack.undo(report)["status"] == "succeeded"
    assert (stack.stored(), secrets_in(stack)) == (without(ROWS, ["p1"]), [])


def test_values_leave_differences_previews_undos_kept_items_and_rejects():
    stack = Catalogue()
    stack.night(ROWS)
    stack.undo(stack.night(RENAMED))
    rejected = stack.night(changed(INVALID, ["p2"], price="wrong"))
    stack.night(without(ROWS, ["p1"]) | {"x": {"id": "", "name": "x", "price": "x"}})
    stack.preview("c/p.csv", "id,name,price\np1,secret three,1\n")
    assert {name.rpartition(".")[2] for name in secrets_in(stack)} == {"writes", "before", "kept", "restored", "jsonl"}
    erase(stack)
    assert secrets_in(stack) == []
    first, second = stack.rejects(rejected)
    assert (first.reason, first.record, second.record["price"]) == (ERASED_REASON, None, "wrong")


def test_the_values_of_a_job_that_has_expired_go_too():
    stack = Catalogue()
    old = stack.night(ROWS)
    stack.night(RENAMED)
    stack.ledger.table.delete(old["job"], "job")
    assert any(old["job"] in name for name in secrets_in(stack))
    erase(stack)
    assert secrets_in(stack) == []


def test_a_held_job_is_approved_without_the_item_and_erased_rows_hold_no_file():
    stack = Catalogue()
    stack.night(rows := products(100))
    held = stack.night(rows := changed(products(60), ["p1"], name="secret"))
    assert held["status"] == "held"
    erase(stack)
    assert (stack.approve(held)["skipped"], stack.stored()) == (1, without(rows, ["p1"]))
    for number in range(30):
        erase(stack, f"p{number}")
    assert stack.night(products(60, 20))["status"] == "succeeded"


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("settings", KINDS[:4], ids=str)
def test_a_write_that_comes_just_after_the_erasure_is_taken_back(settings, dies):
    stack = Catalogue(**settings)
    stack.night(ROWS)
    happened = erase_before(stack, puts_item, then_dies=dies)
    report = stack.night(RENAMED)
    assert (happened[0].running, stack.invocations["Killed"]) == ((report["job"],), dies)
    assert (report["status"], report["skipped"]) == ("succeeded", 1)
    assert (stack.stored(), secrets_in(stack)) == (without(ROWS, ["p1"]), [])


@pytest.mark.parametrize("dies", [False, True])
def test_an_undo_that_puts_the_item_back_just_after_the_erasure_deletes_it_again(dies):
    stack = Catalogue()
    stack.night(ROWS)
    report = stack.night(without(ROWS, ["p1"]))
    happened = erase_before(stack, puts_item, then_dies=dies)
    assert stack.undo(report)["status"] == "succeeded"
    assert (len(happened), stack.invocations["Killed"]) == (1, dies)
    assert (stack.stored(), secrets_in(stack)) == (without(ROWS, ["p1"]), [])


@pytest.mark.parametrize(("rows", "ending"), [(RENAMED, ".writes"), (RENAMED, ".before"), (INVALID, ".jsonl")])
def test_what_a_worker_stores_just_after_the_erasure_is_cleaned_by_that_worker(rows, ending):
    stack = Catalogue()
    stack.night(ROWS)
    is_put = puts_object(ending)
    happened = erase_before(stack, lambda name, request: is_put(name, request) and "staged" not in request["Key"])
    stack.night(rows)
    assert (len(happened), stack.stored(), secrets_in(stack)) == (1, without(ROWS, ["p1"]), [])


def test_an_erasure_can_be_repeated_after_a_crash_at_any_of_its_writes():
    crashes = 0
    while True:
        stack, writes = Catalogue(), []
        stack.night(ROWS)
        report = stack.night(RENAMED)

        def rule(operation, request, apply, writes=writes, crashes=crashes):
            if operation.startswith(("put", "update", "delete")):
                writes.append(operation)
                if len(writes) == crashes + 1:
                    raise Killed
            return apply()

        stack.account.rule = rule
        try:
            erase(stack)
            break
        except Killed:
            crashes += 1
        erase(stack)
        stack.undo(report)
        assert (stack.stored(), secrets_in(stack)) == (without(ROWS, ["p1"]), [])
    assert crashes >= 8


def test_another_feed_of_the_table_is_kept_out_and_spares_what_the_application_makes_anew():
    stack = Catalogue(Feed(prefix="d/", table="shop", mode="replace", model=Product), mode="replace")
    stack.night(ROWS)
    erase(stack)
    stack.edit("p1", name={"S": "new"})
    assert stack.load("d/1.csv", "id,name,price\np1,secret,1\n")["skipped"] == 1
    assert stack.stored()["p1"] == {"id": "p1", "name": "new"}


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}, {"mode": "replace", "snapshot": True}], ids=str)
def test_a_partners_erasure_neither_deletes_nor_blocks_anothers_item(settings):
    stack = Marketplace(**settings)
    stack.send("acme", {"a": 1, "z": 1})
    stack.send("bolt", {"b": 2})
    assert [erase(stack, key, "suppliers/acme/").deleted for key in "ab"] == [True, False]
    assert stack.prices("bolt") == {"b": 2}
    assert stack.send("acme", {"a": 1, "z": 1})["skipped"] == 1
    stack.send("bolt", {"a": 3, "b": 4}, approve=True)
    assert (stack.prices("acme"), stack.prices("bolt")) == ({"z": 1}, {"a": 3, "b": 4})


@pytest.mark.parametrize("erased", [0, 100_000])
def test_the_list_takes_one_read_a_batch_and_one_query_however_long_it_is(erased):
    stack, reads = Catalogue(snapshot=False), Counter()
    keys, by_start = ErasureList.of(stack.ledger.table, None, "c/"), {}
    for digest in (keys.digest(b'["c/#p%d","0"]' % number) for number in range(100, 100 + erased)):
        by_start.setdefault(digest[:2], set()).add(digest)
    for start, entries in by_start.items():
        stack.ledger.table.put({"pk": "erased##c/", "sk": start, "entries": entries})
    if erased:
        keys.add(b"another key", [""])

    def count(operation, request, apply):
        reads.update(word for word in ("tombstones#", "erased#", "mark#") if word in str(request))
        reads["deletes"] += operation == "delete_item" and request["TableName"] == stack.table
        return apply()

    stack.account.rule = count
    report = stack.night(products(150))
    assert report["skipped"] == (50 if erased else 0)
    # The one batch has the look for tombstones before it and after it, as it would without a list.
    assert +reads == +Counter({"tombstones#": 2, "erased#": int(bool(erased))})
    assert stack.ledger.job(report["job"]).totals.usage.ledger_reads == (588 if erased else 2)


def test_the_command_asks_lists_the_copies_and_records_only_a_digest(deploy):  # noqa: F811
    stack = deploy()
    stack.night(rows := ROWS | {"ann@x": {"id": "ann@x", "name": "Ann", "price": 1}})
    with pytest.raises(Problem, match="no terminal"):
        stack.cli("erase", "c/", "ann@x")
    assert stack.stored() == rows
    shown = stack.cli("erase", "c/", "ann@x", "--yes", "--reason", "request 7").stdout
    assert "The item is deleted" in shown
    assert "no expiry         uploaded files" in shown
    again = json.loads(stack.cli("erase", "c/", "ann@x", "--yes", "--json").stdout)
    assert (again["deleted"], again["cleaned"]) == (False, [])
    ledger = str(stack.items("ledger"))
    assert ("request 7" in ledger, again["digest"] in ledger, "ann@x" in ledger) == (True, True, False)


@pytest.mark.parametrize(
    ("kind", "id"),
    [
        ("double", 7.5),
        ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0}, Decimal(7)),
        ({"type": "int", "logicalType": "date"}, date(2024, 1, 31)),
    ],
)
def test_a_reject_whose_key_has_a_type_that_json_lacks_is_erased(kind, id):
    stack = MemoryStack(Feed(prefix="c/", key="id", model=create_model("Row", id=type(id), price=int)))
    stack.table = None
    stack.load("c/a.avro", avro({"id": kind, "price": "string"}, [(id, "1"), (id, "secret")]))
    assert secrets_in(stack)
    erase(stack, str(id))
    assert secrets_in(stack) == []
