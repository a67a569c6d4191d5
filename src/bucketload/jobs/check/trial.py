"""Runs records through the model and the handler as a load does, but with no table and no time limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bucketload.clock import Clock
from bucketload.feeds import Feed
from bucketload.jobs.budgets import call_pacer
from bucketload.jobs.check.key_census import KeyCensus
from bucketload.records.batches import OUTAGE, SMALL_BATCH_UNITS, BatchResults, BatchSender, Ending, Watcher
from bucketload.records.folders.starts import Starts, part_of
from bucketload.records.handler_stage import HandlerStage
from bucketload.records.preparer import Preparer
from bucketload.records.progress import Counts, Fault, Progress, SavedProgress
from bucketload.records.reject_groups import RejectGroups
from bucketload.records.sampling import RecordWeight
from bucketload.table.items.changes import Change
from bucketload.table.items.outcomes import Outcome
from bucketload.table.pacing.pacer import Brake

ITEMS_SHOWN = 3
# A trial gives up after this many failures in a row, by when a load's ten attempts would all have ended early.
TRIAL_OUTAGE = 10 * OUTAGE


class _OwnTimeline:
    """A pacer's timeline in memory, which no other worker shares."""

    brake, writes, _free_at = Brake(), 0, 0.0

    def reserve(self, seconds: float, earliest: float, latest: float) -> float | None:
        start = max(self._free_at, earliest)
        self._free_at = start + seconds
        return start

    def apply(self, brake: Brake) -> None:
        self.brake = brake


@dataclass
class TrialRun:
    """Runs a file's chunks for `check`. It takes the table's place, and counts what would have been written."""

    batch_units = SMALL_BATCH_UNITS

    feed: Feed
    preparer: Preparer
    census: KeyCensus
    weight: RecordWeight
    clock: Clock
    starts: Starts

    def __post_init__(self) -> None:
        self._pacer = call_pacer(_OwnTimeline(), self.feed, self.clock.now)
        self.counts = Counts()
        # This is the first record at which the feed's code raised, with the key of its part if it is in a folder.
        self.first_fault: tuple[Fault, str | None] | None = None
        self.first_items: list[Change] = []
        self.rejects = RejectGroups()

    def run(self, rows: Sequence[tuple[int, bytes]]) -> bool:
        """Runs one chunk. Returns whether to go on to the next."""
        records = HandlerStage(rows, self.feed, self.preparer, self._pacer, TRIAL_OUTAGE)
        progress, waited = Progress(SavedProgress(size=len(rows))), 0.0
        while True:
            raised = {fault.position for fault in progress.new_faults}
            left = [position for position in progress.saved().left if position not in raised]
            ended = BatchSender(records, self, Watcher(), progress, self.clock, waited=waited).run(left)
            if ended.reason is not Ending.PAUSED:
                break
            self.clock.sleep(ended.pause)
            waited += ended.pause
        self.counts += progress.saved().counts
        rejects = sorted(progress.new_rejects, key=lambda reject: reject.ordinal)
        self.rejects.add(replace(reject, part=part_of(self.starts, reject.ordinal)) for reject in rejects)
        if progress.new_faults and not self.first_fault:
            fault = min(progress.new_faults, key=lambda fault: fault.position)
            self.first_fault = fault, part_of(self.starts, rows[fault.position][0])
        return ended.reason is not Ending.OUTAGE

    def write(self, items: Sequence[Change]) -> BatchResults:
        """Counts the changes as if every key were new. The census corrects the counts at the end."""
        self.weight.add(items)
        shown = self.first_items
        if len(shown) < ITEMS_SHOWN or min([item.line for item in items]) < shown[-1].line:
            stored = (item for item in items if not item.kind.removes)
            self.first_items = sorted([*shown, *stored], key=lambda item: item.line)[:ITEMS_SHOWN]
        if items[0].stamp is not None:
            self.census.add(items)
        stores, deletes = Outcome.STORED, Outcome.DELETED
        return BatchResults([deletes if item.kind.removes else stores for item in items])
