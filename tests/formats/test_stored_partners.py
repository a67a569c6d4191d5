"""What partners, the guard, decisions, erasures and retirements have stored goes on working."""

import pytest

from tests.formats.partners import CUT, night, restore
from tests.formats.test_stored_history import RECORDED
from tests.support.reads import client_of

PARTNERS = {version: stored["partners"] for version, stored in RECORDED.items() if "partners" in stored}


@pytest.fixture(params=PARTNERS)
def restored(request):
    return restore(PARTNERS[request.param])


def test_the_learned_limits_still_hold_a_small_cut_which_can_be_approved(restored):
    stack, jobs = restored
    assert "In the last 4 loads" in stack.send("acme", CUT | {"a0": 6})["error"]
    assert stack.approve(jobs["held"])["deleted"] == 4


def test_a_partners_index_serves_its_next_file_and_its_items_stay_its_own(restored):
    stack, jobs = restored
    assert stack.send("acme", night(6))["unchanged"] == 39
    assert [reject.record["id"] for reject in stack.rejects(jobs["rejected"])] == ["a1"]
    assert stack.send("new", {"a1": 3, "d": 3})["rejected"] == 1
    assert stack.send("ACME", {"e": 3})["status"] == "refused"


def test_an_erased_key_stays_out_and_the_decisions_are_listed(restored):
    stack, _ = restored
    assert (stack.send("no#1", {"b": 2, "erased": 2})["skipped"], stack.prices("no#1")) == (1, {"b": 2})
    assert {decision.action for decision in client_of(stack).audit().decisions} == {"erase", "retire"}


def test_a_load_and_a_retirement_can_be_undone(restored):
    stack, jobs = restored
    assert [stack.undo(jobs[name])["status"] for name in ("last", "retirement")] == ["succeeded"] * 2
    assert (stack.prices("acme"), stack.prices("gone")) == (night(4), {"c": 3})
