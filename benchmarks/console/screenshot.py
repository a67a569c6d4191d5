"""The README's screenshot: the page of the file that `make console` holds."""

from benchmarks.publish import DOCS
from bucketload.console import links
from bucketload.console.on_this_machine import serving
from examples.console.demo import NIGHTS
from examples.console.nights import FEEDS_FILE, load_nights
from tests.support.browser import signed_in
from tests.support.stacks import deployed


def main() -> None:
    with deployed(FEEDS_FILE) as local, serving(local.stack) as address:
        *_, tonight = load_nights(local.stack, NIGHTS, ("acme",))
        assert tonight["acme"].status == "held"
        with signed_in(address, device_scale_factor=1.5) as page:
            page.goto(links.job(tonight["acme"].job))
            page.screenshot(path=DOCS / "img/console.png")


if __name__ == "__main__":
    main()
