"""The time that each page of the console takes on a local stack, at a small and at a large size."""

import statistics
import time
from itertools import islice

import requests
from boto3.dynamodb.types import TypeSerializer

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from bucketload.console import links
from bucketload.console.on_this_machine import serving
from examples.console.nights import FEEDS_FILE, load_nights
from tests.support.stacks import Deployed, deployed

NIGHTS, RUNS = 4, 3
# Each size is a number of partners, and the number of new items in a held file.
SIZES = {"Small": (3, 100), "Large": (scaled(10_000), scaled(30_000))}
FEED = "suppliers/{supplier}/"


def held_job(local: Deployed, items: int) -> str:
    """Returns a job that would replace all of a partner's items. It also has a reject for every 50 new items."""
    rows = [f"N-{number},Product {number},5.50,1\n" for number in range(items)]
    rows += [f"R-{number},Product {number},on request,1\n" for number in range(items // 50)]
    report = local.load(
        f"suppliers/bolt/{items}-{time.strftime('%Y-%m-%d')}.csv", "sku,name,price,stock\n" + "".join(rows)
    )
    assert (report["status"], report["changes"]["added"]) == ("held", items), report
    return report["job"]


def list_partners(local: Deployed, count: int) -> None:
    """Copies a real partner's entry in the ledger under other names, since so many loads would take hours here."""
    ledger, dynamodb = local.outputs["LedgerTable"], local.aws.dynamodb
    items = local.items(table=ledger)
    entry = next(item for item in items if item["pk"].startswith("scopes#") and item["sk"] == "scope#cedar")
    names = (f"partner-{number}" for number in range(count - 3))
    copies = (entry | {"sk": f"scope#{name}", "label": f"suppliers/{name}/"} for name in names)
    while batch := [{"PutRequest": {"Item": TypeSerializer().serialize(copy)["M"]}} for copy in islice(copies, 25)]:
        assert not dynamodb.batch_write_item(RequestItems={ledger: batch}).get("UnprocessedItems")


def pages(job: str) -> dict[str, str]:
    return {
        "Overview": links.overview(),
        "A feed with partners": links.feed(FEED),
        "A partner": links.feed("suppliers/bolt/"),
        "A held job": links.job(job),
        "Before approving": links.job(job, "approve"),
        "Its changes": links.job(job, "changes"),
        "Its rejects": links.job(job, "rejects"),
        "An item": links.item("suppliers/bolt/", "B-1000"),
        "Decisions": links.decisions(),
    }


def seconds(browser: requests.Session, address: str) -> float:
    began = time.perf_counter()
    browser.get(address).raise_for_status()
    return time.perf_counter() - began


def main() -> None:
    rows: dict[str, list[str]] = {}
    with deployed(FEEDS_FILE) as local, serving(local.stack) as address, requests.Session() as browser:
        list(load_nights(local.stack, NIGHTS))
        browser.get(address)
        root = address.partition("/?")[0]
        for partners, items in SIZES.values():
            job = held_job(local, items)
            list_partners(local, partners)
            for name, path in pages(job).items():
                median = statistics.median(seconds(browser, root + path) for _ in range(RUNS))
                rows.setdefault(name, []).append(f"{median:.2f} s")
    header = ["Page", *(f"{partners:,} partners, {items:,} new items" for partners, items in SIZES.values())]
    publish("reference/performance.md", "console-pages", table(header, ([name, *row] for name, row in rows.items())))


if __name__ == "__main__":
    main()
