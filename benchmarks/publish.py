"""Writes a result into its place in the docs, between `<!-- name -->` and `<!-- /name -->`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """The columns after the first few hold figures, and are set to the right."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def publish(page: str, name: str, content: str) -> None:
    print(f"\n{content}\n", flush=True)
    path = DOCS / page
    place = re.compile(f"(<!-- {name} -->).*?(<!-- /{name} -->)", re.DOTALL)
    text, found = place.subn(lambda marks: f"{marks[1]}\n{content}\n{marks[2]}", path.read_text(encoding="utf-8"))
    if found != 1:
        raise LookupError(f"{path} has {found} places for {name!r}")
    path.write_text(text, encoding="utf-8")
