"""A scan vouches for no item that something else in the stack has changed or removed since."""

import pytest

from bucketload import Feed, Review
from tests.support.catalogue import Catalogue, as_file, changed, products, without
from tests.support.memory.stack import Execution, MemoryStack, existing_table
from tests.support.scans import scanning
from tests.unit.jobs.erasure.test_erasure import erase

pytestmark = pytest.mark.slow

ROWS = products(20)
OTHERS = without(changed(ROWS, ["p1"], name="other"), ["p2"])
LENIENT = Review(max_added=1, max_changed=1, max_deleted=1)


@pytest.fixture(autouse=True)
def small_scans():
    with scanning():
        yield


def load_with_pause(stack, event, meanwhile):
    """Runs a job, and calls `meanwhile` between its scan and its comparison. Returns the report."""
    execution, pauses = Execution(stack, event), [meanwhile]
    while execution.advance():
        while execution.tasks:
            stack.serve(execution.tasks.pop(0))
        if pauses:
            pauses.pop()()
    assert (execution.report["status"], execution.report["compared_by"]) == ("succeeded", "scan")
    return execution.report


@pytest.mark.parametrize("lifted", [False, True])
def test_an_item_that_is_erased_after_the_scan_comes_back_only_if_that_is_lifted(lifted):
    def meanwhile():
        erase(shop)
        if lifted:
            erase(shop, lift=True)

    shop = Catalogue()
    shop.night(ROWS)
    load_with_pause(shop, shop.put("c/2.csv", as_file(ROWS)), meanwhile)
    assert shop.stored() == (ROWS if lifted else without(ROWS, ["p1"]))


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}, {"mode": "merge"}], ids=str)
def test_an_earlier_file_that_is_applied_after_the_scan_is_replaced_and_comes_back_with_an_undo(settings):
    shop = Catalogue(review=LENIENT, **settings)
    shop.night(ROWS)
    rows, tables = changed(ROWS, ["p3"], name="new"), []
    earlier, later = shop.put("c/2.csv", as_file(OTHERS)), shop.put("c/3.csv", as_file(rows))
    report = load_with_pause(shop, later, lambda: (shop.run(earlier), tables.append(shop.stored())))
    assert shop.stored() == rows != tables[0]
    shop.undo(report)
    assert shop.stored() == tables[0]


@pytest.mark.parametrize(("kind", "key_of"), [("N", lambda text: int(text[1:]) * 10**30), ("B", str.encode)])
def test_a_scan_goes_through_pages_of_number_and_binary_keys(kind, key_of):
    feed = Feed(
        prefix="c/", table="shop", mode="replace", snapshot=True, handler=lambda row: row | {"id": key_of(row["id"])}
    )
    stack = MemoryStack(feed, tables=[existing_table(key=("id", kind))])
    table = stack.account.dynamodb.tables["shop"]
    table.page_bytes = 400
    stack.load("c/1.csv", as_file(ROWS))
    next(iter(table.items.values()))["name"] = {"S": "edited"}
    report = stack.load("c/2.csv", as_file(ROWS))
    assert (report["compared_by"], report["changes"]["repaired"], report["unchanged"]) == ("scan", 1, 19)
