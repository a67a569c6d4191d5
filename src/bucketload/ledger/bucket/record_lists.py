"""Stores a chunk's rejects, and the faults of its deferred records, as JSON Lines in the work bucket.

Each commit writes a new object, so a worker that loses its commit overwrites nothing. While a list is short, that
object holds all of it. After that it starts with `{"earlier": <object>}`, so that adding takes linear time.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

from bucketload import exact_json
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.reading.rejected import RejectedRecord
from bucketload.reading.tags import tag, untag
from bucketload.records.progress import Fault

SHORT_BYTES = 64 << 10
_IN_LINE_ORDER = attrgetter("line", "ordinal")


@dataclass(frozen=True)
class RecordLists:
    """Adds to and reads the lists of rejects and faults, through the work bucket's `get` and `put`."""

    get: Callable[[str], bytes]
    put: Callable[[str, bytes], str]

    def add_rejects(
        self, job: Job, checkpoint: Checkpoint, rejects: Sequence[RejectedRecord], columns: Sequence[str] | None
    ) -> str:
        """Returns the list's new name. A record that fits the columns is stored as `cells`, without its names."""
        known = set(columns or ())

        def entry(reject: RejectedRecord) -> dict[str, Any]:
            record, head = reject.record, {"line": reject.line, "ordinal": reject.ordinal, "reason": reject.reason}
            head |= {"by_table": True} if reject.by_table else {}
            if columns and isinstance(record, dict) and record.keys() <= known:
                return head | {"cells": tag([record.get(name) for name in columns])}
            return head | {"record": tag(record)}

        return self._add(job, checkpoint, checkpoint.rejects, map(entry, rejects))

    def rejects(self, checkpoint: Checkpoint, columns: Sequence[str] | None) -> list[RejectedRecord]:
        """Returns the chunk's rejects in line order."""
        rejects = []
        content = self._as_json_list(checkpoint.rejects)
        may_have_tags = b'{"_src_' in content
        for entry in exact_json.loads(content):
            if "cells" in entry:
                cells = zip(columns or (), entry["cells"], strict=True)
                entry["record"] = {name: cell for name, cell in cells if cell is not None}
            record = entry["record"]
            if may_have_tags:
                # A record that only looks as if it had tags stays as it is.
                with suppress(ValueError):
                    record = untag(record)
            rejects.append(
                RejectedRecord(entry["line"], entry["ordinal"], entry["reason"], record, by_table="by_table" in entry)
            )
        return sorted(rejects, key=_IN_LINE_ORDER)

    def reasons(self, checkpoint: Checkpoint) -> list[RejectedRecord]:
        """Returns the rejects without their records, which for a large chunk could take hundreds of megabytes."""
        entries = map(exact_json.loads, self._lines(checkpoint.rejects))
        rejects = (RejectedRecord(entry["line"], entry["ordinal"], entry["reason"], None) for entry in entries)
        return sorted(rejects, key=_IN_LINE_ORDER)

    def add_faults(self, job: Job, checkpoint: Checkpoint, faults: Sequence[Fault]) -> str:
        return self._add(job, checkpoint, checkpoint.all_faults, (fault.model_dump() for fault in faults))

    def faults(self, checkpoint: Checkpoint) -> dict[int, Fault]:
        """Returns the last fault of each position that has had one."""
        stored = exact_json.loads(self._as_json_list(checkpoint.all_faults))
        faults = [*map(Fault.model_validate, stored), *checkpoint.faults]
        return {fault.position: fault for fault in faults}

    def _add(self, job: Job, checkpoint: Checkpoint, latest: str | None, entries: Iterable[dict[str, Any]]) -> str:
        content = self.get(latest) if latest else b""
        if len(content) > SHORT_BYTES:
            content, entries = b"", [{"earlier": latest}, *entries]
        content += "".join(exact_json.dumps(entry) + "\n" for entry in entries).encode()
        return self.put(f"rejects/{job.id}/{checkpoint.number:05}-{secrets.token_hex(4)}.jsonl", content)

    def _as_json_list(self, name: str | None) -> bytes:
        """Returns the entries as one JSON list, which is parsed much faster than each of its lines."""
        return b"[%b]" % b",".join(self._lines(name))

    def _lines(self, name: str | None) -> Iterable[bytes]:
        """Returns all entries, oldest first."""
        objects = []
        while name:
            lines = self.get(name).splitlines()
            name = exact_json.loads(lines[0]).get("earlier")
            objects.append(lines[1:] if name else lines)
        return chain.from_iterable(reversed(objects))
