"""The console in headless Chromium, on a local stack with the last nights of `make console`."""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from bucketload.console import links
from bucketload.console.on_this_machine import serving
from examples.console.nights import FEEDS_FILE, load_nights
from tests.support.browser import CHROMIUM, DESKTOP, NO_CHROMIUM, PHONE, signed_in
from tests.support.stacks import deployed, eventually

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason=NO_CHROMIUM)
ACME, KEY = "suppliers/acme/", "A-1000"


@pytest.fixture(scope="module")
def stack():
    with deployed(FEEDS_FILE) as local:
        yield local.stack


@pytest.fixture(scope="module")
def tonight(stack):
    """The guard knows what is usual after three loads, so the fourth night's page has its charts."""
    *_, reports = load_nights(stack, 4)
    assert [report.status for report in reports.values()] == ["held", "partial", "succeeded"]
    return reports


@pytest.fixture(scope="module")
def page(stack):
    with serving(stack) as address, signed_in(address) as page:
        yield page


def faults(page):
    """Returns what is wrong with the open page, on a phone and on a desktop."""
    found = []
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            found.append(f"it scrolls sideways at {size['width']} px")
        results = Axe().run(page).response
        found += [
            f"{violation['id']} at {size['width']} px: {violation['nodes'][0]['html']}"
            for violation in results["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    return found


def test_every_page_is_accessible_and_fits_a_phone(page, tonight):
    held, partial = tonight["acme"].job, tonight["bolt"].job
    addresses = [
        links.overview(),
        links.overview(search="ac"),
        links.feed("suppliers/{supplier}/"),
        links.feed("suppliers/cedar/"),
        *(links.job(held, below) for below in ("", "changes", "approve")),
        *(links.job(partial, below) for below in ("", "rejects", "undo")),
        links.item(ACME, KEY),
        links.decisions(),
    ]
    found = {}
    for address, status in (dict.fromkeys(addresses, 200) | {links.job("none"): 404}).items():
        assert page.goto(address).status == status, address
        found[address] = faults(page)
    assert {address: wrong for address, wrong in found.items() if wrong} == {}


def decide(page, action, reason):
    page.get_by_role("link", name=action, exact=True).click()
    expect(page.get_by_role("heading", name="What will happen")).to_be_visible()
    page.get_by_label("Reason").fill(reason)
    page.get_by_role("button", name=action).click()


def look_up(page):
    page.get_by_role("link", name="Look up an item").first.click()
    page.get_by_label("Feed or partner").fill(ACME)
    page.get_by_label("Key", exact=True).fill(KEY)
    page.keyboard.press("Enter")
    return page.get_by_role("row", name="price").first


def test_a_person_finds_a_held_file_approves_it_looks_up_an_item_and_undoes_the_load(page, stack, tonight):
    held, usual_price = tonight["acme"], stack.get(ACME, KEY)["price"]
    price_in_cents = str(int(usual_price * 100))

    page.goto(links.overview())
    page.get_by_role("link", name=f"Review {held.key}").click()
    expect(page.get_by_role("heading", name="Why this file is held")).to_be_visible()
    page.get_by_role("link", name="price", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text(KEY)
    expect(page.get_by_role("main")).to_contain_text(price_in_cents)
    page.go_back()

    decide(page, "Approve", "Acme says <b>these</b> are right")
    eventually(lambda: stack.report(held.job).status == "succeeded", "the approved load")
    expect(look_up(page)).to_contain_text(price_in_cents)

    page.get_by_role("link", name=held.key).click()
    decide(page, "Undo", "They were in cents after all")
    eventually(lambda: stack.report(held.job).status == "undone", "the undo")
    expect(look_up(page)).to_contain_text(f"{usual_price.normalize():f}")

    page.get_by_role("link", name="Decisions").click()
    for reason in ("Acme says <b>these</b> are right", "They were in cents after all"):
        expect(page.get_by_role("main")).to_contain_text(reason)
