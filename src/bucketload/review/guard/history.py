"""Holds what a feed remembers of its loads. It has counts, digests and fields' names, but no record's values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias
from zlib import crc32

import orjson
from pydantic import Field

from bucketload.feeds import Summary
from bucketload.frozen import Frozen

# The guard learns from this many loads.
LOADS_LEARNED = 14
# A file is known as an exact copy for this many loads.
FILES_REMEMBERED = 400
# A stored load names only this many fields, each in this many bytes, so that it fits in one item of the ledger.
FIELDS_REMEMBERED, NAME_BYTES = 200, 400
# Numbers of items or rows, keyed by the names in `signals.py`. A missing name counts as 0.
SignalCounts: TypeAlias = Mapping[str, int]


class LoadCounts(Frozen):
    """What the guard has counted in one file. The same type holds the file that is judged and each past load."""

    summary: Summary
    # The counts of the signals that concern the whole file, and the totals that shares are taken of.
    whole: SignalCounts
    fields: Mapping[str, SignalCounts]
    # For each signal, the largest count among the fields that were left out of `fields`.
    other_fields: SignalCounts = Field(default_factory=dict)
    # How the load changes the digest of each bucket of the feed's items. `Findings.buckets` describes them.
    buckets: Mapping[int, int]
    # How many of the loads before it the file nearly takes back.
    loads_taken_back: int = 0

    def of(self, field: str | None) -> SignalCounts:
        """Returns the counts of one field, or those of the whole file for None."""
        if field is None:
            return self.whole
        return self.fields.get(field) or self.fields.get(_stored_name(field), self.other_fields)

    def to_remember(self) -> "LoadCounts":
        """Returns these counts with only the fields that change most."""
        kept = list(self.summary.fields)[:FIELDS_REMEMBERED]
        others: dict[str, int] = {}
        for name in self.fields.keys() - set(kept):
            others |= {signal: max(count, others.get(signal, 0)) for signal, count in self.fields[name].items()}
        named = {_stored_name(name): self.summary.fields[name] for name in kept}
        return self.but(
            summary=replace(self.summary, fields=named, history=()),
            fields={_stored_name(name): self.fields[name] for name in kept},
            other_fields=others,
        )


class Remembered(Frozen):
    """What a feed remembers beside the counts of its last loads."""

    # Format 2 had no counts, but noted the kinds of widespread change in the last load, such as "changes:price".
    widespread: tuple[str, ...] = ()
    # Digests of the names of the attributes that the feed has written, or has been allowed to erase.
    attributes: tuple[str, ...] = ()
    # Unless the feed is a snapshot: how many items it is known to have, and the place in upload order of the first
    # load that was counted. An item from before that is counted when a file first names it.
    items: int = 0
    counted_from: str = ""
    # The digests of the files that were loaded, oldest first.
    files: tuple[str, ...] = ()


def _stored_name(name: str) -> str:
    """Returns a field's name as a past load has it. A long one is cut, and ends in a digest of the whole name."""
    if len(orjson.dumps(name)) <= NAME_BYTES:
        return name
    # A character takes up to 6 bytes in JSON.
    return f"{name[: NAME_BYTES // 8]}…{crc32(name.encode()):08x}"
