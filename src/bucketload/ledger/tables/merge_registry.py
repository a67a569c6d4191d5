"""Records which fields each merge stamp of a table stands for.

A stamp attribute always means the same fields. A feed's first set of fields has `_src_<feed>`, and any other set
has that name with a digest after it. All scopes of a feed share its name, since no two of them write one item.
In the ledger:

    pk              sk
    merges#<table>  <stamp attribute>   its fields
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from bucketload.feeds import Feed
from bucketload.ledger.job import DAY, KEEP_DAYS, Job
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.table.items.changes import merge_stamp
from bucketload.table.items.table_shape import TableShape
from bucketload.table.requests.merges import Merges


@dataclass(frozen=True)
class MergeRegistry:
    """The ledger's list of the merges that write to one table."""

    ledger: LedgerTable
    table: TableShape

    def register(self, job: Job, feed: Feed) -> str:
        """Returns the name of the stamp for a merge job."""
        fields = self._merged_by(feed)
        # The entry expires when no job of an older upload can run again, so none can meet this job's stamps.
        entry = {"pk": self._pk, "fields": fields, "expires": job.expires + KEEP_DAYS * DAY}
        name = merge_stamp(feed.definition.label)
        if not self.ledger.put(entry | {"sk": name}, "attribute_not_exists(pk) OR #fields = :fields", fields=fields):
            name = _other_name(feed, fields)
            self.ledger.put(entry | {"sk": name})
        return name

    def name_for(self, feed: Feed) -> str:
        """Returns the name that `register` would give, without storing it."""
        return self._name_among(self._registered(), feed)

    def merges(self, deployed: Iterable[Feed]) -> Merges:
        """Returns the merges that have been planned, and those of the deployed feeds, which may start at any moment."""
        known = self._registered()
        for feed in deployed:
            if feed.table == self.table.name and feed.merges:
                known[self._name_among(known, feed)] = self._merged_by(feed)
        return Merges(known, self.fields_of)

    def fields_of(self, name: str) -> list[str] | None:
        return (self.ledger.get(self._pk, name) or {}).get("fields")

    @property
    def _pk(self) -> str:
        return f"merges#{self.table.name}"

    def _registered(self) -> dict[str, Collection[str]]:
        return {entry["sk"]: entry["fields"] for entry in self.ledger.under(self._pk, merge_stamp(""))}

    def _merged_by(self, feed: Feed) -> list[str]:
        return sorted(set(feed.merged_fields) - set(self.table.key_names))

    def _name_among(self, known: Mapping[str, Collection[str]], feed: Feed) -> str:
        name, fields = merge_stamp(feed.definition.label), self._merged_by(feed)
        return name if known.get(name, fields) == fields else _other_name(feed, fields)


def _other_name(feed: Feed, fields: list[str]) -> str:
    return f"{merge_stamp(feed.definition.label)}#{hashlib.sha256(repr(fields).encode()).hexdigest()[:8]}"
