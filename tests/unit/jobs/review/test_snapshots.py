"""Night after night, the table equals the file, and only what differs is written."""

from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import BaseModel

from bucketload import Feed, Reject, Review
from bucketload.jobs.review import compare
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without
from tests.support.memory.dynamodb import client_error
from tests.support.memory.stack import Execution
from tests.support.stacks import books

ROWS = products(200)
NO_LIMITS = Review(max_rejected=1, max_deleted=1, max_changed=1)
TABLES = pytest.mark.parametrize("settings", [{}, {"mode": "replace"}], ids=["own table", "existing table"])


@TABLES
def test_only_the_items_that_differ_are_written_or_deleted(settings):
    stack = Catalogue(**settings)
    assert books(stack.night(ROWS)) == {"read": 200, "written": 200}
    rows = changed(without(ROWS, ["p1", "p2"]), ["p3", "p4", "p5"], price=7) | products(201, 200)
    report = stack.night(dict(reversed(rows.items())), columns=["price", "name", "id"])
    assert stack.stored() == rows
    assert (stack.requests["written"], stack.requests["deleted"]) == (4, 2)
    assert (books(report), report["deleted"]) == ({"read": 199, "written": 4, "unchanged": 195}, 2)
    assert report["changes"] == {"added": 1, "changed": 3, "deleted": 2, "repaired": 0, "fields": {"price": 3}}
    listed = {(one.before or one.after)["id"]: (one.change, one.before, one.after) for one in stack.changes(report)}
    assert (len(listed), listed["p1"]) == (6, ("deleted", ROWS["p1"], None))
    assert (listed["p3"], listed["p200"]) == (("changed", ROWS["p3"], rows["p3"]), ("added", None, rows["p200"]))
    assert (books(stack.night(rows)), stack.writes) == ({"read": 199, "unchanged": 199}, 0)


@TABLES
def test_what_the_application_has_changed_or_deleted_is_repaired(settings):
    stack = Catalogue(**settings)
    stack.night(ROWS)
    stack.edit("p1", name={"S": "edited"})
    stack.edit("p2")
    report = stack.night(ROWS)
    assert (stack.stored(), stack.writes, report["changes"]["repaired"]) == (ROWS, 2, 2)


def test_a_row_that_comes_back_and_a_changed_handler_take_effect():
    stack = Catalogue()
    stack.night(ROWS)
    stack.night(without(ROWS, ["p7"]))
    stack.night(changed(ROWS, ["p8"], price=1))
    assert stack.stored()["p7"] == ROWS["p7"]

    def shout(product):
        return product.model_copy(update={"name": product.name.upper()}) if product.id == "p9" else product

    stack.feeds = [replace(stack.feeds[0], handler=shout)]
    stack.night(changed(ROWS, ["p8"], price=1))
    assert (stack.stored()["p9"]["name"], stack.writes) == ("NAME 9", 1)


def test_the_order_of_map_keys_and_set_members_is_no_difference():
    def nested(product):
        return {"id": product.id, "tags": {"a", "b"}, "sizes": {1, 2}, "map": {"x": b"\0", "y": [1.50]}}

    stack = Catalogue(handler=nested)
    stack.night(ROWS)
    as_dynamodb_might = {"M": {"y": {"L": [{"N": "1.50"}]}, "x": {"B": "AA=="}}}
    stack.edit("p1", tags={"SS": ["b", "a"]}, sizes={"NS": ["2", "1.0"]}, map=as_dynamodb_might)
    assert (stack.night(ROWS)["unchanged"], stack.writes) == (200, 0)


def test_a_volatile_field_is_written_only_along_with_another():
    stack = Catalogue(volatile=["name"])
    stack.night(ROWS)
    stack.night(changed(changed(ROWS, ROWS, name="tuesday"), ["p1"], price=9))
    assert (stack.writes, stack.stored()["p1"]["name"], stack.stored()["p2"]["name"]) == (1, "tuesday", "name 2")


@pytest.mark.parametrize("verify", [1, 0])
def test_an_item_is_rewritten_in_good_time_before_it_would_expire(verify):
    def expiring(product, context):
        return product.model_dump() | {"expires": context.uploaded_at + timedelta(days=10)}

    stack = Catalogue(mode="replace", ttl="expires", handler=expiring, verify=verify)
    written = []
    for _ in range(15):
        written.append(stack.night(products(3))["written"])
        assert min(item["expires"] for item in stack.items("shop")) > stack.account.now() + 4 * 86_400
    assert written.count(3) == 3


def test_a_rotating_share_finds_a_stray_difference_and_widespread_ones_have_all_read():
    rows, stack = products(2000), Catalogue(verify=0.1)
    stack.night(rows)
    stack.edit("p1", name={"S": "edited"})
    reads = []
    for _ in range(10):
        stack.night(rows)
        reads.append(stack.requests["read"])
    assert (stack.stored() == rows, max(reads) < 260, sum(reads)) == (True, True, 2000)
    for product in list(rows)[::5]:
        stack.edit(product)
    assert (stack.night(rows)["changes"]["repaired"], stack.stored() == rows) == (400, True)


@pytest.mark.parametrize(
    ("settings", "bad_row", "deleted"),
    [
        ({}, "p1,name,TBD", ["p2"]),
        ({}, " P1 ,name,TBD", ["p2"]),
        ({}, "p1,name", []),
        ({}, ",name,1", []),
        ({"key": "sku", "id": "id"}, "p1,name,TBD", ["p2"]),
        ({"key": "sku"}, "p1,name,TBD", []),
    ],
)
def test_a_rejected_record_keeps_its_items_and_one_without_an_id_puts_the_deletes_off(settings, bad_row, deleted):
    stack = Catalogue(**settings, handler=lambda product: product.model_dump() | {"sku": product.id.upper()})
    stack.night(ROWS)
    rest = without(ROWS, ["p1", "p2"])
    report = stack.load("c/bad.csv", f"{as_file(rest)}{bad_row}\r\n")
    assert (report["status"], sorted(set(ROWS) - set(stack.stored()))) == ("partial", deleted)
    assert any("put off" in note for note in report["notes"]) == (not deleted)
    stack.night(rest)
    assert set(stack.stored()) == set(rest)


def test_a_record_with_several_items_counts_once_whichever_shards_they_are_in(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.forecasts.task_sizes.SHARD_KEYS", 50)

    def variants(product):
        return [{"id": f"{product.id}-{n}", "name": product.name * (n == 1)} for n in range(int(product.price) % 4)]

    stack = Catalogue(handler=variants, id="id")
    assert books(stack.night(ROWS)) == {"read": 200, "written": 150, "skipped": 50}
    report = stack.night(changed(changed(ROWS, ["p2", "p6"], name="new"), ["p10"], price=1))
    assert books(report) == {"read": 200, "written": 2, "unchanged": 148, "skipped": 50}
    assert (report["items"], report["deleted"], len(stack.stored())) == (2, 2, 298)


def test_the_number_of_shards_follows_the_size(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.forecasts.task_sizes.SHARD_KEYS", 30)
    stack, counts = Catalogue(review=NO_LIMITS), []
    for size in (20, 400, 400, 50, 50, 0, 90):
        rows = changed(products(size), list(products(size))[::7], name=str(len(counts)))
        counts.append(stack.ledger.job(stack.night(rows)["job"]).compared.shards)
        assert stack.stored() == rows
    assert counts == [1, 16, 16, 16, 2, 2, 4]
    folders = {key.split("/")[2] for key in stack.account.s3.buckets["work"] if key.startswith("index/")}
    assert len(folders) == 2, "only the last two generations of the index are kept"


def test_a_comparison_that_takes_several_invocations_comes_to_the_same(monkeypatch):
    monkeypatch.setattr(compare, "PART_BYTES", 2000)
    stack = Catalogue(read_share=0.01)
    stack.timeout = 3
    stack.night(products(900))
    rows = changed(products(900, 20), list(products(200, 100)), name="new")
    stack.invocations.clear()
    report = stack.night(rows)
    assert stack.invocations["Continue"] > 1
    assert (stack.stored(), stack.writes, len(stack.changes(report))) == (rows, 120, 120)


def test_other_feeds_and_the_applications_own_items_are_never_touched():
    stack = Catalogue(Feed(prefix="other/", table="shop", mode="replace"), mode="replace")
    stack.edit("app", name={"S": "mine"})
    stack.night(ROWS)
    stack.load("other/a.csv", "id,name\nother,theirs\np1,taken over\n")
    report = stack.night(without(ROWS, ["p1", "p2"]))
    assert stack.stored() == without(ROWS, ["p2"]) | {
        "app": {"id": "app", "name": "mine"},
        "other": {"id": "other", "name": "theirs"},
        "p1": {"id": "p1", "name": "taken over"},
    }
    assert any("1 absent item is not deleted" in note for note in report["notes"])


def test_a_key_that_a_cancelled_job_never_wrote_is_not_the_feeds():
    stack = Catalogue(mode="replace")
    stack.night(ROWS)
    execution = Execution(stack, stack.put("c/more.csv", as_file(products(201))))
    while execution.advance() and execution.tasks[0].chunk.kind != "apply":
        stack.serve(execution.tasks[0])
    execution.stop()
    execution.advance()
    stack.edit("p200", name={"S": "the application's"})
    assert (stack.night(ROWS)["deleted"], "p200" in stack.stored()) == (0, True)


def test_a_merge_removes_its_fields_and_leaves_the_item():
    stack = Catalogue(mode="merge")
    stack.edit("p1", stock={"N": "5"})
    stack.night(ROWS)
    stack.edit("p2", stock={"N": "6"})
    report = stack.night(without(ROWS, ["p1"]))
    assert (stack.writes, report["deleted"]) == (1, 1)
    assert (stack.stored()["p1"], stack.stored()["p2"]) == ({"id": "p1", "stock": 5}, ROWS["p2"] | {"stock": 6})
    assert stack.changes(report)[0][2:] == (ROWS["p1"] | {"stock": 5}, {"id": "p1", "stock": 5})


@pytest.mark.parametrize("settings", [{}, {"snapshot": False}, {"snapshot": False, "review": True}])
def test_an_update_never_creates_an_item(settings):
    stack = Catalogue(mode="update", **settings)
    stack.edit("p1", stock={"N": "5"})
    assert books(stack.night(products(3))) == {"read": 3, "written": 1, "skipped": 2}
    assert stack.stored() == {"p1": ROWS["p1"] | {"stock": 5}}


def test_a_feed_in_the_stacks_own_table_adopts_its_earlier_items_each_time_it_becomes_a_snapshot():
    stack = Catalogue(Feed(prefix="c2/", key="id"))
    snapshot, other = stack.feeds
    stack.load("c2/a.csv", "id\nother\n")
    for first in (0, 100):
        stack.feeds = [replace(snapshot, snapshot=False), other]
        stack.night(products(first + 100, first))
        stack.feeds = [snapshot, other]
        rows = products(first + 95)
        report = stack.night(rows)
        assert (report["deleted"], stack.stored()) == (5, rows | {"other": {"id": "other"}})


def test_in_another_table_the_report_says_that_earlier_items_are_not_known():
    stack = Catalogue(mode="replace")
    assert [any("not known" in note for note in stack.night(ROWS)["notes"]) for _ in range(2)] == [True, False]


def test_the_last_row_of_a_key_counts():
    stack = Catalogue(chunk_records=2)
    report = stack.load("c/a.csv", "id,name,price\na,first,1\nb,x,1\na,second,1\na,last,1\n")
    assert (books(report), stack.writes) == ({"read": 4, "written": 2, "superseded": 2}, 2)
    assert stack.stored()["a"]["name"] == "last"


def test_a_reviewed_feed_that_is_no_snapshot_writes_every_row_and_deletes_nothing():
    stack = Catalogue(snapshot=False, review=True)
    stack.night(ROWS)
    report = stack.night(changed(products(50), ["p1"], price=9))
    assert (books(report), stack.writes, len(stack.stored())) == ({"read": 50, "written": 50}, 50, 200)
    assert (report["changes"]["changed"], len(stack.changes(report))) == (1, 1)


def test_a_reviewed_feed_without_a_key_adds_its_records():
    stack = Catalogue(snapshot=False, review=True, key=None)
    stack.account.rule = lambda operation, request, apply: apply()
    assert (stack.night(ROWS)["changes"]["added"], stack.stored()) == (200, ROWS)


def test_a_record_that_raises_fails_the_job_with_nothing_written_and_retry_goes_on_from_there():
    calls, broken = [], ["p5"]
    stack = Catalogue(handler=lambda product: calls.append(product.id) or (1 / 0 if product.id in broken else product))
    failed = stack.night(ROWS)
    assert (failed["status"], books(failed), stack.stored()) == ("failed", {"read": 200, "unprocessed": 200}, {})
    assert [left.line for left in stack.unprocessed(failed)] == [7]
    broken.clear()
    calls.clear()
    assert (stack.retry(failed)["written"], calls, stack.stored()) == (200, ["p5"], ROWS)


def test_an_item_that_dynamodb_refuses_is_rejected_and_tried_again_next_time():
    stack = Catalogue(verify=0)

    def refuse_one(operation, request, apply):
        if request.get("Item", {}).get("id") == {"S": "p3"}:
            raise client_error("ValidationException", operation, message="not this one")
        return apply()

    stack.account.rule = refuse_one
    report = stack.night(ROWS)
    assert books(report) == {"read": 200, "written": 199, "rejected": 1}
    assert [(reject.line, "not this one" in reject.reason) for reject in stack.rejects(report)] == [(5, True)]
    stack.account.rule = stack.count
    assert (stack.night(ROWS)["written"], stack.stored()) == (1, ROWS)


def test_fixes_join_the_last_snapshot_and_are_superseded_after_the_next():
    stack = Catalogue()
    report = stack.load("c/a.csv", as_file(ROWS) + "new,x,TBD\r\nlate,x,TBD\r\nlate,last,1\r\n")
    fixes = stack.exported(report).replace('"TBD"', "5")
    assert books(stack.amend(report, fixes)) == {"read": 2, "written": 1, "superseded": 1}
    assert (len(stack.stored()), stack.stored()["new"]["price"], stack.stored()["late"]["name"]) == (202, 5, "last")
    assert (stack.night(ROWS)["deleted"], stack.stored()) == (2, ROWS)
    assert (books(stack.amend(report, fixes)), stack.stored()) == ({"read": 2, "superseded": 2}, ROWS)


@pytest.mark.parametrize("settings", [{}, {"snapshot": False}, {"snapshot": False, "key": None}, {"mode": "merge"}])
def test_a_preview_shows_what_a_load_would_change_and_changes_nothing(settings):
    def loaded(preview_first):
        stack = Catalogue(**settings)
        stack.account.rule = lambda operation, request, apply: apply()
        stack.night(ROWS)
        content, before = as_file(changed(without(ROWS, ["p1"]), ["p2"], price=9)), stack.items(stack.table)
        preview = stack.preview("c/next.csv", content) if preview_first else None
        assert stack.items(stack.table) == before
        return stack, preview, stack.load("c/next.csv", content)

    stack, preview, report = loaded(True)
    assert (preview["preview"], preview["key"], preview["status"]) == (True, "c/next.csv", "succeeded")
    assert (books(preview), preview["deleted"]) == (books(report), report["deleted"])
    assert (books(report), report["changes"]) == (books(alone := loaded(False)[2]), alone["changes"])
    assert len(stack.changes(preview)) == (199 if "key" in settings else 1 + stack.feeds[0].snapshot)
    assert (len(stack.account.published), len(list(stack.ledger.newest()))) == (2, 2)


def test_a_handler_can_reject_and_a_file_of_nothing_but_rejects_is_refused():
    def refuse(product):
        raise Reject("no")

    class Narrow(BaseModel):
        id: str

    stack = Catalogue(model=Narrow, handler=refuse)
    refused = stack.night(ROWS)
    assert (refused["status"], books(refused)) == ("refused", {"read": 200, "rejected": 200})
    stack.feeds = [replace(stack.feeds[0], model=Product, handler=None)]
    assert (stack.retry(refused)["written"], stack.stored()) == (200, ROWS)
