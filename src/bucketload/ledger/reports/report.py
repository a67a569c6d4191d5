"""The report, which says what a job has come to."""

from datetime import UTC, datetime

from bucketload.cost.bill import RUN_TRANSITIONS
from bucketload.cost.estimate import Estimate, rounded
from bucketload.error_text import counted
from bucketload.frozen import Frozen
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.decisions.decision import Decision
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.judgement import ChangeCounts, ComparedBy
from bucketload.ledger.routes import route_of

INEXACT = (
    "Rows were written twice, or another upload has the same keys, so the split between written and "
    "superseded may be off. Their sum is exact."
)


class Report(Frozen):
    """A job's status, counts and cost, as the commands show them and as the topic and the event send them."""

    job: str
    bucket: str
    key: str
    # The object's version. None in a bucket without versioning.
    version: str | None
    # The table's name is None until the job has chosen it.
    table: str | None
    status: Status
    read: int
    written: int
    unchanged: int
    superseded: int
    skipped: int
    rejected: int
    unprocessed: int
    items: int
    deleted: int
    # The changes are None unless the job is reviewed, and has been judged.
    changes: ChangeCounts | None
    # How a reviewed job has read the table. It is None whenever `changes` is.
    compared_by: ComparedBy | None
    # A preview writes nothing. Its status and its counts are those that a load would come to.
    preview: bool
    # In an undo, these are the job that it takes back, and the number of items of which something stays as it is.
    undoes: str | None
    spared: int
    undone_by: str | None
    # In a retirement, this is the label of the feed or scope that it retires.
    retires: str | None
    # In a rerun, this is the job that first loaded the file.
    reruns: str | None
    # The job's latest decisions, oldest first.
    decisions: tuple[Decision, ...]
    error: str | None
    notes: tuple[str, ...]
    # The feed is None for a file that was under no feed, or was never read.
    feed: str | None
    # The values of the placeholders in the feed's prefix. It is None if there are none.
    scope: dict[str, str] | None
    estimate: Estimate | None
    # What the job has used so far. The dollars are worked out from it, and are no invoice.
    usd: float
    usd_by_service: dict[str, float]
    transitions: int
    lambda_seconds: float
    retries: int
    write_units: int
    read_units: int
    # Writes to the ledger that shared out the budget.
    budget_writes: int
    # The rate is in write units a second, from the first write to the last.
    rate: int | None
    throttles: int
    limited_by: str | None
    started: datetime
    seconds: float | None
    execution: str

    @classmethod
    def of(cls, job: Job, totals: Totals) -> "Report":
        usage = totals.usage + job.staging if job.staging else totals.usage
        judgement = None if job.superseded_by else job.current_judgement
        writing = usage.span[1] - usage.span[0] if usage.span else 0
        transitions = usage.transitions + job.run * RUN_TRANSITIONS
        # Each chunk was put in S3.
        billed = usage.but(transitions=transitions, puts=usage.puts + (job.chunks or 0))
        bill = {}
        if job.tariff:
            bill = job.tariff.bill(
                billed, runs=job.run, planner_seconds=job.planner_seconds, budget_counted=job.counts_budget_writes
            )
        return cls(
            job=job.id,
            bucket=job.upload.bucket,
            key=job.key,
            version=job.upload.version,
            table=job.table.name if job.table else job.results_table,
            status=job.status,
            read=job.read,
            **totals.counts.model_dump(),
            unprocessed=totals.unprocessed,
            error=job.error,
            changes=judgement.changes if judgement else None,
            compared_by=job.compared.by if judgement and job.compared else None,
            preview=bool(job.preview_of),
            undoes=job.undoes,
            spared=totals.spared,
            undone_by=job.undone_by,
            retires=job.feed if job.retires else None,
            reruns=job.reruns,
            decisions=job.decisions,
            notes=_notes(job, totals),
            feed=job.feed_name,
            scope=job.scope_values if job.definition else None,
            estimate=job.estimate,
            usd=round(sum(bill.values()), 8),
            usd_by_service=rounded(bill),
            transitions=transitions if job.execution else 0,
            lambda_seconds=round(usage.worker_seconds + job.planner_seconds, 1),
            retries=usage.retries,
            write_units=round(usage.write_units),
            read_units=round(usage.read_units),
            budget_writes=usage.budget_writes,
            rate=round(usage.write_units / writing) if writing else None,
            throttles=usage.throttles,
            limited_by=max(usage.limits, key=usage.limits.__getitem__, default=None),
            started=datetime.fromtimestamp(job.started, UTC),
            seconds=job.finished and round(job.finished - job.started, 1),
            execution=job.execution,
        )


def report(ledger: Ledger, job: Job) -> Report:
    # The workers of a stopped job still commit their last batch, so only complete totals are stored.
    return Report.of(job, job.totals or route_of(ledger, job).totals())


def _notes(job: Job, totals: Totals) -> tuple[str, ...]:
    if job.superseded_by:
        return (f"A newer file, {job.superseded_by}, has been applied, so all of this one is superseded.", *job.notes)
    judged = job.current_judgement.notes if job.current_judgement else ()
    erased = f"Erased items stay out of the table: {counted(totals.erased, 'change')} to them counted as skipped."
    return (*judged, *job.notes, *[erased] * bool(totals.erased), *[INEXACT] * totals.inexact)
