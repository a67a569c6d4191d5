"""Prints a table of a file's columns."""

from rich.table import Table

from bucketload.cli.output.terminal import out, text
from bucketload.error_text import shorten
from bucketload.jobs.check.columns import FileProfile

SHOWN, NAME_WIDTH = 100, 60
_WORDS = {"str": "text", "int": "whole number", "Decimal": "number", "bool": "true or false", "Any": "any"}


def show_columns(profile: FileProfile) -> None:
    table = Table("Column", "Type", "Blanks", "Examples", box=None, pad_edge=False)
    for column in list(profile.columns.values())[:SHOWN]:
        kind, _ = profile.type_of(column)
        kinds = " or ".join([_WORDS.get(kind, kind), *(sorted(column.markers) if kind != "str" else ())])
        cells = shorten(column.name, NAME_WIDTH), kinds, f"{profile.blanks(column):,}", " | ".join(column.examples)
        table.add_row(*map(text, cells))
    out().print(table)
    if len(profile.columns) > SHOWN:
        out().print("More columns are left out.")
    out().print()
