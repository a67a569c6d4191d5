"""Why a file is held, in words that are enough to decide on. Nothing here calls AWS."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from zlib import crc32

from bucketload.error_text import shorten
from bucketload.feeds import Review, Summary
from bucketload.feeds.review import AT_LEAST, is_beyond
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.ledger.scopes.state import ScopeState
from bucketload.review.findings import MOST_FIELDS, Count, FieldFindings, Findings

# A number field that falls to zero in this share of the items is a reason to hold a file. So is one
# that grows or shrinks tenfold in as many, and in most of its changes.
TENFOLD_SHARE = 0.1


@dataclass(frozen=True)
class Case:
    """What a file is judged on."""

    review: Review
    summary: Summary
    findings: Findings
    state: ScopeState
    # The file's digest. Empty for an amendment.
    digest: str
    # None unless the feed is a snapshot.
    indexed_for: IndexedFor | None
    # For each other replace snapshot of the table, how many of its items the file would take over or delete.
    taken_over: Mapping[str, int]

    def reasons(self) -> dict[str, str]:
        """Returns the reasons to hold the file, keyed by the rule that gave each."""
        widespread = {kind: words for kind, words in self.widespread().items() if kind not in self.state.widespread}
        found = dict(self._settings()) | dict(self._counts()) | widespread
        return found | dict(self._from_others()) | dict(self._copy())

    def attributes(self) -> tuple[str, ...]:
        """Returns the digests of the attributes that the feed may erase once this file is applied, the newest last."""
        erased = (name for name, found in self.findings.fields.items() if found.erased)
        known = dict.fromkeys([*self.state.attributes, *sorted(map(_digest, {*erased, *self.findings.written_names}))])
        return tuple(known)[-MOST_FIELDS:]

    def widespread(self) -> dict[str, str]:
        """The changes of one field that are beyond the limit, whether or not they are usual for the feed."""
        if self.review.max_changed == 1:
            return {}
        return dict(reason for name, found in self.findings.fields.items() for reason in self._of_field(name, found))

    def _from_others(self) -> Iterator[tuple[str, str]]:
        """Yields what the file would take from the application or from another feed, however little that is."""
        # Until the feed's attributes have been noted once, those of this file have to stand for them.
        own = set(self.state.attributes or map(_digest, self.findings.written_names))
        for name, found in self.findings.fields.items():
            if found.erased and not found.erased_from_own and _digest(name) not in own:
                shown, items = shorten(name, 80), self.findings.counts[Count.COMPARED]
                erases = f"would erase {shown} from {found.erased:,} of {items:,} items"
                yield f"vanishes:{name}", f"this feed has never written {shown}: {erases}"
        for feed, count in self.taken_over.items():
            yield (
                f"takes over:{feed}",
                f"would take over or delete {count:,} item{'s' * (count != 1)} of the feed {feed!r}",
            )

    def _counts(self) -> Iterator[tuple[str, str]]:
        summary, review = self.summary, self.review
        all_deleted = 0 < summary.deleted == summary.items and review.max_deleted < 1 and self.indexed_for
        if all_deleted or is_beyond(summary.deleted, summary.items, review.max_deleted):
            yield "deleted", f"would delete {summary.deleted:,} of {summary.items:,} items"
        # A file that is cut off within a row has a reject without an id, so it would delete nothing yet.
        elif is_beyond(
            absent := summary.deleted + self.findings.counts[Count.NEWLY_KEPT], summary.items, review.max_deleted
        ):
            yield "absent", f"the file lacks {absent:,} of {summary.items:,} items, and may be cut off"
        if is_beyond(summary.rejected, summary.read, review.max_rejected):
            yield "rejected", f"{summary.rejected:,} of {summary.read:,} records are rejected"

    def _of_field(self, name: str, found: FieldFindings) -> Iterator[tuple[str, str]]:
        items, shown, first_load = self.findings.counts[Count.COMPARED], shorten(name, 80), self.summary.first_load
        if (first_load and found.vanishes >= AT_LEAST) or is_beyond(found.vanishes, items, self.review.max_changed):
            yield f"vanishes:{name}", f"would erase {shown} from {found.vanishes:,} of {items:,} items"
        if first_load:
            return
        changes = found.changes + (found.vanishes if found.changes > found.vanishes else 0)
        if is_beyond(changes, items, self.review.max_changed):
            yield f"changes:{name}", f"{shown} changes in {changes:,} of {items:,} items{_typically(found)}"
        if is_beyond(zeros := found.factors["0"], items, TENFOLD_SHARE):
            # These are two kinds, so that a feed in which some values often fall to zero is still held when most do.
            kind = "mostly zero" if is_beyond(zeros, items, self.review.max_changed) else "zero"
            yield f"{kind}:{name}", f"{shown} falls to zero in {zeros:,} of {items:,} items"
        factors = {abs(float(factor)): count for factor, count in found.factors.items() if float(factor)}
        jumps = {
            "grows": sum(count for factor, count in factors.items() if factor >= 10),
            "shrinks": sum(count for factor, count in factors.items() if factor <= 0.1),
        }
        for verb, count in jumps.items():
            if 2 * count > found.changes and is_beyond(count, items, TENFOLD_SHARE):
                yield (
                    f"{verb}:{name}",
                    f"{shown} {verb} tenfold or more in {count:,} of {items:,} items{_typically(found)}",
                )

    def _copy(self) -> Iterator[tuple[str, str]]:
        earlier = self.state.files
        if self.digest in earlier[:-1] and self.digest != earlier[-1] and self._differs():
            ago = earlier[::-1].index(self.digest)
            yield "copy", f"the file is a copy of an earlier one, and {ago:,} newer {_were(ago)} loaded since"

    def _differs(self) -> bool:
        return bool(self.summary.added or self.summary.changed or self.summary.deleted)

    def _settings(self) -> Iterator[tuple[str, str]]:
        if not (self.indexed_for and self.state.index):
            return
        old, new, items = self.state.index.indexed_for, self.indexed_for, self.state.index.items
        if old.table != new.table:
            where = f"the table {old.table!r}" if old.table else "the stack's own table"
            yield "table", f"the feed's table has changed: its {items:,} items in {where} would stay there for good"
        elif old.key != new.key:
            yield "key", f"the feed's key has changed from {', '.join(old.key)} to {', '.join(new.key)}"
        elif bool(old.owned) != bool(new.owned):
            effect = "lose only the feed's fields" if new.owned else "be deleted whole, with others' attributes"
            yield "mode", f"the feed's mode has changed from {old.mode} to {new.mode}: absent items would {effect}"
        elif dropped := [name for name in old.owned if name not in new.owned]:
            yield "owned", f"the feed no longer owns {', '.join(dropped)}, which would stay on its items for good"


def _digest(name: str) -> str:
    return f"{crc32(name.encode()):08x}"


def _were(count: int) -> str:
    return "file was" if count == 1 else "files were"


def _typically(found: FieldFindings) -> str:
    for text, count in found.factors.most_common(1):
        if 2 * count > found.changes and (factor := float(text)) != 1:
            if factor == 0:
                return ", typically to 0"
            return f", typically {'divided by' if 0 < factor <= 0.5 else 'times'} {_plain(factor)}"
    return ""


def _plain(factor: float) -> str:
    return f"{float(f'{1 / factor:.2g}') if 0 < factor <= 0.5 else factor:,.10g}"
