"""Tells what a column's name says about its values, such as that `unit_price` is an amount."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

# An "id" names a record. A "code" is an id whose digits are never a number. "digits" are such digits that many records
# share, as with a postcode. "other" is for a name that says nothing.
Meaning: TypeAlias = Literal[
    "id", "code", "digits", "year", "count", "amount", "time", "description", "category", "other"
]

_WORDS: dict[Meaning, str] = {
    "id": "id uuid guid key pk sk no nr num number ref reference",
    "code": "code sku ean gtin upc isbn asin mpn barcode iban routing",
    "digits": "zip zipcode postcode phone telephone tel mobile fax card account",
    "year": "year yr",
    "count": "count cnt qty quantity",
    "amount": "amount amt price cost total subtotal sum value balance fee tax discount revenue sales salary income "
    "profit cap marketcap debit credit deposit withdrawal payment rate weight",
    "time": "time timestamp hour at",
    "description": "description desc details memo note notes comment comments remark remarks text title summary",
    "category": "type kind status state category",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
# In a name such as `price_per_year` or `number_of_rooms`, the words before one of these say what the column is.
_PREPOSITION = re.compile(r" (?:per|of|in|by|for) .*")


def words_of(name: str) -> list[str]:
    """Returns the words of a name such as `unitPrice` or `Unit price`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning:
    """Returns the meaning of the last word that has one, so that `tax_id` is an id and `card_fee` an amount."""
    text = " ".join(words_of(name))
    if text.startswith(("number of ", "no of ", "num ")):
        return "count"
    found = [_MEANINGS[word] for word in _PREPOSITION.sub("", text).split() if word in _MEANINGS]
    if found[-2:] in (["digits", "id"], ["digits", "code"]):
        return "digits"
    if found[-2:] == ["code", "id"]:
        return "code"
    # In `sales_last_year`, the year only says which amount is meant.
    if "amount" in found and found[-1] == "year":
        return "amount"
    return found[-1] if found else "other"


def is_named_like_an_id(name: str) -> bool:
    return meaning_of(name) in ("id", "code")
