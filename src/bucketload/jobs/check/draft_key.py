"""Chooses the key of a drafted feed.

A column can be unique in one file by chance. As a key, it would make two records of a later file into one item. So a
key is set only if its name, its place and the number of records speak for it. Otherwise it is only suggested.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from bucketload.jobs.check.column_names import is_named_like_an_id, meaning_of, words_of
from bucketload.jobs.check.draft_fields import DraftField
from bucketload.jobs.check.unique_columns import COLUMNS_TRIED, UniqueColumns

# A column with one of these names identifies its own record. One such as `customer_id` may refer to another's.
_OWN_ID = (["id"], ["uuid"], ["guid"])
# A unique column is trusted from this many records on: if it has such a name, if it is both the first and named like
# an id, and if it is one of the two. The last number is for a pair of ids or dates.
RECORDS_FOR_OWN_ID, RECORDS_FOR_BOTH, RECORDS_FOR_ONE, RECORDS_FOR_PAIR = 2, 20, 100, 1000


@dataclass(frozen=True)
class DraftKey:
    """The columns that are unique in a file, if any, and whether that is more than chance."""

    columns: tuple[str, ...] = ()
    is_trusted: bool = False


def choose_key(fields: Sequence[DraftField], unique: UniqueColumns, records: int) -> DraftKey:
    first = fields[0]
    usable = sorted(
        (one for one in fields if _may_be_in_a_key(one, unique, is_first=one is first)),
        key=lambda one: (words_of(one.column) not in _OWN_ID, not is_named_like_an_id(one.column)),
    )
    singles = ((one,) for one in usable if meaning_of(one.column) != "category")
    # The number of pairs grows with the square. Each pair keeps the file's order.
    pairs = (sorted(pair, key=fields.index) for pair in combinations(usable[:COLUMNS_TRIED], 2))
    for candidate in chain(singles, pairs):
        if unique.is_unique(columns := tuple(one.column for one in candidate)):
            needed = _records_needed(candidate, first)
            return DraftKey(columns, needed is not None and records >= needed)
    return DraftKey()


def _may_be_in_a_key(field: DraftField, unique: UniqueColumns, *, is_first: bool) -> bool:
    meaning = meaning_of(field.column)
    if field.optional or field.is_list or not unique.fits_in_a_key(field.column):
        return False
    if meaning in ("amount", "count", "time", "description"):
        return False
    if field.type == "date":
        return unique.has_iso_dates(field.column)
    if field.values.has_only_numbers and meaning == "other":
        # Numbers under a name that says nothing may be amounts, unless they are whole and come first.
        return is_first and field.values.has_only_whole_numbers
    return field.type in ("str", "int")


def _records_needed(key: Sequence[DraftField], first: DraftField) -> int | None:
    """Returns the number of records from which a unique key is trusted, or None if it never is."""
    if len(key) > 1:
        are_parts = all(is_named_like_an_id(one.column) or one.type in ("date", "int") for one in key)
        return RECORDS_FOR_PAIR if are_parts else None
    if words_of(key[0].column) in _OWN_ID:
        return RECORDS_FOR_OWN_ID
    signs = (key[0] is first) + is_named_like_an_id(key[0].column)
    return (None, RECORDS_FOR_ONE, RECORDS_FOR_BOTH)[signs]
