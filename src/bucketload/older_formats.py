"""Converts what earlier releases have stored into today's format, so that no other code asks for a version.

Each function is called where its data is read. A field that an older format merely lacks needs no function here: it
has a default that is right for old data. tests/formats/ holds what a stack stored in each format.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any


def job(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not count the ledger writes that share out the budget, so a job's bill has to estimate them."""
    return stored | {"counts_budget_writes": False} if stored.get("v") == 1 else stored


def index_lines(lines: list[bytes]) -> list[bytes]:
    """An object of the index in format 2 has no first line with its version, and its entries lack `missing_since`."""
    return [b"\t\t".join(line.rsplit(b"\t", 1)) for line in lines]


def tag_readers(readers: dict[str, Callable[[Any], Any]]) -> dict[str, Callable[[Any], Any]]:
    """Rows staged in format 1 have tags without the prefix, and a duration as days, seconds and microseconds."""
    unprefixed = {name.removeprefix("_src_"): read for name, read in readers.items()}
    return unprefixed | {"duration": lambda parts: timedelta(*parts)}
