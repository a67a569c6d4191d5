"""Says why a file is held, in words that are enough to decide on, and what its feed remembers once it is applied."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar
from zlib import crc32

from bucketload.error_text import counted, shorten
from bucketload.feeds import Feed, Hold, Summary
from bucketload.feeds.review import AT_LEAST, is_beyond
from bucketload.review.difference import DifferenceKind
from bucketload.review.field_findings import FieldFindings
from bucketload.review.findings import MOST_FIELDS, Count, Findings
from bucketload.review.guard import signals
from bucketload.review.guard.copies import exact_copy, loads_undone, near_copy
from bucketload.review.guard.history import FILES_REMEMBERED, LOADS_LEARNED, LoadCounts, Remembered
from bucketload.review.guard.limits import FEWEST_IN_A_SNAPSHOT, LOADS_TO_LEARN, Limits
from bucketload.review.guard.trend import Trend

_Remembered = TypeVar("_Remembered", bound=Remembered)


@dataclass(frozen=True, kw_only=True)
class JudgedFile:
    """A file that has been compared with its table, with its feed's past. Stacks and tests both judge by it."""

    feed: Feed
    # These three count the file's records.
    read: int
    rejected: int
    skipped: int
    findings: Findings
    digest: str
    first_load: bool
    remembered: Remembered
    # The feed's last loads, oldest first.
    history: Sequence[LoadCounts]
    # An amendment has only the corrected rows of an earlier file. Learned limits do not fit it, and it teaches nothing.
    is_amendment: bool = False
    # `Limits` describes this field.
    margin_factor: float = 1

    @cached_property
    def summary(self) -> Summary:
        counts = self.findings.counts
        # A feed that is no snapshot has no index, and its table may hold other feeds' items too.
        met = counts[Count.COMPARED] + counts[DifferenceKind.DELETED]
        known = max(met, self.remembered.items + counts[Count.UNCOUNTED])
        by_field = Counter({name: one.items for name, one in self.findings.fields.items()})
        return Summary(
            read=self.read,
            rejected=self.rejected,
            skipped=self.skipped,
            items=counts[Count.BEFORE] if self.feed.snapshot else known,
            added=counts[DifferenceKind.ADDED],
            changed=counts[DifferenceKind.CHANGED],
            deleted=counts[DifferenceKind.DELETED],
            repaired=counts[DifferenceKind.REPAIRED],
            fields={name: count for name, count in by_field.most_common() if count},
            first_load=self.first_load,
            history=tuple(load.summary for load in self.history),
        )

    def reasons(self) -> dict[str, str]:
        """Returns the reasons to hold the file, keyed by the rule that gave each. The user's rule may raise."""
        found = [*self._of_counts(), *self._of_fields(), *self._of_others(), ("copy", self._copy())]
        return {kind: words for kind, words in [*found, ("rule", self._own_rule())] if words}

    def trend(self, rule: str) -> Trend | None:
        """Returns the count behind a rule's reason, in this file and in the past loads, if the rule has one."""
        kind, _, field = rule.partition(":")
        loads = [*(self.history if kind in ("repeated", "rejected") else self._past), self._counts]
        if kind == "rejected":
            counts = [load.summary.rejected for load in loads]
        elif kind in ("added", "deleted", "repeated"):
            counts = [load.whole.get(kind, 0) for load in loads]
        elif kind in ("vanishes", "changes"):
            signal = self._value_signal(field) if kind == "changes" else signals.VANISHES
            counts = [load.of(field).get(signal.name, 0) for load in loads] if signal else []
        else:
            return None
        return Trend(now=counts[-1], past=tuple(counts[:-1])) if counts else None

    def lesson(self) -> LoadCounts | None:
        """Returns what the feed's history gains once the file is applied, if anything."""
        # Many files in a row that change nothing must not push out all that the feed has learned.
        if self.is_amendment or (not self._differs and len(self.history) >= LOADS_LEARNED):
            return None
        return self._counts.to_remember()

    def remember(self, state: _Remembered, place: str) -> _Remembered:
        """Returns the state as it is once the file is applied. `place` is the file's place in upload order."""
        # The feed may erase the attributes that it writes, and those that it has once been allowed to erase.
        erased = (name for name, found in self.findings.fields.items() if found.erased)
        known = dict.fromkeys([*state.attributes, *sorted(map(_digest, {*erased, *self.findings.written_names}))])
        state, summary = state.but(attributes=tuple(known)[-MOST_FIELDS:]), self.summary
        if summary.fields and not self.is_amendment:
            state = state.but(widespread=())
        if not self.feed.snapshot:
            items = summary.items + summary.added - summary.deleted
            state = state.but(items=items, counted_from=state.counted_from or place)
        return state if self.is_amendment else state.but(files=(*state.files, self.digest)[-FILES_REMEMBERED:])

    @cached_property
    def _counts(self) -> LoadCounts:
        summary, counts = self.summary, self.findings.counts
        # A file that is cut off within a row has a reject without an id, so its absent items are kept for now.
        absent = summary.deleted + counts[Count.NEWLY_KEPT]
        whole = {
            signals.ITEMS: summary.items,
            signals.COMPARED: counts[Count.COMPARED],
            signals.READ: self.read,
            "added": summary.added,
            "deleted": absent,
            "net added": max(summary.added - absent, 0),
            "net deleted": max(absent - summary.added, 0),
            "repeated": counts[Count.REPEATED],
        }
        fields = {name: signals.counts_of(self.findings.fields[name]) for name in summary.fields}
        buckets = self.findings.buckets
        loads_taken_back = loads_undone(buckets, self._past)
        return LoadCounts(
            summary=summary, whole=whole, fields=fields, buckets=buckets, loads_taken_back=loads_taken_back
        )

    @cached_property
    def _past(self) -> list[LoadCounts]:
        """The loads that show what is usual. One that found the feed new or empty says nothing about later ones."""
        return [load for load in self.history if load.summary.items and not load.summary.first_load]

    @cached_property
    def _limits(self) -> Limits:
        return Limits(
            review=self.feed.limits,
            file=self._counts,
            past=self._past,
            is_learned=len(self._past) >= LOADS_TO_LEARN and not self.is_amendment,
            fewest=FEWEST_IN_A_SNAPSHOT if self.feed.snapshot else AT_LEAST,
            widespread=self.remembered.widespread,
            margin_factor=self.margin_factor,
        )

    @property
    def _differs(self) -> bool:
        return bool(self.summary.added or self.summary.changed or self.summary.deleted)

    @property
    def _judges_content(self) -> bool:
        """`max_changed=1` says that the file's items may hold anything, so it turns off all checks of them."""
        return self.feed.limits.max_changed != 1

    def _of_counts(self) -> Iterator[tuple[str, str | None]]:
        summary, limits = self.summary, self._limits
        yield "deleted", self._why_too_many_absent()
        if summary.items and not self.first_load:
            yield "added", limits.reason(signals.ADDED)
        # Only a snapshot has one row for each key. Its first load shows whether its files usually have more.
        if self.feed.snapshot and self.history and self._judges_content and not self.is_amendment:
            yield "repeated", replace(limits, past=self.history).reason(signals.REPEATED)
        if is_beyond(summary.rejected, summary.read, self.feed.limits.max_rejected):
            yield "rejected", f"{summary.rejected:,} of {summary.read:,} records are rejected"

    def _why_too_many_absent(self) -> str | None:
        summary, kept = self.summary, self.findings.counts[Count.NEWLY_KEPT]
        reason = self._limits.reason(signals.DELETED) or self._limits.reason(signals.NET_DELETED)
        if reason and kept:
            return f"the file lacks {summary.deleted + kept:,} of {summary.items:,} items, and may be cut off"
        if self.feed.snapshot and 0 < summary.deleted == summary.items and self.feed.limits.max_deleted != 1:
            return reason or f"would delete {summary.deleted:,} of {summary.items:,} items"
        return reason

    def _of_fields(self) -> Iterator[tuple[str, str | None]]:
        limits, items = self._limits, self.findings.counts[Count.COMPARED]
        for name, found in self.findings.fields.items():
            if not (self._judges_content and found.items) or name in self.feed.limits.ignore:
                continue
            if self.first_load:
                if found.vanishes >= AT_LEAST:
                    yield (
                        f"vanishes:{name}",
                        f"would erase {shorten(name, 80)} from {found.vanishes:,} of {items:,} items",
                    )
                continue
            yield f"vanishes:{name}", limits.reason(signals.VANISHES, name)
            if signal := self._value_signal(name):
                # These are one kind of reason, so an approval still holds if another signal comes first later.
                yield f"changes:{name}", limits.reason(signal, name, _typically(found))

    def _value_signal(self, name: str) -> signals.Signal | None:
        """Returns the signal that best explains why a field's values hold the file, if they do."""
        # One reason for a field's values is enough. Where most change by one factor, their change says it all.
        first = [signals.CHANGES] if _typically(self.findings.fields[name]) else []
        return next((signal for signal in (*first, *signals.VALUE_SIGNALS) if self._limits.reason(signal, name)), None)

    def _of_others(self) -> Iterator[tuple[str, str]]:
        """Yields what the file would erase of the application's or another feed's, however little that is."""
        if claimed := self.findings.counts[Count.CLAIMED]:
            other = "a feed without placeholders" if self.feed.scope else "a partner"
            yield "claimed", f"would take over {counted(claimed, 'item')} that {other} has loaded"
        # Until the feed's attributes have been noted once, those of this file have to stand for them.
        own = set(self.remembered.attributes or map(_digest, self.findings.written_names))
        for name, found in self.findings.fields.items():
            if found.erased and not found.erased_from_own and _digest(name) not in own:
                shown, items = shorten(name, 80), self.findings.counts[Count.COMPARED]
                erases = f"would erase {shown} from {found.erased:,} of {items:,} items"
                yield f"vanishes:{name}", f"this feed has never written {shown}: {erases}"

    def _copy(self) -> str | None:
        if self.is_amendment or not self._differs:
            return None
        near = near_copy(self._counts, self._past) if self._judges_content else None
        return exact_copy(self.digest, self.remembered.files) or near

    def _own_rule(self) -> str | None:
        try:
            if self.feed.limits.rule:
                self.feed.limits.rule(self.summary)
        except Hold as hold:
            return shorten(hold.reason, 500) or "the review's rule holds it"
        return None


def _digest(name: str) -> str:
    return f"{crc32(name.encode()):08x}"


def _typically(found: FieldFindings) -> str:
    """Returns the words for the factor by which most of a field's numbers change, if there is one."""
    for text, count in found.factors.most_common(1):
        if 2 * count > found.changes and abs((factor := float(text)) - 1) > 0.05:
            if factor == 0:
                return ", typically to 0"
            if 0 < factor <= 0.5:
                return f", typically divided by {float(f'{1 / factor:.2g}'):,.10g}"
            return f", typically times {factor:,.10g}"
    return ""
