"""Stores the list of the keys that were erased from a table. It holds only their digests, and does not expire.

    pk                          sk
    erased#<table>              <00 to ff>    `entries`: for the digests that start so, each digest and its audience
    erased##<feed>              <00 to ff>    the same in the stack's own table, where no feeds share a key

An entry's audience says which feeds it concerns. The table's notice, which `ledger/tables/marks.py` describes, names
the list's current version as `erasures`. So one read says both whether there are tombstones and whether the list has
changed, and a worker reads the list itself only when it has.
"""

import hashlib
import math
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bucketload.clock import Clock
from bucketload.cost.usage import Usage
from bucketload.ledger.job import Job
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.tables.throttles import Patience
from bucketload.table.items.owner import Owner

# These audiences are all feeds, and the feeds without partners. Each partner is an audience too.
EVERY_FEED, PLAIN_FEEDS = "", "-"
# This is no audience. It marks a key that may load again, although a snapshot's index may still list its item.
LIFTED = "?"
NOTICE_SK, NO_TOMBSTONES = "deleted", "no_tombstones"
READ_UNIT_BYTES = 4096
# A worker keeps the list that it has read last, under its version, so that its next task need not read it again.
_last_read: dict[str, frozenset[str]] = {}


def audience_of(owner: Owner | None) -> str:
    return "@" + hashlib.sha256(owner.name.encode()).hexdigest()[:16] if owner else PLAIN_FEEDS


@dataclass(frozen=True)
class ErasureList:
    """The stored list of one existing table, or of one feed or scope in the stack's own table."""

    ledger: LedgerTable
    name: str

    @classmethod
    def of(cls, ledger: LedgerTable, table: str | None, feed: str) -> "ErasureList":
        """`table` is None for the stack's own table."""
        return cls(ledger, table or f"#{feed}")

    @classmethod
    def of_job(cls, ledger: LedgerTable, job: Job) -> "ErasureList":
        return cls.of(ledger, job.table.name if job.table else None, job.scope)

    @property
    def notice_pk(self) -> str:
        return f"tombstones#{self.name}"

    def digest(self, key: bytes) -> str:
        return hashlib.sha256(self.name.encode() + b" " + key).hexdigest()[:24]

    def version(self) -> str:
        """Returns a text that changes whenever a key is erased or lifted."""
        return str((self.ledger.get(self.notice_pk, NOTICE_SK) or {}).get("erasures", ""))

    def entries(self) -> frozenset[str]:
        return frozenset().union(*(item.get("entries", ()) for item in self.ledger.under(f"erased#{self.name}")))

    def audiences(self, key: bytes) -> set[str]:
        """Returns the audiences for which the key is erased."""
        digest = self.digest(key)
        entries = (self.ledger.get(f"erased#{self.name}", digest[:2]) or {}).get("entries", ())
        return {entry.removeprefix(digest) for entry in entries if entry.startswith(digest)} - {LIFTED}

    def add(self, key: bytes, audiences: Iterable[str]) -> None:
        self._change("ADD", key, audiences)
        self._announce()

    def lift(self, key: bytes, audiences: Iterable[str]) -> None:
        self._change("ADD", key, [LIFTED])
        self._change("DELETE", key, audiences)
        self._announce()

    def _change(self, verb: str, key: bytes, audiences: Iterable[str]) -> None:
        digest = self.digest(key)
        entries = {digest + audience for audience in audiences}
        self.ledger.update(f"erased#{self.name}", digest[:2], f"{verb} #entries :entries", entries=entries)

    def _announce(self) -> None:
        """Gives the list a new version, which makes every worker read it again."""
        self.ledger.put({"pk": self.notice_pk, "sk": NOTICE_SK, NO_TOMBSTONES: True}, "attribute_not_exists(pk)")
        self.ledger.update(self.notice_pk, NOTICE_SK, "SET erasures = :version", version=secrets.token_hex(8))


class ErasedKeys:
    """The erased keys that concern one job, as of its last look at the table's notice."""

    def __init__(self, ledger: LedgerTable, job: Job, patience: Patience | None = None) -> None:
        self._list, self._audience = ErasureList.of_job(ledger, job), audience_of(job.owner)
        self._patience = patience or Patience(Clock())
        self._entries: frozenset[str] = frozenset()
        self._notice: dict[str, Any] = {}
        self._has_looked = self._is_fresh = False
        self._reads = 0

    def __bool__(self) -> bool:
        """Whether the list has any entry. It makes the first look if there has been none."""
        if not self._has_looked:
            self.look()
        return bool(self._entries)

    def __contains__(self, key: bytes) -> bool:
        if not self:
            return False
        digest = self._list.digest(key)
        return digest + EVERY_FEED in self._entries or digest + self._audience in self._entries

    def was_lifted(self, key: bytes) -> bool:
        return bool(self) and self._list.digest(key) + LIFTED in self._entries

    def look(self) -> bool:
        """Reads the notice, and the list if that has a new version. Returns whether it has."""
        ledger, pk, known = self._list.ledger, self._list.notice_pk, self._notice.get("erasures")
        notice = self._patience.until_done(lambda: ledger.get(pk, NOTICE_SK) or {})
        self._reads += 1
        if (version := notice.get("erasures")) != known:
            self._entries = self._read(str(version))
        self._notice, self._has_looked, self._is_fresh = notice, True, True
        return bool(version != known)

    def expire(self) -> None:
        """Notes that the last look is too old for `refresh`, because the table has been read or written since."""
        self._is_fresh = False

    def refresh(self) -> None:
        """Looks again, unless somebody has done so since `expire`. That lets several askers share one read."""
        if not self._is_fresh:
            self.look()

    def notice_tells_of_tombstones(self) -> bool:
        self.refresh()
        return bool(self._notice) and NO_TOMBSTONES not in self._notice

    def take_usage(self) -> Usage:
        reads, self._reads = self._reads, 0
        return Usage(ledger_reads=reads)

    def _read(self, version: str) -> frozenset[str]:
        if (entries := _last_read.get(version)) is None:
            entries = self._patience.until_done(self._list.entries)
            self._reads += math.ceil(sum(map(len, entries)) / READ_UNIT_BYTES)
            _last_read.clear()
            _last_read[version] = entries
        return entries
