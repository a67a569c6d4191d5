"""The overview, a feed, an item and the list of decisions."""

import re
from html import escape, unescape

import pytest

from bucketload import Feed
from bucketload.console import links
from bucketload.console.pages import audit
from bucketload.jobs.late.step import check_deadlines
from bucketload.ledger.scopes.known_scopes import add_scope
from tests.support.console import console_for
from tests.support.partners import PREFIX, Marketplace
from tests.support.reads import client_of

PRICES = {f"p{number}": number + 1 for number in range(30)}
MARKUP = "<img src=x>"
ACME = "suppliers/acme/"


def market(**settings):
    memory = Marketplace(Feed(prefix="raw/", key="id"), snapshot=True, expected="0 6 * * *", **settings)
    check_deadlines(memory.services, "alarms", "shop")
    return memory


def read(memory, address, status=200):
    response = console_for(client_of(memory)).get(address)
    assert response.status_code == status
    return response.text


def requests_for(memory, address):
    before = memory.account.calls.total()
    read(memory, address)
    return memory.account.calls.total() - before


def next_page(page):
    found = re.search(r'href="([^"]+)" rel="next"', page)
    return found and unescape(found[1])


def test_the_first_minutes_after_a_deploy_show_the_files_that_have_arrived():
    memory = Marketplace(snapshot=True)
    assert "within five minutes of a deploy" in read(memory, "/")
    assert "No decisions yet" in read(memory, "/decisions")
    assert "such as a product" in read(memory, "/item")
    memory.send("acme", PRICES)
    held = memory.send("acme", {"p1": 2})
    assert links.job(held["job"]) in read(memory, "/").partition("<h2>Feeds")[0]
    assert "Loads over time" in read(memory, links.feed(ACME))


def test_held_late_and_failed_come_first_and_a_later_load_clears_a_failure():
    memory = market()
    assert "Nothing is held, late or failed" in read(memory, "/")
    memory.send("slow", PRICES)
    memory.account.sleep(2 * 86400)
    memory.send("acme", PRICES)
    memory.send("acme", {"p1": 2})
    memory.send("broken", "other\n1\n")
    memory.load("raw/bad.csv", "other\n1\n")

    def first():
        return re.findall(r"status-(\w+)", read(memory, "/").partition("<h2>Feeds")[0])

    assert first() == ["held", "late", "refused", "refused"]
    memory.load("raw/good.csv", "id\n1\n")
    assert first() == ["held", "late", "refused"]
    assert all(key in read(memory, links.feed("raw/")) for key in ("raw/bad.csv", "raw/good.csv"))


@pytest.mark.parametrize("settings", [{}, {"mode": "merge"}])
def test_a_partners_chart_has_its_own_loads_even_if_they_are_undone_or_held(settings):
    memory = market(**settings)
    memory.send("acme", PRICES)
    memory.send("other", {"x": 1})
    memory.undo(memory.send("acme", PRICES | {"p1": 3, "new": 1}, approve=True))
    memory.send("acme", {"p1": 2})
    page = read(memory, links.feed(ACME))
    assert "Added, oldest first: 30, 1, 0" in page
    assert "Changed, oldest first: 0, 1, " in page
    assert re.findall(r"<td><span class=\"status status-(\w+)", page) == ["held", "undone", "succeeded"]


def test_an_item_has_its_value_and_its_history_and_a_wrong_name_keeps_the_form():
    memory = market()
    memory.send("acme", PRICES)
    memory.send("acme", PRICES | {"p1": 3}, approve=True)
    page = read(memory, links.item(ACME, "p1", ""))
    assert re.search(r">price</th><td[^>]*><code>2</code></td><td[^>]*><code>3<", page)
    assert "suppliers/acme/2.csv</a>, line 3" in page
    assert "No such item" in read(memory, links.item(ACME, "nope"), 404)
    assert 'value="nope/"' in read(memory, links.item("nope/", "p1"), 400)
    assert "no feed or partner" in read(memory, links.feed("nope/"), 404)


def test_decisions_are_paged_within_their_filter(monkeypatch):
    monkeypatch.setattr(audit, "DECISIONS_IN_A_PAGE", 1)
    memory = market()
    for supplier in ("acme", "bolt", "acme"):
        memory.undo(memory.send(supplier, PRICES))
    first = read(memory, links.decisions(feed=ACME))
    second = read(memory, next_page(first))
    assert ("acme/3.csv" in first, "acme/1.csv" in second, next_page(second)) == (True, True, None)
    assert "no feed or partner" in read(memory, links.decisions(feed="nope"), 404)


def test_markup_in_names_keys_values_and_reasons_stays_text():
    memory, name = market(), f'">{MARKUP}'
    label = f"suppliers/{name}/"
    memory.send(name, PRICES | {MARKUP: 1})
    held = memory.send(name, {"p1": 2})
    memory.run({"approve": held["job"], "decision": {"who": MARKUP, "reason": MARKUP}})
    memory.send(name, f"{MARKUP}\n1\n")
    memory.load("raw/1.csv", f"id,{MARKUP}\n1,{MARKUP}\n")
    addresses = ["/", "/decisions", links.overview(search=name), links.feed(PREFIX, search=name), links.feed(label)]
    for address in [*addresses, links.item(label, MARKUP), links.item("raw/", 1), links.decisions(feed=label)]:
        page = read(memory, address)
        assert (escape(MARKUP) in page, MARKUP in page) == (True, False), address


def test_ten_thousand_partners_are_read_in_pages():
    memory = market()
    memory.send("acme", PRICES)
    addresses = ["/", links.feed(PREFIX), links.overview(search="n0999"), links.feed(ACME)]
    few = [requests_for(memory, address) for address in addresses]
    for number in range(9_999):
        add_scope(memory.ledger.table, memory.feeds[0].for_scope({"supplier": f"n{number:05}"}), 0)
    many = [requests_for(memory, address) for address in addresses]
    assert max(more - fewer for fewer, more in zip(few, many, strict=True)) <= 8
    page = read(memory, next_page(read(memory, links.feed(PREFIX, search="n099"))))
    assert re.findall(r">(n\d+)</a>", page) == [f"n{number:05}" for number in range(9950, 9999)]


def test_other_partners_jobs_cost_a_partners_page_no_requests():
    memory = market()
    memory.send("acme", PRICES)
    alone = requests_for(memory, links.feed(ACME))
    for number in range(40):
        memory.send(f"n{number}", {"a": 1})
    assert requests_for(memory, links.feed(ACME)) == alone
