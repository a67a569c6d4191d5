"""Lists the scopes of each feed with placeholders. A scope is added once its first file has been read.

pk                   sk
scopes#<definition>  scope#<folded values>   a KnownScope
scopes#<definition>  scope#<those> <hash>    a KnownScope, for a folder whose files have all been refused. It expires
scopes#<definition>  count                   how many there are

The key has the values without letter case and spaces, so two scopes that differ only in those cannot both be added.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING
from unicodedata import category, normalize

from bucketload.feeds import Feed
from bucketload.feeds.errors import shown
from bucketload.feeds.scopes.placeholders import PLACEHOLDER
from bucketload.feeds.values.blanks import without_export_marks
from bucketload.frozen import Frozen
from bucketload.ledger.job import Status
from bucketload.ledger.scopes.deadlines import FeedLoad
from bucketload.ledger.stored import Stored
from bucketload.reading import Unreadable
from bucketload.records.file_faults import SendersFault
from bucketload.records.folders.bookkeeping_files import is_in_leftovers

# `check` imports this module, and starts much sooner without boto3.
if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable

MOST_SCOPES = 10_000
# A scope's name is part of its items' keys, which have to leave room for the records' own.
MOST_NAME_BYTES = 200


class EndedJob(Frozen):
    """How one of a scope's jobs has ended."""

    job: str
    status: Status
    started: float

    @property
    def has_failed(self) -> bool:
        return self.status in (Status.FAILED, Status.REFUSED)


class KnownScope(Stored):
    """One scope of a feed with placeholders, and how it stands. `summaries.py` keeps that up to date."""

    label: str
    # When its first file was read. If it was a plain feed before, this is when that feed got its schedule.
    since: float
    revision: int = 0
    # A scope has deadlines from its first load on, even if that load is undone.
    has_loaded: bool = False
    last: FeedLoad | None = None
    # The deadline that needs its next file, under the schedule that has applied to it from `due_since` on.
    due: float | None = None
    due_since: float | None = None
    # The missed deadline that people were told of while it was a plain feed.
    alarmed: float | None = None
    # Of its jobs that have ended, the one that started last.
    newest: EndedJob | None = None
    # The ids of its jobs that ended as held. Some may have been approved or have expired since.
    held: tuple[str, ...] = ()


def known_scopes(table: LedgerTable, definition: Feed) -> Iterator[KnownScope]:
    """Yields a feed's scopes in the order of their names. Each request reads a page of them."""
    items = table.under(_pk(definition), "scope#")
    return (KnownScope.model_validate(item) for item in items if "expires" not in item)


def entries(table: LedgerTable, definition: Feed, after: str, search: str) -> Iterator[tuple[str, KnownScope]]:
    """Yields a feed's scopes and its refused folders, each with its place in the list, from behind the place `after`.

    Only those are yielded whose values hold the text `search`, whatever their letter case and spaces.
    """
    wanted, options = _folded(search), {"ConsistentRead": True}
    for item in table.query("pk = :pk AND sk > :after", options, pk=_pk(definition), after=f"scope#{after}"):
        place = item["sk"].removeprefix("scope#")
        if item["sk"].startswith("scope#") and wanted in place.partition(" ")[0]:
            yield place, KnownScope.model_validate(item)


def known_scope(table: LedgerTable, feed: Feed) -> KnownScope | None:
    """Returns the entry of the feed's scope, or None if the scope is not on the list."""
    item = table.get(_pk(feed), _sk(feed))
    return KnownScope.model_validate(item) if item and item["label"] == feed.label else None


def replace_scope(table: LedgerTable, feed: Feed, scope: KnownScope) -> bool:
    """Stores the next revision of an entry. Returns False if it has been changed or removed since it was read."""
    item = {"pk": _pk(feed), "sk": _sk(feed), **scope.but(revision=scope.revision + 1).model_dump(exclude_none=True)}
    return table.put(item, "#label = :label AND #revision = :seen", label=scope.label, seen=scope.revision)


def note_refused(table: LedgerTable, feed: Feed, scope: KnownScope, expires: int) -> None:
    """Lists a folder that has not become a scope, so that people see its trouble. It takes no name and no place."""
    table.put({"pk": _pk(feed), "sk": _refused_sk(feed), "expires": expires, **scope.model_dump(exclude_none=True)})


def refused(table: LedgerTable, feed: Feed) -> KnownScope | None:
    item = table.get(_pk(feed), _refused_sk(feed))
    return KnownScope.model_validate(item) if item else None


def forget_refused(table: LedgerTable, feed: Feed) -> None:
    table.delete(_pk(feed), _refused_sk(feed))


def check_names(feed: Feed) -> None:
    """Raises `Unreadable` if one of the scope's folders has a name that no scope can have."""
    for name, value in feed.scope.items() if feed.definition.has_scopes else ():
        if not _folded(value).strip(".") or len(value.encode()) > MOST_NAME_BYTES:
            way_out = f"Use a name that is not blank or only dots, with at most {MOST_NAME_BYTES} bytes"
        elif PLACEHOLDER.fullmatch(value):
            way_out = f"It is a placeholder. Put the {name}'s own name in its place"
        elif without_export_marks({name: value}) != {name: value}:
            way_out = "A model would read it as a blank or as another name. Use a plain name"
        elif is_in_leftovers(f"{value}/"):
            way_out = "Other tools keep their logs or unfinished files under that name. Use another"
        else:
            continue
        raise SendersFault(f"its folder {shown(value)} cannot name a {name}. {way_out}")


def check_scope(table: LedgerTable, feed: Feed) -> bool:
    """Returns whether the feed's scope still has to be added. Raises `Unreadable` if it is new and cannot be."""
    if not feed.definition.has_scopes:
        return False
    check_names(feed)
    if known := table.get(_pk(feed), _sk(feed)):
        if known["label"] != feed.label:
            raise SendersFault(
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
    """Takes the scope off the list, which frees its name and place and ends its deadlines. It can be repeated."""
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


def _refused_sk(feed: Feed) -> str:
    # No folded name has a space, so this sorts right behind the scope whose name it resembles.
    return f"{_sk(feed)} {hashlib.sha256(feed.label.encode()).hexdigest()[:12]}"


def _folded(value: str) -> str:
    """Returns a name without what people do not see as a difference: letter case, spaces and invisible characters."""
    return "".join(one for one in normalize("NFKC", value).casefold() if not one.isspace() and category(one) != "Cf")
