"""Many partners' snapshots at once, on a simulated clock, with one queue and one budget for all of them.

The real steps run on the stack in memory, in the order that the clock gives, and so choose the tasks and how many are
in flight. A task's time is modelled: the units that it has used go through the real pacer, against the modelled table
of simulation.py. The files and the limits of a chunk and a shard are divided by `SCALE`. Units are multiplied by it.
"""

import heapq
import itertools
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.publish import publish, table
from benchmarks.simulation import CHUNK_GAP, MemoryTimeline, NewTable, Simulation
from benchmarks.snapshot_runs import scaled_down
from bucketload import Feed
from bucketload.cost.prices import Sizing
from bucketload.cost.review_steps import STEP_SECONDS
from bucketload.jobs.budgets import budget_for, read_budget_for
from bucketload.jobs.forecasts.forecast import STAMPED_RATE
from bucketload.jobs.forecasts.reviews import EVALUATE_RATE, READ_RATE
from bucketload.ledger.tasks import TaskMessage
from bucketload.observe import logger
from bucketload.table.pacing.pacer import Pacer
from tests.support.memory.stack import Execution, MemoryStack
from tests.support.partners import PREFIX, Offer, offers

SCALE, SMALL, LARGE, PARTNERS = 50, 1000, 100_000, 200
# An idle worker looks at the queue this often, in seconds.
POLL_SECONDS = 0.05
WRITES_AT_ONCE, READS_AT_ONCE = 10, 100


class Upload(NamedTuple):
    at: float
    rows: int


@dataclass
class RunningJob:
    """One upload's execution, with the tasks that its state has still to send, and the number that are in flight."""

    upload: Upload
    execution: Execution
    unsent: list[TaskMessage] = field(default_factory=list)
    in_flight: int = 0
    seconds: float | None = None


class Crowd:
    """Runs each upload as another partner's first snapshot, and checks every partner's items at the end."""

    def __init__(self, uploads: Sequence[Upload], workers: int) -> None:
        feed = Feed(prefix=PREFIX, model=Offer, key="id", snapshot=True)
        self.stack = MemoryStack(feed, sizing=Sizing(max_workers=workers))
        self.clock, self.target = Simulation(), NewTable()
        self._writes, self._reads = MemoryTimeline(), MemoryTimeline()
        # The queue hands out its oldest message first. Each entry starts with the time at which it was sent.
        self._queue: list[tuple[float, int, RunningJob, TaskMessage]] = []
        self._order = itertools.count()
        # All partners use the same keys, and each has a price of its own.
        files = [{f"k{row}": number + 1 for row in range(one.rows // SCALE)} for number, one in enumerate(uploads)]
        with scaled_down(SCALE):
            events = [self.stack.put(f"suppliers/p{number}/a.csv", offers(rows)) for number, rows in enumerate(files)]
            self.jobs = [RunningJob(one, Execution(self.stack, at)) for one, at in zip(uploads, events, strict=True)]
            self._left = len(self.jobs)
            self.clock.run([*map(self._start, self.jobs), *(self._worker() for _ in range(workers))])
        stored = {(item["supplier"], item["id"]): item["price"] for item in self.stack.items()}
        assert stored == {(f"p{number}", key): rows[key] for number, rows in enumerate(files) for key in rows}
        assert {job.execution.report["status"] for job in self.jobs} == {"succeeded"}
        assert self.target.per_second.total() == sum(one.rows for one in uploads)

    def slowest(self, rows: int) -> float:
        """Returns the most seconds from upload to report that a file of that size has taken."""
        return max(job.seconds or 0 for job in self.jobs if job.upload.rows == rows)

    @property
    def throttled(self) -> float:
        return self.target.throttled / self.target.per_second.total()

    def _start(self, job: RunningJob) -> Generator[float]:
        yield job.upload.at
        self._go_on(job)

    def _go_on(self, job: RunningJob) -> None:
        """Does what the state machine does next: it sends further tasks, or runs the next step once all are done."""
        at = self.clock.now
        if not (job.unsent or job.in_flight):
            at += STEP_SECONDS
            if not job.execution.advance():
                job.seconds, self._left = at - job.upload.at, self._left - 1
                return
            job.unsent = list(job.execution.tasks)
        while job.unsent and job.in_flight < job.execution.data["in_flight"]:
            job.in_flight += 1
            heapq.heappush(self._queue, (at, next(self._order), job, job.unsent.pop(0)))

    def _worker(self) -> Generator[float]:
        while self._left:
            if not self._queue or self._queue[0][0] > self.clock.now:
                yield self.clock.now + POLL_SECONDS
                continue
            _, _, job, task = heapq.heappop(self._queue)
            yield from self._serve(task)
            job.in_flight -= 1
            self._go_on(job)

    def _serve(self, task: TaskMessage) -> Generator[float]:
        stack, clock, chunk, (feed,) = self.stack, self.clock, task.chunk, self.stack.feeds
        stack.serve(task)
        used = stack.ledger.checkpoint(stack.ledger.job(task.job), chunk.number, chunk.kind).usage
        yield clock.now + CHUNK_GAP + (chunk.size * SCALE / EVALUATE_RATE if chunk.kind == "evaluate" else 0)
        reading = self._pacer(self._reads, read_budget_for(feed, {}).units)
        yield from clock.spend(reading, round(used.read_units * SCALE), READS_AT_ONCE, READ_RATE, lambda *_: True)
        writing = self._pacer(self._writes, budget_for(feed, {}).units)
        yield from clock.spend(
            writing, round(used.write_units * SCALE), WRITES_AT_ONCE, STAMPED_RATE, self.target.write
        )

    def _pacer(self, timeline: MemoryTimeline, rate: float) -> Pacer:
        return Pacer(timeline, lambda: rate, lambda: self.clock.now)


def all_at_once(partners: int = PARTNERS) -> list[Upload]:
    return [Upload(0, SMALL)] * partners


def one_after_another(partners: int = 8) -> list[Upload]:
    """Returns small files that come while the large one is evaluated, compared and written."""
    return [Upload(1 + 6 * number, SMALL) for number in range(partners)]


def main() -> None:
    logger.setLevel("ERROR")
    rows = []
    for name, small, workers in (
        (f"{PARTNERS} at once", all_at_once(), 6),
        ("One every 6 s", one_after_another(), 6),
        ("One every 6 s", one_after_another(), 2),
    ):
        alone, both = Crowd(small, workers), Crowd([Upload(0, LARGE), *small], workers)
        times = (alone.slowest(SMALL), both.slowest(SMALL), both.slowest(LARGE))
        rows.append([name, str(workers), *(f"{seconds:.0f} s" for seconds in times), f"{both.throttled:.2%}"])
    header = ["Small files", "`MaxWorkers`", "Slowest, without the large file", "With it", "The large file"]
    publish("reference/capacity.md", "partner-crowd", table([*header, "Writes throttled"], rows))


if __name__ == "__main__":
    main()
