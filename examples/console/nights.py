"""Generates three suppliers' nightly price lists, and loads them. Each supplier has one kind of trouble."""

import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bucketload.client import LocalFile, Report, Stack
from bucketload.local.deploy import list_feeds

FEEDS_FILE = Path(__file__).with_name("feeds.py")
# Acme's last file is held, some of Bolt's files have rejects, and one of Cedar's loads is undone.
SUPPLIERS = ("acme", "bolt", "cedar")
PRODUCTS = 200
MATERIALS = ("Brass", "Steel", "Oak", "Copper", "Nylon", "Zinc")
THINGS = ("hinge", "bracket", "handle", "hook", "clamp", "washer", "latch", "bolt")


def price_lists(supplier: str, nights: int) -> Iterator[str]:
    """Yields each night's CSV. A few products come, go or change each night."""
    chance = random.Random(supplier)

    def product(number: int) -> list[str]:
        name = f"{chance.choice(MATERIALS)} {chance.choice(THINGS)}, {chance.randrange(20, 200, 5)} mm"
        return [f"{supplier[0].upper()}-{number}", name, f"{chance.uniform(2, 60):.2f}", str(chance.randrange(500))]

    numbers = iter(range(1000, 1_000_000))
    rows = [product(next(numbers)) for _ in range(PRODUCTS)]
    for nights_left in reversed(range(nights)):
        sent = [row.copy() for row in rows]
        if supplier == "acme" and nights_left == 0:
            # The file is cut off, and some of its prices are in cents.
            sent = sent[: len(sent) * 4 // 5]
            for row in sent[::3]:
                row[2] = row[2].replace(".", "")
        if supplier == "bolt" and nights_left % 4 == 0:
            sent[20][2], sent[50][2], sent[90][3] = "on request", "n/a", "plenty"
        yield "sku,name,price,stock\n" + "".join('{},"{}",{},{}\n'.format(*row) for row in sent)
        for row in chance.sample(rows, chance.randint(2, 6)):
            row[2] = f"{float(row[2]) * chance.uniform(0.95, 1.1):.2f}"
        for row in chance.sample(rows, chance.randint(2, 6)):
            row[3] = str(chance.randrange(500))
        for _ in range(chance.randint(0, 2)):
            rows.pop(chance.randrange(1, len(rows)))
        rows += [product(next(numbers)) for _ in range(chance.randint(0, 3))]


def load_nights(stack: Stack, nights: int, suppliers: tuple[str, ...] = SUPPLIERS) -> Iterator[dict[str, Report]]:
    """Loads the nights up to today's, the suppliers side by side, and yields each night's reports by supplier."""
    list_feeds(stack.aws, stack.name)
    lists = {supplier: price_lists(supplier, nights) for supplier in suppliers}
    today = datetime.now(UTC).date()
    with tempfile.TemporaryDirectory() as folder:
        for nights_left in reversed(range(nights)):
            name = f"prices-{today - timedelta(days=nights_left)}.csv"
            files = [LocalFile(Path(folder, supplier), f"suppliers/{supplier}/{name}") for supplier in suppliers]
            for supplier, file in zip(suppliers, files, strict=True):
                file.path.write_text(next(lists[supplier]), encoding="utf-8")
            jobs = [stack.wait_for_upload(upload) for upload in list(stack.upload(files))]
            reports = {supplier: stack.wait(job) for supplier, job in zip(suppliers, jobs, strict=True)}
            if "cedar" in reports and nights_left == 2:
                undo = stack.undo(reports["cedar"].job, reason="Cedar sent next month's prices too early")
                stack.wait(stack.wait_for_start(undo))
            yield reports
