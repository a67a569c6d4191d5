"""XML from file to item, beside a loop by hand on ElementTree, which uses the same parser.

Run it with `python -m benchmarks.speed.xml_files`.
"""

import tempfile
import tracemalloc
from datetime import date
from decimal import Decimal
from pathlib import Path
from xml.etree.ElementTree import iterparse

from boto3.dynamodb.types import TypeSerializer
from pydantic import BaseModel

from benchmarks.speed import file_to_item
from benchmarks.speed.measuring import microseconds
from benchmarks.speed.reading_by_hand import Records, count
from bucketload import Feed
from bucketload.reading import open_source

RECORDS = 5000


class Product(BaseModel):
    sku: str
    title: str
    brand: str
    price: Decimal
    stock: int
    added: date
    tag: list[str]


def write(path: Path, records: int) -> Path:
    items = (
        f'<item sku="A{n}">\n <title>Hammer {n}</title>\n <brand>Acme</brand>\n <price>{n % 900}.50</price>\n'
        f" <stock>{n % 70}</stock>\n <added>2026-01-{n % 28 + 1:02}</added>\n <tag>new</tag><tag>red</tag>\n</item>\n"
        for n in range(records)
    )
    path.write_text(f"<shop>{''.join(items)}</shop>")
    return path


def by_hand(path: Path, feed: Feed) -> Records:
    serialize = TypeSerializer().serialize
    for _, element in iterparse(path):
        if element.tag == "item":
            record = {child.tag: child.text for child in element} | element.attrib
            record["tag"] = [tag.text for tag in element.findall("tag")]
            element.clear()
            if feed.model:
                record = feed.model.model_validate(record).model_dump(exclude_none=True)
                record["added"] = record["added"].isoformat()
            yield {name: serialize(value) for name, value in record.items()}


def peak_megabytes(path: Path, feed: Feed) -> float:
    tracemalloc.start()
    with path.open("rb") as file:
        count(open_source(file, path.name, feed.read_options()).rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(path: Path, feed: Feed) -> str:
    ours = min((file_to_item.ours(path, feed, RECORDS) for _ in range(3)), key=lambda figures: figures["all"])
    hand = min(microseconds(RECORDS, lambda: count(by_hand(path, feed))) for _ in range(3))
    return f"{ours['all']:.1f} µs a record, {ours['planner']:.1f} of them in the planner; by hand {hand:.1f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "a.xml"), RECORDS)
        for model in (None, Product):
            feed = Feed(prefix="shop/", records="item", key="sku", model=model)
            print("With a model:" if model else "Without a model:", compare(path, feed))
        for records in (RECORDS, 10 * RECORDS):
            print(f"{records:,} records: the reader's peak is {peak_megabytes(write(path, records), feed):.1f} MB")


if __name__ == "__main__":
    main()
