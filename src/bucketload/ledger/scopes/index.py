"""A snapshot feed's index: each key that the feed has loaded.

Each load writes a whole new generation while it compares, and the feed's state says which one counts:

    index/<feed>/<job>-<run>/<random>        a part of a shard: the version, then one entry a line, with tabs
    index/<feed>/<job>-<run>/shards.json     for each shard, the names of its parts
    index/<feed>/<job>-<run>/unmatched.json  its load's unmatched rejects: see jobs/review/unmatched_rejects.py

A generation counts from before its job's first write, so it lists what the job is about to write or delete. Those
entries are in doubt until the generation is `settled`. Whoever meets one in doubt reads the item.

An undo writes no whole generation, but an overlay in the same form: the entries that its load had in doubt,
and those that it dropped without a delete.
"""

import hashlib
from collections.abc import Iterator, Sequence

import orjson

from bucketload import older_formats
from bucketload.frozen import Frozen
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.review.index_entry import TO_DELETE, TO_WRITE, Entry
from bucketload.table.items.keys import slot_of, slots_of

_VERSION_LINE = b"v3"


def content_of(lines: Sequence[bytes]) -> bytes:
    """Returns the object that holds these entries."""
    return b"".join([_VERSION_LINE + b"\n", *lines])


def _lines_in(content: bytes) -> list[bytes]:
    lines = content.splitlines()
    return lines[1:] if lines[:1] == [_VERSION_LINE] else older_formats.index_lines(lines)


def absent_keys(content: bytes) -> Iterator[bytes]:
    """Yields the keys in a job's entries in doubt for which its file had no row."""
    found = (Entry._make(line.split(b"\t")) for line in _lines_in(content))
    return (entry.key for entry in found if entry.intent == TO_DELETE)


class Generation(Frozen):
    """One whole version of a scope's index, as one run of a job has written it."""

    feed: str
    job: str
    run: int
    shards: int
    # How many items the scope has once the job is complete.
    items: int
    indexed_for: IndexedFor
    # The `TableId` of the table that the entries describe. It is empty if that is not known.
    table_id: str = ""
    # Whether every write and delete that it lists is known to have happened.
    settled: bool = False

    @property
    def folder(self) -> str:
        return generation_folder(self.feed, self.job, self.run)


def feed_folder(feed: str) -> str:
    return f"index/{hashlib.sha256(feed.encode()).hexdigest()[:16]}/"


def generation_folder(feed: str, job: str, run: int) -> str:
    return f"{feed_folder(feed)}{job}-{run}/"


def put_shards(bucket: WorkBucket, generation: Generation, parts: Sequence[Sequence[str]]) -> None:
    bucket.put(f"{generation.folder}shards.json", orjson.dumps(parts))


def parts_by_shard(bucket: WorkBucket, generation: Generation, shards: int) -> list[list[str]]:
    """Returns the objects with the entries of each of `shards`, which may be more or fewer than the generation's."""
    own: list[list[str]] = orjson.loads(bucket.get(f"{generation.folder}shards.json"))
    found = []
    for shard in range(shards):
        first = shard * generation.shards // shards
        covering = own[first : first + max(generation.shards // shards, 1)]
        found.append([generation.folder + name for parts in covering for name in parts])
    return found


def entries(content: bytes, generation: Generation, shard: int, shards: int) -> Iterator[Entry]:
    """Yields the entries of one object that fall into the shard. Only an entry that is in doubt keeps its intent."""
    slots, has_others = slots_of(shard, shards), shards > generation.shards
    for line in _lines_in(content):
        # This does what `_make` does, in half the time.
        entry = tuple.__new__(Entry, line.split(b"\t"))
        if has_others and slot_of(entry.key) not in slots:
            continue
        if not entry.intent:
            yield entry
        elif not generation.settled:
            yield entry._replace(fingerprint=b"")
        elif entry.intent == TO_WRITE:
            yield entry.written()
