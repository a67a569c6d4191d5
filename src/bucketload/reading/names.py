"""Compares names without regard to case, spaces and punctuation. A name without those is called "folded"."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# Longer names are not folded, which keeps the cache small whatever names a file has.
_LONGEST_NAME = 1000
# Besides the signs of currencies, these signs change what a column's values mean.
_SIGNS = "%‰°<>≤≥+±"


def fold(name: str) -> str:
    """Returns the name without case, spaces and punctuation.

    A name that has nothing else, or is very long, stays as it is.
    """
    return _fold(name) if len(name) <= _LONGEST_NAME else name


def fold_with_signs(name: str) -> str:
    """Returns the folded name followed by its signs, such as € or %.

    `Price €` and `Price $` must never be taken for one column.
    """
    return _fold_with_signs(name) if len(name) <= _LONGEST_NAME else name


def count_matches(row: Iterable[str], expected: Iterable[str]) -> int:
    """Returns how many of the expected names the row has, once both are folded."""
    return len(fold_all(expected).intersection(map(fold, row)))


def fold_all(cells: Iterable[str]) -> set[str]:
    """Returns the folded names among the cells.

    A cell with no letter or digit, such as "---", is not taken for a name.
    """
    return {fold(cell) for cell in cells if any(map(str.isalnum, cell))}


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in letters if unicodedata.category(letter)[0] in "LMN") or name


@lru_cache(maxsize=4096)
def _fold_with_signs(name: str) -> str:
    marks = unicodedata.normalize("NFKC", name)
    return _fold(name) + "".join(mark for mark in marks if mark in _SIGNS or unicodedata.category(mark) == "Sc")
