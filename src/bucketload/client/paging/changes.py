"""Pages through a job's changes, with filters. Keys have the names of the feed's own key fields."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from bucketload.client.changes import explaining_expiry
from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.differences.csv_file import value_text
from bucketload.client.differences.listing import changed_fields, changes_of
from bucketload.client.errors import UsageError
from bucketload.client.history.item_writes import shards_of
from bucketload.client.item_names import key_in_job
from bucketload.client.paging.cursors import Piece, from_offset, page_of
from bucketload.ledger.job import Job
from bucketload.ledger.review.changes import ItemChange, kept_in_part, shown_as
from bucketload.ledger.review.differences import KEPT, in_part, object_name
from bucketload.ledger.undo import RESTORED, restored_in
from bucketload.review.difference import DifferenceKind
from bucketload.review.findings import MOST_FIELDS, Findings
from bucketload.table.items.keys import KeyFormat

KINDS = ("added", "changed", "deleted", KEPT)


class ChangePage(NamedTuple):
    """A page of a job's changes.

    Args:
        changes: The changes. Under a filter there can be few or none, although later pages have more.
        next: The `after` of the next page, or None on the last.
        key_fields: The names of the fields that make up a key.
    """

    changes: list[ItemChange]
    next: str | None
    key_fields: tuple[str, ...]


@dataclass(frozen=True)
class ChangeFilter:
    """What a change has to match. An empty part matches every change."""

    kind: str = ""
    field: str = ""
    containing: str = ""

    def matches(self, change: ItemChange) -> bool:
        text = self.containing.casefold()
        return (
            self.kind in ("", change.change)
            and (not text or any(text in value_text(value).casefold() for value in change.key.values()))
            and (not self.field or self.field in changed_fields(change))
        )


class StoredChanges:
    """The pieces in which a job's changes are stored. Making one raises `StackError` if the job has none to show."""

    def __init__(self, stack: DeployedStack, job: Job) -> None:
        changes_of(stack, job)
        self._stack, self._job = stack, job
        self._is_undo = not stack.route(job).has_records
        self._load = stack.job(str(job.undoes)) if self._is_undo else job
        terms = stack.store.plan(self._load.id).terms if self._load.chunks and not job.table else None
        self.key_fields = tuple(job.table.key_names if job.table else terms.key if terms else ())

    def pieces(self, wanted: ChangeFilter, key: Sequence[object] = ()) -> list[Piece[ItemChange | None]]:
        """Returns the pieces that can hold a wanted change. For a key, those are in its own shard."""
        stack, job = self._stack, self._job
        stored_key = key_in_job(stack, self._load, key) if key else None
        shards = shards_of(stack.ledger, stack.store, self._load, stored_key) if stored_key else None
        keys = KeyFormat.of(job.table)

        def read(piece: Piece[ItemChange | None], offset: int) -> Iterator[ItemChange | None]:
            with explaining_expiry(job, stack.ledger.retention):
                for change in piece.read(offset):
                    if change is None or (stored_key and keys.of_fields(change.key) != stored_key):
                        yield None
                    else:
                        yield change if wanted.matches(change := self._with_readable_key(change)) else None

        found = self._of_undo(shards) if self._is_undo else self._of_load(wanted, shards)
        return [Piece(piece.name, partial(read, piece), piece.size) for piece in found]

    def _with_readable_key(self, change: ItemChange) -> ItemChange:
        item = change.before or change.after or {}
        if self._job.table or not self.key_fields or not item.keys() >= set(self.key_fields):
            return change
        return change._replace(key={name: item[name] for name in self.key_fields})

    def _of_undo(self, shards: set[int] | None) -> Iterator[Piece[ItemChange | None]]:
        for task in self._stack.ledger.checkpoints(self._job, "restore"):
            for output in task.restored if shards is None or task.shard in shards else ():
                name = object_name(self._job.id, output.name, RESTORED)
                yield Piece(name, from_offset(partial(self._restored, name)), output.size)

    def _restored(self, name: str) -> Iterator[ItemChange]:
        return restored_in(self._stack.store.get(name), self._job)

    def _of_load(self, wanted: ChangeFilter, shards: set[int] | None) -> Iterator[Piece[ItemChange | None]]:
        store, job = self._stack.store, self._job
        shown = shown_as(store, job)

        def read(part: str, offset: int) -> Iterable[ItemChange | None]:
            if not offset and not self._may_match(part, wanted):
                return ()
            found = islice(in_part(store, job.id, part), offset, None)
            return (None if one.how is DifferenceKind.SAME else shown(one) for one in found)

        for shard in self._stack.ledger.checkpoints(job, "compare"):
            for part in shard.outputs if shards is None or shard.number in shards else ():
                if part.changes and wanted.kind != KEPT:
                    yield Piece(part.name, partial(read, part.name), part.size)
                if part.kept and wanted.kind in ("", KEPT):
                    yield Piece(part.name, from_offset(partial(kept_in_part, store, job, part.name)), part.size)

    def _may_match(self, part: str, wanted: ChangeFilter) -> bool:
        """Returns False if a part's counts show that it has no wanted change, which spares reading its items."""
        findings = Findings.from_json(self._stack.store.get(object_name(self._job.id, part, "findings")))
        # A repaired item is listed as added or as changed.
        repaired = () if wanted.kind == "deleted" else (DifferenceKind.REPAIRED,)
        if not any(findings.counts[kind] for kind in (*([wanted.kind] if wanted.kind else KINDS), *repaired)):
            return False
        # The counts say nothing of a field that the feed does not compare.
        judgement = self._job.current_judgement
        is_counted = wanted.kind == "changed" and judgement and wanted.field in judgement.changes.fields
        return not is_counted or wanted.field in findings.fields or len(findings.fields) >= MOST_FIELDS


def change_page(
    stack: DeployedStack, job: Job, wanted: ChangeFilter, key: Sequence[object], after: str, limit: int
) -> ChangePage:
    if wanted.kind not in ("", *KINDS):
        raise UsageError(f"a change's kind is one of {', '.join(KINDS)}, and not {wanted.kind[:40]!r}")
    stored = StoredChanges(stack, job)
    return ChangePage(*page_of(stored.pieces(wanted, key), after, limit), stored.key_fields)
