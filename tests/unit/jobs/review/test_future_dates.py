"""A file with a mistyped date does not shut later files out in silence."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.catalogue import Catalogue, changed, products

ROUTES = pytest.mark.parametrize(
    "settings", [{}, {"snapshot": False, "review": True}, {"snapshot": False}], ids=["snapshot", "reviewed", "direct"]
)


def send(stack, days_ahead, name):
    day = datetime.fromtimestamp(stack.account.now(), UTC) + timedelta(days=1 + days_ahead)
    return stack.night(changed(products(3), ["p1"], name=name), f"{day:%Y-%m-%d}")


@ROUTES
def test_a_date_over_31_days_ahead_is_refused(settings):
    report = send(Catalogue(dated="%Y-%m-%d", **settings), 33, "typo")
    assert (report["status"], "over 31 days ahead" in report["error"]) == ("refused", True)


@ROUTES
def test_a_later_upload_that_loses_to_a_file_dated_in_the_future_is_refused(settings):
    stack = Catalogue(dated="%Y-%m-%d", **settings)
    typo = send(stack, 20, "typo")
    refused = send(stack, 0, "good")
    assert (refused["status"], typo["key"] in refused["error"], stack.writes) == ("refused", True, 0)
    if stack.feeds[0].reviewed:
        assert f"undo {typo['job']}" in refused["error"]
        stack.undo(typo)
        assert stack.retry(refused)["status"] == "succeeded"
    else:
        assert send(stack, 18, "good")["status"] == "succeeded"
    assert stack.stored()["p1"]["name"] == "good"


@ROUTES
def test_an_old_file_is_only_superseded_once_that_date_has_come(settings):
    stack = Catalogue(dated="%Y-%m-%d", **settings)
    send(stack, 1, "tomorrow's")
    report = send(stack, -3, "old")
    assert (report["status"], report["superseded"]) == ("succeeded", 3)


def test_a_held_upload_is_refused_if_a_file_dated_in_the_future_is_approved_before_it():
    stack, rows = Catalogue(dated="%Y-%m-%d", snapshot=False, review=True), products(20)
    stack.night(rows, "2027-01-10")
    typo = stack.night(changed(rows, rows, name="typo"), "2027-02-11")
    good = stack.night(changed(rows, rows, name="good"), "2027-01-12")
    assert stack.approve(typo)["status"] == "succeeded"
    refused = stack.approve(good)
    assert (refused["status"], typo["key"] in refused["error"]) == ("refused", True)
    stack.undo(typo)
    assert (stack.retry(refused)["status"], stack.stored()["p1"]["name"]) == ("succeeded", "good")
