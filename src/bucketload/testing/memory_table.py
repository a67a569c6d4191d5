"""Applies a file's changes to a table in memory, with the comparison and the decisions of a stack."""

from collections.abc import Container, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from bucketload.reading.rejected import RejectedRecord
from bucketload.records.progress import Counts, Progress, SavedProgress
from bucketload.review.decisions import Decisions
from bucketload.review.difference import Difference
from bucketload.review.findings import Count, Findings, RecordOutcome, RecordOutcomes
from bucketload.review.index_entry import TO_DELETE, Entry
from bucketload.review.latest_changes import LatestChanges
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamp_in
from bucketload.table.items.keys import texts_of
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import OWNER

# A table holds items in DynamoDB's JSON, and an index holds entries. Both are keyed by the items' encoded keys.
Items: TypeAlias = dict[bytes, Attributes]
Entries: TypeAlias = dict[bytes, Entry]


class AfterLoad(NamedTuple):
    """The table in memory after a load, and what the load found and counted."""

    items: Items
    # The feed's index, which is empty unless the feed is a snapshot.
    entries: Entries
    # What the comparison found, which is empty unless the feed is reviewed.
    findings: Findings
    # The counts of the records that have changes, and of the items.
    counts: Counts
    # The records whose items are another partner's. These rejects lack their rows.
    rejects: list[RejectedRecord]


def load_reviewed(rules: DecisionRules, changes: Sequence[StoredChange], entries: Entries, stored: Items) -> AfterLoad:
    """Compares the whole file with the index and the stored items, and applies the differences."""
    decisions, items = _decide(rules, changes, entries, stored), dict(stored)
    differences = _apply(decisions, items)
    listed = (Entry._make(line[:-1].split(b"\t")) for line in decisions.entries)
    index = {entry.key: entry.written() if entry.intent else entry for entry in listed if entry.intent != TO_DELETE}
    records = RecordOutcomes()
    records.add(decisions.findings)
    counts = Counts(
        **{outcome: records.count(outcome) for outcome in RecordOutcome.ALL},
        items=sum(not one.change.removes for one in differences),
        deleted=sum(one.change.removes and one.before is not None for one in differences),
    )
    superseded = len({change.ordinal for change in changes}) - counts.records
    return AfterLoad(items, index, decisions.findings, counts.but(superseded=superseded), decisions.rejects)


def load_directly(rules: DecisionRules, changes: Sequence[StoredChange], stored: Items) -> AfterLoad:
    """Applies one record after another, as a feed without a review does. The winning rows have to come last."""
    items, tombstones = dict(stored), {change.key: change.stamp for change in changes if change.removes}

    def outcome_of(change: StoredChange) -> Outcome:
        if change.removes:
            return Outcome.DELETED if change.key in items else Outcome.NO_ITEM
        if Precedence.is_later_row(tombstones.get(change.key, b""), change.stamp):
            return Outcome.LOST_TO_LATER_ROW
        if change.key not in items:
            return Outcome.NOT_CREATED if rules.feed.mode == "update" else Outcome.STORED
        is_from_file = Precedence.same_upload(stamp_in(items[change.key], rules.stamp_name), change.stamp.decode())
        return Outcome.REPLACED if is_from_file else Outcome.STORED

    records = [list(record) for _, record in groupby(changes, attrgetter("ordinal"))]
    progress, replaced_by_groups = Progress(SavedProgress(size=len(records))), 0
    for position, record in enumerate(records):
        outcomes = {change.key: outcome_of(change) for change in record}
        decisions = _decide(rules, record, {}, items)
        if decisions.rejects:
            progress.rejected(position, decisions.rejects[0])
        else:
            progress.stored(position, list(outcomes.values()))
        _apply(decisions, items, {key for key in outcomes if outcomes[key] is Outcome.LOST_TO_LATER_ROW})
        replaced_by_groups += decisions.findings.counts[Count.DELETES]
    counts = progress.saved().counts + Counts(deleted=replaced_by_groups)
    return AfterLoad(items, {}, Findings(), counts, progress.new_rejects)


def _decide(rules: DecisionRules, changes: Sequence[StoredChange], entries: Entries, stored: Items) -> Decisions:
    """Does what a Compare task does. It has no marks, so a group replaces every item under its partition key."""
    (latest, groups, _, repeated), decisions = LatestChanges.of(changes), Decisions(rules)
    decisions.findings.counts.update({Count.BEFORE: len(entries), Count.REPEATED: repeated})
    # The keys are taken in the order of the changes, so that new items come in that order too.
    for key in dict.fromkeys([*(change.key for change in changes), *entries, *(stored if groups else ())]):
        if key in latest:
            decisions.present(latest[key], entries.get(key), stored.get(key))
        elif key in entries:
            decisions.absent(entries[key], stored.get(key))
        elif group := groups.get(texts_of(key)[0]):
            decisions.replaced_by_group(rules.delete(key, group[0].stamp), stored.get(key))
    return decisions


def _apply(decisions: Decisions, items: Items, beaten: Container[bytes] = ()) -> list[Difference]:
    """Writes the differences to `items`, apart from those of the `beaten` keys, and returns them all."""
    differences = list(map(Difference.of, map(StoredChange.of, decisions.writes), decisions.before))
    for difference in differences:
        change, rules = difference.change, decisions.rules
        if change.key in beaten or (change.removes and difference.before is None):
            continue
        if after := difference.after(rules.comparison.owned, rules.stamp_name):
            freed = (OWNER, rules.stamp_name) if rules.owner and change.removes else ()
            items[change.key] = {name: value for name, value in after.items() if name not in freed}
        else:
            del items[change.key]
    return differences
