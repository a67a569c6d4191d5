"""XML, fixed width, Avro and .xls from the file to its items, each beside a loop by hand on the same parser."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed import avro_and_xls, file_to_item, fixed_width, xml_files
from benchmarks.speed.file_to_item import Case
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, microseconds, ratio
from benchmarks.speed.order_files import scratch
from benchmarks.speed.reading_by_hand import count

CASES = [*xml_files.CASES, *fixed_width.CASES, *avro_and_xls.CASES]
WARM_UP, RECORDS = 30, 100_000
# A sheet of an .xls file holds 65,536 rows.
FEWER = {".xls": 60_000}


def _kind(case: Case) -> str:
    return "Typed" if case.feed.model else "Text"


def _records(case: Case) -> int:
    return scaled(FEWER.get(case.format, RECORDS))


def _files(case: Case, folder: Path) -> Iterator[tuple[Path, int]]:
    for records in (WARM_UP, _records(case)):
        path = folder / f"{_kind(case)}-{records}{case.extension}"
        case.write(path, records)
        yield path, records


def _measure(place: int, folder: Path) -> Figures:
    """Returns the figures of the last file. The one before it only warms up both sides."""
    case = CASES[place]
    for path, records in _files(case, folder):
        found = file_to_item.ours(path, case.feed, records)
        found["by hand"] = microseconds(records, partial(count, case.by_hand(path, case.feed)))
    return found


def main() -> None:
    labels = [(case.format, _kind(case)) for case in CASES]
    found = in_fresh_processes({label: partial(_measure, place, scratch()) for place, label in enumerate(labels)})
    rows = [
        [
            *label,
            f"{_records(case):,}",
            *(figure(one[part]) for part in ("all", "planner", "by hand")),
            ratio(one["all"], one["by hand"]),
        ]
        for case, (label, one) in zip(CASES, found.items(), strict=True)
    ]
    header = ["Format", "Feed", "Records", "bucketload", "Its planner", "By hand", "Ratio"]
    publish("reference/performance.md", "other formats", table(header, rows, 2))
