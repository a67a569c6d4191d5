"""Lists the scopes of each feed with placeholders. A scope is added once its first file has been read.

pk                   sk
scopes#<definition>  scope#<folded values>   a KnownScope
scopes#<definition>  count                   how many there are

The key has the values without letter case and spaces, so two scopes that differ only in those cannot both be added.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING
from unicodedata import category, normalize

from bucketload.feeds import Feed
from bucketload.feeds.errors import shown
from bucketload.feeds.scopes.placeholders import PLACEHOLDER
from bucketload.feeds.values.blanks import without_export_marks
from bucketload.ledger.stored import Stored
from bucketload.reading import Unreadable

# `check` imports this module, and starts much sooner without boto3.
if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable

MOST_SCOPES = 10_000
# A scope's name is part of its items' keys, which have to leave room for the records' own.
MOST_NAME_BYTES = 200


class KnownScope(Stored):
    """One scope of a feed with placeholders."""

    label: str
    # When its first file was read.
    since: float


def known_scopes(table: LedgerTable, definition: Feed) -> Iterator[KnownScope]:
    """Yields a feed's scopes in the order of their names. Each request reads a page of them."""
    return map(KnownScope.model_validate, table.under(_pk(definition), "scope#"))


def check_names(feed: Feed) -> None:
    """Raises `Unreadable` if one of the scope's folders has a name that no scope can have."""
    for name, value in feed.scope.items() if feed.definition.has_scopes else ():
        if not _folded(value).strip(".") or len(value.encode()) > MOST_NAME_BYTES:
            way_out = f"Use a name that is not blank or only dots, with at most {MOST_NAME_BYTES} bytes"
        elif PLACEHOLDER.fullmatch(value):
            way_out = f"It is a placeholder. Put the {name}'s own name in its place"
        elif without_export_marks({name: value}) != {name: value}:
            way_out = "A model would read it as a blank or as another name. Use a plain name"
        else:
            continue
        raise Unreadable(f"its folder {shown(value)} cannot name a {name}. {way_out}")


def check_scope(table: LedgerTable, feed: Feed) -> bool:
    """Returns whether the feed's scope still has to be added. Raises `Unreadable` if it is new and cannot be."""
    if not feed.definition.has_scopes:
        return False
    check_names(feed)
    if known := table.get(_pk(feed), _sk(feed)):
        if known["label"] != feed.label:
            raise Unreadable(
                "its folder's name differs only in letter case or spaces from that of a folder which has had files "
                "before. Upload it to that folder, or choose a name that differs in more"
            )
        return False
    if (table.get(_pk(feed), "count") or {}).get("scopes", 0) >= MOST_SCOPES:
        raise _too_many(feed)
    return True


def add_scope(table: LedgerTable, feed: Feed, now: float) -> None:
    """Adds the feed's scope unless it is known. Raises `Unreadable` as `check_scope` does, also after a race."""
    while check_scope(table, feed):
        room = "attribute_not_exists(pk) OR #scopes < :most"
        if not table.try_update(_pk(feed), "count", "ADD #scopes :one", room, one=1, most=MOST_SCOPES)[0]:
            raise _too_many(feed)
        scope = KnownScope(label=feed.label, since=round(now, 3))
        if table.put({"pk": _pk(feed), "sk": _sk(feed), **scope.model_dump()}, "attribute_not_exists(pk)"):
            return
        table.update(_pk(feed), "count", "ADD #scopes :less", less=-1)


def remove_scope(table: LedgerTable, feed: Feed) -> None:
    """Takes the feed's scope off the list, which frees its name and its place. It can be repeated."""
    if feed.definition.has_scopes and table.delete(_pk(feed), _sk(feed), "#label = :label", label=feed.label):
        table.update(_pk(feed), "count", "ADD #scopes :less", less=-1)


def _too_many(feed: Feed) -> Unreadable:
    return Unreadable(
        f"its folder is new, and the feed {feed.definition.label!r} already has the {MOST_SCOPES:,} scopes that one "
        "feed can have. Retire one that is no longer used, or add a second feed"
    )


def _pk(feed: Feed) -> str:
    # The placeholders' names are left out, so that they can be changed.
    return "scopes#" + PLACEHOLDER.sub("{}", feed.definition.label_template.text)


def _sk(feed: Feed) -> str:
    # Folding can lengthen a name, and a sort key holds 1,024 bytes.
    folded = "/".join(_folded(feed.scope[name]) for name in feed.definition.label_template.names)
    return "scope#" + folded.encode()[:1000].decode(errors="ignore")


def _folded(value: str) -> str:
    """Returns a name without what people do not see as a difference: letter case, spaces and invisible characters."""
    return "".join(one for one in normalize("NFKC", value).casefold() if not one.isspace() and category(one) != "Cf")
