import pytest

from bucketload.records.sampling import RecordWeight
from bucketload.table.items.changes import Change, Kind, Membership
from tests.support.change_files import ChangeFeed


def test_the_estimate_counts_the_looks_for_tombstones_as_the_bill_does():
    rows = [(number, 1, "x") for number in range(500)]
    plain, deleting = (ChangeFeed(deletes=deletes).send(*rows) for deletes in (False, True))
    billed = deleting["usd_by_service"]["Ledger"] - plain["usd_by_service"]["Ledger"]
    estimated = deleting["estimate"]["usd_by_service"]["Ledger"] - plain["estimate"]["usd_by_service"]["Ledger"]
    assert billed > 0
    assert estimated == pytest.approx(billed, rel=0.05)


def test_the_weight_of_a_handlers_results_counts_deletes_and_each_group_once():
    group, weight = Membership(members=[{}, {}]), RecordWeight(None, blind=False, records=2)
    weight.add([Change({}, 1, (), None, Kind.DELETE), Change({}, 1, (), None, group=group)])
    weight.add([Change({}, 1, (), None, group=group)])
    assert (weight.items, weight.deletes, weight.groups) == (3, 1, 1)
