"""Headless Chromium, for the console's tests and for its screenshot."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
NO_CHROMIUM = "this needs chromium or google-chrome on the PATH"
DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 390, "height": 844}


@contextmanager
def signed_in(address, **options):
    """Yields a browser's page that has opened the console's one-time address."""
    assert CHROMIUM, NO_CHROMIUM
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
        page = browser.new_page(base_url=address.partition("?")[0], viewport=DESKTOP, **options)
        page.goto(address)
        yield page
