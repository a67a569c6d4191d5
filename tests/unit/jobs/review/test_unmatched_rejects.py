"""A reject that matches no item may be any missing item's record, but it does not stop deletes for good."""

import pytest
from pydantic import create_model

from bucketload import Feed, Reject
from tests.support.catalogue import Catalogue, as_file, products, without
from tests.support.memory.stack import MemoryStack

ROWS = products(200)


def send(stack, rows, *more):
    stack.account.sleep(86_400)
    return stack.load(f"c/{stack.account.now():.0f}.csv", as_file(rows) + "".join(f"{line}\r\n" for line in more))


def missing(stack):
    return sorted(set(ROWS) - set(stack.stored()))


def test_an_item_stays_when_its_id_is_the_sixth_of_six_faulty_fields():
    model = create_model("Row", **dict.fromkeys(["a", "b", "c", "d", "e", "id"], int))
    stack, header = MemoryStack(Feed(prefix="c/", key="id", model=model, snapshot=True)), "a,b,c,d,e,id\n1,1,1,1,1,8\n"
    stack.load("c/1.csv", header + "1,1,1,1,1,7\n")
    assert stack.load("c/2.csv", header + "x,x,x,x,x,7x\n")["rejected"] == 1
    assert set(stack.fields()) == {7, 8}


def test_an_item_stays_for_as_long_as_the_handler_rejects_its_garbled_id():
    def check(product):
        if product.id.endswith("x"):
            raise Reject("no such product")
        return product

    stack = Catalogue(handler=check)
    send(stack, ROWS)
    send(stack, without(ROWS, ["p7"]), "p7x,name,1")
    assert missing(stack) == []
    send(stack, without(ROWS, ["p7", "p8"]), "p7x,name,2")
    assert missing(stack) == ["p8"]
    send(stack, without(ROWS, ["p7", "p8"]))
    assert missing(stack) == ["p7", "p8"]


def test_a_trailer_in_every_file_stops_no_delete():
    stack = Catalogue()
    for size in range(200, 150, -10):
        report = send(stack, products(size), f",end of file,{size} rows")
        assert (report["status"], report["rejected"], stack.stored()) == ("partial", 1, products(size))


def test_one_broken_row_that_takes_the_place_of_another_keeps_its_item_too():
    stack = Catalogue()
    send(stack, ROWS)
    send(stack, without(ROWS, ["p1"]), "p1,tea")
    send(stack, without(ROWS, ["p2"]), "p2,jam")
    assert missing(stack) == []


def test_a_new_reject_every_night_delays_each_delete_by_one_night():
    stack = Catalogue()
    send(stack, ROWS)
    for night in range(1, 4):
        send(stack, products(200, night), f"new{night},name,TBD")
        assert missing(stack) == [f"p{n}" for n in range(night - 1)]


def test_kept_items_are_listed_and_count_towards_the_limit_on_deletes():
    stack = Catalogue()
    send(stack, ROWS)
    kept = send(stack, products(200, 15), ",no id,1")
    assert {(one.change, one.before["id"]) for one in stack.changes(kept)} == {("kept", f"p{n}") for n in range(15)}
    held = send(stack, products(200, 25), ",another without an id,1")
    assert (held["status"], "lacks 25 of 200 items" in held["error"]) == ("held", True)


@pytest.mark.parametrize("between", ["fix", "undone load"])
def test_an_item_stays_when_its_reject_comes_back_after_a_fix_or_an_undo(between):
    stack, rest = Catalogue(), without(ROWS, ["p7"])
    send(stack, ROWS)
    report = send(stack, rest, ",name 7,8")
    if between == "fix":
        stack.amend(report, "id,name,price\np7,name 7,8\n")
    else:
        assert stack.undo(send(stack, rest))["status"] == "succeeded"
    send(stack, rest, ",name 7,8")
    assert stack.stored() == ROWS


def numbers_stack():
    stack = MemoryStack(Feed(prefix="c/", key="id", model=create_model("Row", id=int, name=str), snapshot=True))
    stack.load("c/0.csv", "id,name\n1,tea\n7,tea\n8,tea\n")
    return stack


@pytest.mark.parametrize(
    "nights",
    [
        ["7x,tea\n8,tea", "7,tea\n8x,tea"],
        ["7x,tea\n8,tea", "7x,jam\n8,tea"],
        ["none,tea\n8,tea", "7,tea\nnone,jam"],
        [",tea\n8,tea", ",tea\n,tea", "7,tea\n,tea"],
    ],
    ids=["another id is garbled", "the row changes", "another row has that id", "the older of two alike is mended"],
)
def test_an_item_stays_while_rejects_that_look_alike_come_and_go(nights):
    stack = numbers_stack()
    for night, rows in enumerate(nights, 1):
        assert stack.load(f"c/{night}.csv", f"id,name\n1,tea\n{rows}\n")["status"] == "partial"
        assert set(stack.fields()) == {1, 7, 8}
