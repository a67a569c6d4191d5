"""Stores marks in the ledger. A mark is a deleted item's tombstone, or the record of a partition key's latest group.

Marks do not expire, because an older row can always come.

    pk               sk
    mark#<digest>    deleted            a tombstone: the stamp of the latest delete of one key
    mark#<digest>    deleted#<feed>     the same, for a merge feed's fields
    mark#<digest>    deleted@<owner>    the same, for a partner's item. It keeps no other partner from using the key
    mark#<digest>    group#<feed>       the stamp of the latest group under one partition key, with its `members`'
                                        sort keys, and as `known` those of every item that a group there may have left
    mark#<digest>    partner, refused#  see group_claims.py

Each mark also has its last few `stamps`, so that the one before counts again when a load is undone. Older ones move
to an item of their own, which expires once the loads after them can no longer be undone.

    mark#<digest>    dropped#<mark's sk>#<upload>    the `dropped` stamps

Before a table's first tombstone, a notice is stored. Feeds that never delete look for tombstones only if it is there.

    tombstones#<table>    deleted, and so on         there are tombstones with that sort key
    tombstones##<feed>    deleted                    the same in the stack's own table, where no feeds share a key

The notice `deleted` also names the version of the list of erased keys. If only that needs it, it has `no_tombstones`.

The digest is of the table's name and the key, so a tombstone holds nothing of the user's data but its stamps.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple, TypeVar

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.cost.usage import Usage
from bucketload.ledger.erasure.erased_keys import NO_TOMBSTONES, NOTICE_SK, ErasedKeys, ErasureList
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamp_in, stored_units
from bucketload.table.items.ordering import upload_of
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.requests.batch_get import MOST_KEYS, get_all
from bucketload.table.requests.condition import Condition

GROUP = "group#"
MOST_TRIES = 20
# A mark with over twice as many stamps is cut down to these.
KEPT_STAMPS = 5
_Key = TypeVar("_Key")


class Place(NamedTuple):
    """The key of a mark in the ledger."""

    pk: str
    sk: str

    @property
    def key(self) -> Attributes:
        return {"pk": {"S": self.pk}, "sk": {"S": self.sk}}


class Mark(NamedTuple):
    """A tombstone or a group's mark, as it stands once the stamps of undone loads are left out."""

    # The stamp is empty if there is no mark, or if only undone loads have left one.
    stamp: str = ""
    members: frozenset[str] = frozenset()
    known: frozenset[str] = frozenset()


class Marks:
    """Reads and writes the marks that concern one feed in one table."""

    def __init__(
        self,
        ledger: Ledger,
        job: Job,
        pool: Executor,
        patience: Patience,
        is_deleting_deployed: Callable[[], bool],
    ) -> None:
        """`is_deleting_deployed` says whether a deployed feed can leave tombstones that concern the job's feed.

        It is needed because format 2 stored no notice for its tombstones.
        """
        self.precedence = UndoneLoads(ledger, job).precedence
        self._ledger, self.job, self._pool, self.patience = ledger.table, job, pool, patience
        self._table, self._feed = job.table.name if job.table else "", job.feed or ""
        self._is_deleting_deployed, self._has_seen_notice, self._has_left_notice = is_deleting_deployed, False, False
        self._used: list[Usage] = []
        self.erased = ErasedKeys(ledger.table, job, patience)

    def use(self, usage: Usage) -> None:
        """Adds to what `take_usage` returns. It is thread-safe."""
        self._used.append(usage)

    def may_have_tombstones(self) -> bool:
        """Returns whether any key can have a tombstone by now. Until the answer is yes, it goes by the notices.

        The one that also names the erased keys is read again only after `erased.expire`, so both share one read.
        """
        if not self._has_seen_notice:
            self._has_seen_notice = self._is_deleting_deployed() or any(map(self._exists, self._notices()))
        return self._has_seen_notice

    def _exists(self, notice: Place) -> bool:
        if notice.sk == NOTICE_SK:
            return self.erased.notice_tells_of_tombstones()
        self.use(Usage(ledger_reads=1))
        return self.patience.until_done(lambda: self._ledger.get(*notice) is not None)

    def leave_tombstones(self, wanted: Collection[tuple[Place, Mark]]) -> dict[Place, Mark]:
        """Stores tombstones as `advance` does. First it leaves the notice that tells other feeds to look for them."""
        if wanted and not self._has_left_notice:
            notice, update = self._notices()[0], f"SET left_by = :job REMOVE {NO_TOMBSTONES}"
            self.patience.until_done(lambda: self._ledger.update(notice.pk, notice.sk, update, job=self.job.id))
            self._has_left_notice = True
            self.use(Usage(ledger_writes=1))
        return self.advance(wanted)

    def tombstones(self, key: bytes) -> list[Place]:
        """Returns the places of a key's tombstones, the feed's own first. A merge also loses to an item's delete."""
        return _tombstones_under(self.job, _mark_pk(self.job, key))

    def _notices(self) -> list[Place]:
        return _tombstones_under(self.job, ErasureList.of_job(self._ledger, self.job).notice_pk)

    def group(self, partition: str) -> Place:
        return Place(_mark_pk(self.job, partition.encode()), GROUP + self._feed)

    def take_usage(self) -> Usage:
        used, self._used = [*self._used, self.erased.take_usage()], []
        writes, reads = sum(one.ledger_writes for one in used), sum(one.ledger_reads for one in used)
        return Usage(ledger_writes=writes, ledger_reads=reads)

    def read(self, places: Collection[Place], *, consistent: bool) -> dict[Place, Mark]:
        """Returns the marks at those of the places that have one."""
        return {place: self._mark(item) for place, item in self._items(places, consistent)}

    def _items(self, places: Collection[Place], consistent: bool) -> Iterator[tuple[Place, Attributes]]:
        wanted = list(set(places))
        batches = (wanted[first : first + MOST_KEYS] for first in range(0, len(wanted), MOST_KEYS))
        for found in self._pool.map(lambda some: self._get(some, consistent), batches):
            yield from ((Place(item["pk"]["S"], item["sk"]["S"]), item) for item in found)

    def beaten(
        self, changes: Mapping[_Key, tuple[str, list[Place]]], known: dict[Place, Mark], *, consistent: bool
    ) -> dict[_Key, str]:
        """Returns the winning mark's stamp for each of the changes that a mark beats.

        Each change is given as its stamp and the places of the marks that concern it. The `known` marks are not read.
        """
        unknown = {place for _, places in changes.values() for place in places} - known.keys()
        marks = known | self.read(unknown, consistent=consistent)
        return {
            key: winner
            for key, (stamp, places) in changes.items()
            if (winner := self.precedence.winner([marks[place].stamp for place in places if place in marks], stamp))
        }

    def advance(self, wanted: Iterable[tuple[Place, Mark]]) -> dict[Place, Mark]:
        """Stores the latest mark for each place, unless a later one is there. Returns the marks that then stand."""
        latest: dict[Place, Mark] = {}
        for place, mark in wanted:
            if place not in latest or not Precedence.is_later(latest[place].stamp, mark.stamp):
                latest[place] = mark
        return dict(zip(latest, self._pool.map(self._advance, latest, latest.values()), strict=True))

    def forget(self, gone: dict[Place, Mark]) -> None:
        """Removes the sort keys of deleted items from the marks. Each given mark lists them as `known`.

        A mark that a later group has taken over is left alone, since that group may have those items again.
        """
        list(self._pool.map(self._forget, gone, gone.values()))

    def remember(self, restored: dict[Place, set[str]]) -> None:
        """Adds the sort keys of the items that an undo is about to put back, so that the next group replaces them."""
        list(self._pool.map(self._remember, restored, restored.values()))

    def revive(self, places: Collection[Place]) -> None:
        """Gives each mark that has only stamps of undone loads left the latest stamp that it dropped earlier."""
        items = self._items(places, consistent=True)
        emptied = [place for place, item in items if "has_dropped" in item and not self._mark(item).stamp]
        list(self._pool.map(self._revive, emptied))

    def _revive(self, place: Place) -> None:
        found = self.patience.until_done(lambda: list(self._ledger.under(place.pk, f"dropped#{place.sk}#")))
        self.use(Usage(ledger_reads=1))
        stamps = [stamp for item in found if item["mark"] == place.sk for stamp in item["dropped"]]
        if latest := self.precedence.winner(stamps):
            self._update_existing(place, "ADD #h :h", {"#h": "stamps"}, {":h": {"SS": [latest]}})

    def _mark(self, item: Attributes) -> Mark:
        stamp = stamp_in(item, STAMP)
        members, known = (frozenset(item.get(name, {}).get("SS", ())) for name in ("members", "known"))
        if self.precedence.is_undone(stamp):
            return Mark(self.precedence.winner(_stamps(item)), known=known)
        return Mark(stamp, members, known)

    def _get(self, places: Sequence[Place], consistent: bool) -> list[Attributes]:
        ledger, keys, until_done = self._ledger, [place.key for place in places], self.patience.until_done
        found = get_all(ledger.client, ledger.name, keys, consistent=consistent, until_done=until_done)
        self.use(Usage(ledger_reads=len(places) * (1 if consistent else 0.5)))
        return found

    def _advance(self, place: Place, mark: Mark) -> Mark:
        stored: Attributes | None = None
        for _ in range(MOST_TRIES):
            condition = Condition(mark.stamp)
            condition.none_later([STAMP], stored)
            condition.names |= {"#s": STAMP, "#m": "members", "#h": "stamps"}
            condition.values |= {":s": {"S": mark.stamp}, ":h": {"SS": [mark.stamp]}}
            if mark.members:
                condition.names["#k"], condition.values[":m"] = "known", {"SS": sorted(mark.members)}
            update = "SET #s = :s, #m = :m ADD #h :h, #k :m" if mark.members else "SET #s = :s ADD #h :h REMOVE #m"
            done, stored = self._update(place, update, condition)
            if done and len(_stamps(stored)) > 2 * KEPT_STAMPS:
                self._drop_old_stamps(place, stored)
            if done or self.precedence.beats(self._mark(stored).stamp, mark.stamp):
                return self._mark(stored)
        raise TimeoutError("other jobs keep changing the same key")

    def _drop_old_stamps(self, place: Place, item: Attributes) -> None:
        """Cuts a mark down to its latest stamps. Older ones move to an item of their own, unless they are undone."""
        standing = self.precedence.in_order(_stamps(item))
        old = sorted(set(_stamps(item)) - set(standing[-KEPT_STAMPS:]))
        if dropped := standing[:-KEPT_STAMPS]:
            sk = f"dropped#{place.sk}#{upload_of(dropped[-1])}"
            entry = {"pk": place.pk, "sk": sk, "mark": place.sk, "dropped": dropped, "expires": self.job.expires}
            self.patience.until_done(lambda: self._ledger.put(entry))
            self.use(Usage(ledger_writes=1))
        values: Attributes = {":h": {"SS": old}, ":d": {"BOOL": True}}
        self._update_existing(place, "SET #d = :d DELETE #h :h", {"#h": "stamps", "#d": "has_dropped"}, values)

    def _forget(self, place: Place, mark: Mark) -> None:
        condition = Condition(mark.stamp, names={"#k": "known"}, values={":k": {"SS": sorted(mark.known)}})
        condition.unchanged(STAMP, {STAMP: {"S": mark.stamp}})
        self._update(place, "DELETE #k :k", condition)

    def _remember(self, place: Place, sorts: set[str]) -> None:
        self._update_existing(place, "ADD #k :k", {"#k": "known"}, {":k": {"SS": sorted(sorts)}})

    def _update_existing(self, place: Place, update: str, names: dict[str, str], values: Attributes) -> None:
        condition = Condition("", names=names, values=values)
        condition.exists(STAMP)
        self._update(place, update, condition)

    def _update(self, place: Place, update: str, condition: Condition) -> tuple[bool, Attributes]:
        """Returns whether the condition held, and either way the item as it is afterwards."""
        request: Any = condition.request() | {"UpdateExpression": update, "ReturnValues": "ALL_NEW"}
        request |= {"TableName": self._ledger.name, "Key": place.key}
        reply: Any
        try:
            reply = self.patience.until_done(lambda: self._ledger.client.update_item(**request))
        except ClientError as error:
            reply = failed_condition(error)
        item = reply.get("Attributes") or reply.get("Item", {})
        self.use(Usage(ledger_writes=max(stored_units(item), 1)))
        return "Attributes" in reply, item


def tombstone_stamps(ledger: Ledger, job: Job, key: bytes) -> list[str]:
    """Returns the stamp of each tombstone that a key has for the job's feed."""
    found = (ledger.table.get(*place) for place in _tombstones_under(job, _mark_pk(job, key)))
    return [tombstone[STAMP] for tombstone in found if tombstone]


def _tombstones_under(job: Job, pk: str) -> list[Place]:
    of_merge = [f"deleted#{job.scope}"] if job.merges else []
    of_partner = [f"deleted@{job.owner.name}"] if job.owner else []
    return [Place(pk, sk) for sk in (*of_merge, *of_partner, "deleted")]


def _mark_pk(job: Job, key: bytes) -> str:
    table = job.table.name if job.table else ""
    return "mark#" + hashlib.sha256(table.encode() + b" " + key).hexdigest()[:32]


def _stamps(item: Attributes) -> list[str]:
    return list(item.get("stamps", {}).get("SS", ()))
