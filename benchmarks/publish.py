"""Writes a result into its place in the docs, between `<!-- name -->` and `<!-- /name -->`, and reads it back."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.scale import SCALE

DOCS = Path(__file__).parents[1] / "docs"
README = "../README.md"
# A trial run's pages, which last only as long as the run.
_drafts: dict[str, str] = {}


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """The columns after the first few hold figures, and are set to the right."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def publish(page: str, name: str, content: str) -> None:
    print(f"\n{content}\n", flush=True)
    before, _, after = _split(page, name)
    text = f"{before}\n{content}\n{after}"
    if SCALE == 1:
        (DOCS / page).write_text(text, encoding="utf-8")
    else:
        _drafts[page] = text


def published(page: str, name: str, row: Sequence[str], column: str) -> str:
    """A cell of a table. `row` is its row's first cells, of which a blank one stands for the one above."""
    lines = _split(page, name)[1].strip().splitlines()
    rows, label = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines], row
    for cells in rows[2:]:
        label = [cell or above for cell, above in zip(cells, label, strict=False)]
        if label == list(row) and column in rows[0]:
            return cells[rows[0].index(column)].strip("*")
    raise LookupError(f"the table {name!r} in {page} has no {column!r} for {list(row)}. Run its benchmark first")


def _split(page: str, name: str) -> tuple[str, str, str]:
    """The page up to the first mark, between the marks, and from the second."""
    text = _drafts.get(page) or (DOCS / page).read_text(encoding="utf-8")
    places = list(re.finditer(f"<!-- {name} -->(.*?)<!-- /{name} -->", text, re.DOTALL))
    if len(places) != 1:
        raise LookupError(f"{DOCS / page} has {len(places)} places for {name!r}")
    return text[: places[0].start(1)], places[0][1], text[places[0].end(1) :]
