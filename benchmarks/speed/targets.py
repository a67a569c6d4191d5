"""The targets, with the figures that the other benchmarks have published."""

import math
from functools import partial

from benchmarks.publish import publish, published, table
from benchmarks.speed.measuring import figure
from benchmarks.speed.order_files import CSV, EXCEL, JSON_LINES, PARQUET
from benchmarks.speed.tasks import KEYED, KINDS

# Each format's name in a sentence, and in its row of the table.
OTHER_FORMATS = {"XML": "XML", "fixed width": "Fixed width", "Avro": "Avro", "`.xls`": ".xls"}


def _number(page: str, name: str, *row: str, column: str = "Ratio") -> float:
    cell = published(page, name, row, column)
    return math.nan if cell == "failed" else float(cell.replace(",", ""))


def main() -> None:
    speed, bill = (
        partial(_number, "reference/performance.md"),
        partial(_number, "reference/cost.md", "bill", "Times the floor"),
    )
    typed = {format: speed("typed", format, "10", column="bucketload") for format in (CSV, JSON_LINES, PARQUET)}
    bare_excel = speed("excel", "10", column="File to item, to openpyxl")
    targets = [
        ("A typed record from CSV to its item", "The loop by hand", 1.25, speed("typed", CSV, "10")),
        *((f"The same from {format}", "CSV", 1.3, typed[format] / typed[CSV]) for format in (JSON_LINES, PARQUET)),
        *(
            (f"A typed record from {name} to its item", "The loop by hand", 1.5, speed("other formats", row, "Typed"))
            for name, row in OTHER_FORMATS.items()
        ),
        ("A typed record from Excel to its item", "The loop by hand, on openpyxl", 1, speed("typed", EXCEL, "10")),
        ("A plain record from Excel to its item", "openpyxl, only reading", 1, bare_excel),
        *(
            (f"A keyed write, {kind.lower()}", "A conditional `put_item` loop", 0.5, speed("tasks", KEYED, kind))
            for kind in KINDS
        ),
        *(
            (f"An unchanged record of a snapshot, {kind.lower()}", "`batch_writer`", most, speed("unchanged", kind))
            for kind, most in zip(KINDS, (0.3, 1 / 3), strict=True)
        ),
        ("The time of a ten-row snapshot", "A direct load", 3, speed("latency", "Ten rows")),
        ("[The bill](cost.md#the-bill) without a key", "The writes alone", 1.02, bill(column="Without a key")),
        ("The bill with a key", "The writes alone", 1.04, bill(column="With a key")),
    ]
    rows = [
        [name, beside, figure(most, 2), figure(found, 3 if 1 < most < 1.1 else 2), "Yes" if found <= most else "**No**"]
        for name, beside, most, found in targets
    ]
    publish("reference/performance.md", "targets", table(["Figure", "Against", "At most", "Ratio", "Met"], rows, 2))
