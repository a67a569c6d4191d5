"""The guard learns from a feed's complete loads, and a stack and `testing.load` judge alike."""

import json
from dataclasses import replace
from random import Random

import pytest

from bucketload import Feed, Hold, Review
from bucketload.feeds import FeedError
from bucketload.jobs.review import shards
from bucketload.ledger.scopes.scope import Scope
from bucketload.testing import load
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without

pytestmark = pytest.mark.slow

FIRST = {
    key: row | {"name": f"Café {key}", "price": f"${row['price'] + 10}.50", "since": f"2020-03-{number % 9 + 4:02}"}
    for number, (key, row) in enumerate(products(200).items())
}
KEYS = list(FIRST)


def usual_nights(count, start=FIRST):
    """Each night three prices change."""
    nights = [start]
    for night in range(count):
        nights.append(changed(nights[-1], KEYS[3 * night :][:3], price=lambda price: price[:-1] + "9"))
    return nights


NIGHTS = usual_nights(5)
LAST = NIGHTS[-1]
BAD_FILES = {
    "cut": (
        without(LAST, KEYS[-16:]),
        "would shrink the feed by 16 of 200 items. In the last 5 loads it lost none",
    ),
    "grown": (
        LAST | {f"x{key}": LAST[key] | {"id": f"x{key}"} for key in KEYS[:60]},
        "would add 60 items to 200. In the last 5 loads it added none",
    ),
    "blank": (
        changed(LAST, KEYS[:80], name=""),
        "would erase name from 80 of 200 items. In the last 5 loads it was erased from none",
    ),
    "changed": (
        changed(LAST, KEYS[:80], price=lambda price: price[:-2] + "00"),
        "price changes in 80 of 200 items. In the last 5 loads it changed in at most 3",
    ),
    "cents": (
        changed(LAST, KEYS[-10:], price=lambda price: price.replace(".", "")),
        "price grows tenfold or more in 10 of 200 items, typically times 100. In the last 5 loads it did so in none",
    ),
    "zero": (
        changed(LAST, KEYS[:10], price="$0.00"),
        "price falls to zero in 10 of 200 items. In the last 5 loads it fell to zero in none",
    ),
    "garbled": (
        changed(LAST, KEYS[:2], name=lambda name: name.encode().decode("cp1252")),
        "name is newly garbled, as by a wrong encoding, in 2 of 200 items. In the last 5 loads it was garbled in none",
    ),
    "swapped": (
        changed(LAST, KEYS[:20], since=lambda day: f"2020-{day[-2:]}-03"),
        "since has day and month swapped in 20 of 200 items. In the last 5 loads they were swapped in none",
    ),
    "doubled": (
        LAST | {f"again {key}": row for key, row in LAST.items()},
        "200 of 400 rows repeat the key of another row. In the last 6 loads none did",
    ),
    "old": (
        changed(NIGHTS[1], ["p150"], name="new"),
        "the file is nearly a copy of an earlier one, and 4 newer files were loaded since",
    ),
}


def taught(nights=NIGHTS, **settings):
    stack = Catalogue(model=None, **settings)
    assert {stack.night(rows)["status"] for rows in nights} == {"succeeded"}
    return stack


def in_memory(feed, nights):
    last = None
    for rows in nights:
        last = load(feed, rows.values(), after=last)
    return last


def history_of(stack):
    return [item for item in stack.ledger.table.under("feed#c/", "history#") if "expires" not in item]


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_stack_and_a_test_hold_a_bad_file_in_the_same_words_however_often_it_is_sent(name, monkeypatch):
    (rows, reason), stack = BAD_FILES[name], taught()
    assert in_memory(stack.feeds[0], [*NIGHTS, rows]).held == [reason]
    # The counts of several shards have to add up to those of one.
    monkeypatch.setattr(shards, "shard_count", lambda *_, **__: 4)
    for _ in range(2):
        held = stack.night(rows)
        assert (held["status"], held["error"].partition(": ")[2], stack.writes) == ("held", reason, 0)
    assert stack.ledger.job(held["job"]).compared.shards == 4
    assert stack.approve(held)["status"] == "succeeded"


@pytest.mark.parametrize("name", ["grown", "changed", "cents", "zero", "garbled", "swapped", "old"])
def test_a_reviewed_feed_that_is_no_snapshot_learns_too(name):
    rows, reason = BAD_FILES[name]
    assert taught(snapshot=False, review=True).night(rows)["error"].endswith(reason)


def dearer(rows):
    return changed(rows, rows, price=lambda price: f"${float(price[1:]) + 1:.2f}")


def test_a_quiet_weekend_does_not_make_the_next_days_prices_look_wrong():
    nights = [FIRST, dearer(FIRST)]
    nights += [changed(nights[-1], ["p1"], name=f"quiet {day}") for day in range(4)]
    assert in_memory(Feed(prefix="", key="id", snapshot=True), [*nights, dearer(nights[-1])]).held == []


def test_an_approved_load_teaches_and_its_undo_makes_the_feed_forget():
    stack = taught()
    first = stack.approve(stack.night(dearer(LAST)))
    second = stack.night(dearer(dearer(LAST)))
    assert (second["status"], len(history_of(stack))) == ("succeeded", 8)
    for report in (second, first):
        assert stack.undo(report)["status"] == "succeeded"
    assert "In the last 5 loads it changed in at most 3" in stack.night(dearer(dearer(dearer(LAST))))["error"]


def test_an_approved_load_that_fails_teaches_nothing_until_it_is_retried():
    stack = taught()
    held = stack.night(dearer(LAST))

    def deny(operation, request, apply):
        if request.get("TableName") == stack.table and operation == "put_item":
            raise RuntimeError("the table is gone")
        return apply()

    stack.account.rule = deny
    failed = stack.approve(held)
    assert (failed["status"], len(history_of(stack))) == ("failed", 6)
    stack.account.rule = stack.count
    assert (stack.retry(failed)["status"], len(history_of(stack))) == ("succeeded", 7)


@pytest.mark.parametrize("name", ["cut", "blank"])
def test_one_approved_loss_and_its_repair_excuse_no_other(name):
    rows, _ = BAD_FILES[name]
    repaired = changed(LAST, ["p99"], price="$1.00")
    again = {key: row | {"price": repaired[key]["price"]} for key, row in rows.items()}
    (reason,) = in_memory(Feed(prefix="", key="id", snapshot=True), [*NIGHTS, rows, repaired, again]).held
    assert reason.endswith(". Only 1 of the last 7 loads did anything like that")


def test_a_size_that_swings_is_learned_but_steady_growth_excuses_no_loss():
    feed = Feed(prefix="", key="id", snapshot=True)

    def sized(counts):
        return [changed(products(count), ["p1"], name=f"night {night}") for night, count in enumerate(counts)]

    assert in_memory(feed, sized([1000, 1052, 991, 1047, 983, 1041, 975])).held == []
    assert "shrink the feed" in in_memory(feed, sized([800, 850, 900, 950, 1000, 1050, 975])).held[0]


def test_a_partner_with_twenty_items_is_held_neither_always_nor_never():
    feed, rows, random, last, held = Feed(prefix="", key="id", snapshot=True), products(20), Random(1), None, 0
    for _ in range(40):
        rows = changed(rows, random.sample(list(rows), random.randint(0, 5)), price=lambda price: price + 1)
        last = load(feed, rows.values(), after=last)
        held += bool(last.held)
    assert held <= 1
    assert load(feed, changed(rows, list(rows)[:5], price=0).values(), after=last).held
    assert load(feed, list(rows.values())[:15], after=last).held


@pytest.mark.parametrize(
    ("review", "name", "reasons"),
    [
        (Review(max_deleted=0.1), "cut", []),
        (Review(max_deleted=0.05), "cut", ["would delete 16 of 200 items"]),
        (Review(max_added=0.5), "grown", []),
        (Review(max_added=0.1), "grown", ["would add 60 items to 200"]),
        (Review(max_changed=0.5), "changed", []),
        (Review(max_changed=0.3), "changed", ["price changes in 80 of 200 items"]),
        (Review(max_changed=0.5), "cents", [BAD_FILES["cents"][1]]),
        (Review(max_changed=1), "cents", []),
        (Review(ignore=["price"]), "cents", []),
        (Review(ignore=["price"]), "old", []),
        (Review(ignore=["price"]), "blank", [BAD_FILES["blank"][1]]),
    ],
)
def test_a_users_limit_replaces_the_learned_one(review, name, reasons):
    feed = Feed(prefix="", key="id", snapshot=True, review=review)
    assert in_memory(feed, [*NIGHTS, BAD_FILES[name][0]]).held == reasons


def test_an_ignored_field_is_still_written():
    stack, rows = taught(review=Review(ignore=["price"])), BAD_FILES["cents"][0]
    assert (stack.night(rows)["changes"]["fields"], stack.stored()) == ({"price": 10}, rows)


@pytest.mark.parametrize("settings", [{"ignore": "price"}, {"ignore": ["prize"]}, {"max_added": 2}])
def test_a_wrong_limit_is_refused(settings):
    with pytest.raises(FeedError, match=next(iter(settings))):
        Feed(prefix="", key="id", model=Product, review=Review(**settings))


def test_a_rule_gets_the_last_fourteen_loads_and_the_ledger_holds_no_value():
    def rule(summary):
        raise Hold(json.dumps([past.fields for past in summary.history]))

    stack = taught(usual_nights(18))
    stack.feeds = [replace(stack.feeds[0], review=Review(rule=rule))]
    assert json.loads(stack.night(changed(usual_nights(18)[-1], ["p1"], name="x"))["error"].partition(": ")[2]) == (
        [{"price": 3}] * 14
    )
    assert len(history_of(stack)) == 15
    assert [value for value in ("Caf", "$", "2020-") if value in repr(history_of(stack))] == []


def test_a_feed_from_format_2_starts_with_fixed_limits_and_keeps_what_its_last_load_excused():
    stack = taught()
    scope = Scope(stack.ledger.table, "c/")
    for item in history_of(stack):
        scope.table.delete(scope.pk, item["sk"])
    scope.replace(scope.state().but(widespread=("changes:price",)))
    assert stack.night(without(LAST, KEYS[-30:]))["error"].endswith("would delete 30 of 200 items")
    rows = without(LAST, KEYS[-16:])
    for _ in range(3):
        assert stack.night(rows := dearer(rows))["status"] == "succeeded"
    assert "In the last 3 loads" in stack.night(changed(rows, KEYS[:60], name="other"))["error"]


def test_a_few_corrected_rejects_are_not_judged_by_a_whole_files_habits():
    stack, rows = Catalogue(), products(200)
    for night in range(4):
        stack.night(rows := changed(rows, [f"p{night}"], price=500))
    report = stack.night(changed(rows, KEYS[-6:], price="TBD"))
    fixed = stack.amend(report, stack.exported(report).replace('"TBD"', "7"))
    assert (fixed["status"], fixed["written"], len(history_of(stack))) == ("succeeded", 6, 5)


def test_a_result_does_not_change_so_several_nights_can_follow_it():
    feed = Feed(prefix="", key="id", snapshot=True)
    last = in_memory(feed, NIGHTS)
    cut = load(feed, BAD_FILES["cut"][0].values(), after=last)
    assert (len(cut.items), cut.report.deleted, len(last.items)) == (184, 16, 200)
    assert load(feed, BAD_FILES["cut"][0].values(), after=last) == cut
    assert load(feed, LAST.values(), after=last).report.unchanged == 200
    with pytest.raises(ValueError, match="either items or after"):
        load(feed, [], items=last.items, after=last)


def test_a_file_of_one_row_does_not_show_that_all_rows_usually_change():
    feed = Feed(prefix="", key="id", review=True)
    one_row = {"p1": dearer(LAST)["p1"]}
    assert "price changes in 199 of 200" in in_memory(feed, [*NIGHTS, one_row, dearer(LAST)]).held[0]


def test_fields_with_long_names_are_judged_and_learned_each_by_itself():
    feed, moving, still = Feed(prefix="", key="id", snapshot=True), "q" * 500 + "1", "q" * 500 + "2"
    nights = [changed(products(50), KEYS[:50], **{moving: 100 + night, still: 5}) for night in range(6)]
    last = in_memory(feed, nights)
    assert last.held == []
    (reason,) = load(feed, changed(nights[-1], KEYS[:50], **{still: 6}).values(), after=last).held
    assert reason.endswith("In the last 5 loads it changed in none")


def test_the_counts_of_a_wide_file_fit_in_the_ledger_however_many_bytes_its_names_take():
    stack, names = Catalogue(model=None), [f"{number:03}" + "\x01" * 197 for number in range(220)]
    for value in (1, 100):
        assert stack.night({"a": {"id": "a"} | dict.fromkeys(names, value)})["status"] == "succeeded"
    assert len(history_of(stack)) == 2


def test_a_file_without_records_teaches_a_feed_that_is_no_snapshot_nothing_in_a_test_either(tmp_path):
    # With fixed limits the last file passes. With learned ones it would be held.
    nights = [FIRST, {}, {}, {}, changed(FIRST, KEYS[:80], name="other")]
    stack, last = taught(nights, snapshot=False, review=True), None
    for rows in nights:
        (tmp_path / "a.csv").write_text(as_file(rows), encoding="utf-8")
        last = load(stack.feeds[0], tmp_path / "a.csv", after=last)
    assert (last.held, len(last.states["c/"].history), len(history_of(stack))) == ([], 2, 2)


def test_a_load_cannot_follow_that_of_another_feed_whose_items_it_would_take_for_its_own():
    other = load(Feed(prefix="other/", key="id", snapshot=True), FIRST.values())
    with pytest.raises(ValueError, match="the feed 'other/'"):
        load(Feed(prefix="c/", key="id", snapshot=True), FIRST.values(), after=other)
