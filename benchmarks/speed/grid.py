"""Each format, typed and plain, narrow and wide, small and large: from the file to its items, `check` and `new`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed import commands, feeds, file_to_item, reading_by_hand
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, microseconds, ratio
from benchmarks.speed.order_files import (
    BY_PEOPLE,
    CSV,
    DYNAMODB,
    EXCEL,
    FORMATS,
    JSON_ARRAY,
    OrderFile,
    scratch,
    write_missing,
)
from bucketload import Feed

WARM_UP, SMALL = 30, 1000
LARGE = 1_000_000
# Wide files of these formats would take half an hour more, so they have fewer records.
FEWER_IF_WIDE = {BY_PEOPLE: 100_000, JSON_ARRAY: 100_000, DYNAMODB: 100_000, EXCEL: 30_000}
# The most records for `check` and `new`, except on clean, narrow CSV.
FOR_COMMANDS = 100_000
BARE_READERS = {"openpyxl": reading_by_hand.openpyxl_rows, "python-calamine": reading_by_hand.calamine_rows}


class Cell(NamedTuple):
    kind: str
    width: str
    format: str
    folder: Path

    def __str__(self) -> str:
        return f"{self.kind} {self.width} {self.format}"

    @property
    def feed(self) -> Feed:
        prefix = f"{self.kind}/{self.width}/{'dynamodb/' * (self.format == DYNAMODB)}"
        return next(feed for feed in feeds.FEEDS if feed.prefix == prefix)

    @property
    def large(self) -> int:
        return scaled(FEWER_IF_WIDE.get(self.format, LARGE) if self.width == "wide" else LARGE)

    @property
    def for_commands(self) -> int:
        return self.large if (self.format, self.width) == (CSV, "narrow") else min(self.large, scaled(FOR_COMMANDS))

    def file(self, records: int) -> OrderFile:
        return OrderFile(self.format, self.width, records, self.folder)


def _ours(cell: Cell) -> Figures:
    def measure(records: int) -> Figures:
        return file_to_item.ours(cell.file(records).path, cell.feed, records)

    if cell.kind == "typed":
        file_to_item.assert_same_items(cell.format, cell.file(WARM_UP).path, cell.feed)
    measure(WARM_UP)
    return {"small": measure(SMALL)["all"], **measure(cell.large)}


def _by_hand(cell: Cell) -> Figures:
    def measure(records: int) -> Figures:
        return file_to_item.by_hand(cell.format, cell.file(records).path, cell.feed, records)

    measure(WARM_UP)
    found = {"small": measure(SMALL)["all"], **measure(cell.large)}
    if cell.format == EXCEL and cell.kind == "plain":
        for name, rows in BARE_READERS.items():
            found[name] = _warm(cell, cell.large, lambda path, rows=rows: reading_by_hand.count(rows(path)))
    return found


def _commands(cell: Cell) -> Figures:
    check = partial(commands.check, prefix=cell.feed.prefix, feeds=cell.folder / "feeds.py")
    found = {"small": _warm(cell, SMALL, check), "check": _warm(cell, cell.for_commands, check)}
    # `new` takes no feed, so it cannot be told that a file is DynamoDB JSON.
    if cell.kind == "typed" and cell.format != DYNAMODB:
        found["new"] = _warm(cell, cell.for_commands, commands.new)
    return found


def _warm(cell: Cell, records: int, work: Callable[[Path], int]) -> float:
    work(cell.file(WARM_UP).path)
    return microseconds(records, partial(work, cell.file(records).path))


def main() -> None:
    cells = [
        Cell(kind, width, format, scratch())
        for kind in ("typed", "plain")
        for width in feeds.MODELS
        for format in FORMATS
        # Without a model, its dates and numbers are text like any other.
        if (kind, format) != ("plain", BY_PEOPLE)
    ]
    shutil.copy(feeds.__file__, scratch())
    write_missing(cell.file(size) for cell in cells for size in (WARM_UP, SMALL, cell.large, cell.for_commands))
    sides = {"bucketload": _ours, "by hand": _by_hand, "commands": _commands}
    found = in_fresh_processes({(cell, side): partial(work, cell) for cell in cells for side, work in sides.items()})

    rows: dict[str, list[list[str]]] = {"typed": [], "plain": [], "commands": [], "excel": []}
    for cell in cells:
        ours, theirs, command = (found[cell, side] for side in sides)
        label = [cell.format, str(len(feeds.MODELS[cell.width].model_fields))]
        large = [f"{cell.large:,}", *map(figure, (ours["all"], ours["planner"], theirs["all"]))]
        ratios = [ratio(ours[size], theirs[size]) for size in ("all", "small")]
        rows[cell.kind].append([*label, *large, *ratios])
        if cell.kind == "typed":
            plain = found.get((cell._replace(kind="plain"), "commands"))
            rows["commands"].append(
                [
                    *label,
                    f"{cell.for_commands:,}",
                    figure(command["check"]),
                    ratio(command["check"], theirs["all"]),
                    figure(command["small"]),
                    "" if plain is None else figure(plain["check"]),
                    "" if cell.format == DYNAMODB else figure(command["new"]),
                ]
            )
        elif cell.format == EXCEL:
            readers = (figure(theirs[name]) for name in BARE_READERS)
            against = (ratio(ours[part], theirs["openpyxl"]) for part in ("planner", "all"))
            rows["excel"].append([label[1], *readers, *against])

    to_item = ["Format", "Fields", "Records", "bucketload", "Its planner", "By hand", "Ratio", f"Ratio at {SMALL:,}"]
    headers = {
        "typed": to_item,
        "plain": to_item,
        "commands": [*to_item[:3], "`check`", "Ratio to by hand", f"At {SMALL:,}", "Plain feed", "`new`"],
        "excel": ["Fields", *BARE_READERS, "Planner, to openpyxl", "File to item, to openpyxl"],
    }
    for name, header in headers.items():
        publish("reference/performance.md", name, table(header, rows[name]))
