"""An XML file, and a loop by hand on ElementTree, which uses the same parser as bucketload.

`python -m benchmarks.speed.xml_files` measures the reader's memory.
"""

import tempfile
import tracemalloc
from datetime import date
from decimal import Decimal
from pathlib import Path
from xml.etree.ElementTree import iterparse

from boto3.dynamodb.types import TypeSerializer
from pydantic import BaseModel

from benchmarks.speed.file_to_item import Case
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


CASES = [
    Case("XML", ".xml", Feed(prefix="shop/", records="item", key="sku", model=model), write, by_hand)
    for model in (Product, None)
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, feed = Path(folder, "a.xml"), CASES[0].feed
        for records in (RECORDS, 10 * RECORDS):
            print(f"{records:,} records: the reader's peak is {peak_megabytes(write(path, records), feed):.1f} MB")


if __name__ == "__main__":
    main()
