"""Takes the values of erased items out of a job's differences and rejects.

Each line of differences or rejects stays in its place, since Apply and an undo count positions. Workers and the command
`erase` both store through `Scrubber.store`, which looks at the list again after it has written. `erase` adds its key to
the list before it looks for objects. So either it finds a worker's object, or that worker finds the key.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import orjson

from bucketload import exact_json
from bucketload.ledger.bucket.record_lists import RecordLists
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.erasure.erased_keys import ErasedKeys
from bucketload.ledger.erasure.reject_keys import RejectKeys
from bucketload.ledger.job import Job
from bucketload.ledger.review.differences import KEPT
from bucketload.ledger.undo import RESTORED
from bucketload.reading.rejected import RejectedRecord
from bucketload.review.difference import Difference, DifferenceKind
from bucketload.review.stored_changes import changes_in
from bucketload.table.items.attributes import to_json
from bucketload.table.items.changes import Kind
from bucketload.table.items.keys import KeyFormat

ERASED_REASON = "its item was erased, so the record and the reason are not kept"
# These are the endings of the names of the objects that hold values.
WRITES, BEFORE, REJECTS = ".writes", ".before", ".jsonl"
ENDINGS = (WRITES, BEFORE, f".{KEPT}", f".{RESTORED}", REJECTS)


class Scrubber:
    """Stores one job's objects without the values of the erased items that concern the job."""

    def __init__(self, bucket: WorkBucket, job: Job, erased: ErasedKeys) -> None:
        self._bucket, self._job, self.erased, self._keys = bucket, job, erased, KeyFormat.of(job.table)

    @property
    def lists(self) -> RecordLists:
        """The job's lists of rejects, which are stored through this scrubber."""

        def put(name: str, content: bytes) -> str:
            self.store({name: content})
            return name

        return RecordLists(self._bucket.get, put)

    def is_erased(self, reject: RejectedRecord) -> bool:
        return self._is_erased(reject.record)

    def store(self, objects: Mapping[str, bytes], *, are_stored: bool = False) -> bool:
        """Stores objects, given by name. A part's `.before` has to come with its `.writes`.

        Of objects that `are_stored` already, it writes only those that change. Returns whether it has written any.
        """
        stored, has_written = dict(objects) if are_stored else {}, False
        while True:
            objects = self._scrubbed(objects)
            changed = {name: content for name, content in objects.items() if stored.get(name) != content}
            for name, content in changed.items():
                self._bucket.put(name, content)
            stored, has_written = dict(objects), has_written or bool(changed)
            if not (self._job.keyed and any(name.endswith(ENDINGS) for name in changed) and self.erased.look()):
                return has_written

    def _scrubbed(self, objects: Mapping[str, bytes]) -> dict[str, bytes]:
        scrubbed = dict(objects)
        with_values = {name: content for name, content in objects.items() if name.endswith(ENDINGS)}
        for name, content in with_values.items() if with_values and self._job.keyed and self.erased else ():
            if name.endswith(WRITES):
                before = name.removesuffix(WRITES) + BEFORE
                scrubbed[name], scrubbed[before] = self._differences(content, objects[before])
            elif name.endswith(f".{KEPT}"):
                scrubbed[name] = _each_line(content, self._kept_item)
            elif name.endswith(f".{RESTORED}"):
                scrubbed[name] = _each_line(content, self._restored_item)
            elif name.endswith(REJECTS):
                scrubbed[name] = _each_line(content, self._reject)
        return scrubbed

    def _differences(self, writes: bytes, before: bytes) -> tuple[bytes, bytes]:
        lines, before_lines = writes.splitlines(keepends=True), before.splitlines(keepends=True)
        for position, change in enumerate(changes_in(writes)):
            if change.key in self.erased:
                before_lines[position] = Difference(DifferenceKind.SAME, change, None).before_line()
                # A delete holds only its key, and still has to leave its tombstone.
                if not change.removes:
                    item, kind = to_json(self._keys.decode(change.key)), Kind.ERASED.value.encode()
                    bare = change._replace(fingerprint=b"", record_id=b"", expiry=b"0", kind=kind, item=item)
                    lines[position] = bare.as_line() + b"\n"
        return b"".join(lines), b"".join(before_lines)

    def _kept_item(self, line: bytes) -> bytes:
        return b"" if self._keys.encode(orjson.loads(line)) in self.erased else line

    def _restored_item(self, line: bytes) -> bytes:
        return b"" if line.partition(b"\t")[0] in self.erased else line

    def _reject(self, line: bytes) -> bytes:
        entry = exact_json.loads(line)
        if not self._is_erased(entry.get("cells") or entry.get("record")):
            return line
        bare = {"line": entry["line"], "ordinal": entry["ordinal"], "reason": ERASED_REASON, "record": None}
        return exact_json.dumps(bare).encode() + b"\n"

    def _is_erased(self, record: object) -> bool:
        return bool(record and self._job.keyed and self.erased) and self._reject_keys.of(record) in self.erased

    @cached_property
    def _reject_keys(self) -> RejectKeys:
        return RejectKeys(self._job, self._bucket.plan(self._job.id))


def _each_line(content: bytes, scrubbed: Callable[[bytes], bytes]) -> bytes:
    return b"".join(map(scrubbed, content.splitlines(keepends=True)))
