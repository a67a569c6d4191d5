"""The one function that ends a job, for the steps and for the commands alike."""

from collections.abc import Callable
from typing import NamedTuple

from aws_lambda_powertools.metrics import MetricUnit

from bucketload.feeds.review import Review, is_beyond
from bucketload.jobs.ending.emails import send_email
from bucketload.jobs.ending.publishing import ask_for_receipt, publish
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.decisions import log
from bucketload.ledger.decisions.decision import Decision
from bucketload.ledger.folders import part_claims
from bucketload.ledger.job import Job, Status
from bucketload.ledger.reports.report import Report, report
from bucketload.ledger.scopes import summaries
from bucketload.observe import logger, metrics, record_for_feed, stack_name

RECORD_COUNTS = ("written", "unchanged", "superseded", "skipped", "rejected")


class JobEnding(NamedTuple):
    """A job's final status and its error. It has totals only if they can no longer change."""

    status: Status
    error: str | None
    totals: Totals | None = None
    # The decision that cancels the job, if one does.
    decision: Decision | None = None


def log_ending(services: Services, job: Job, outcome: Report) -> None:
    """Counts an ended job in the metrics, which a function sends by writing them to its log."""
    logger.info("Finished", status=job.status)
    ending = "NotLoaded" if job.status in (Status.FAILED, Status.REFUSED) else job.status.title()
    jobs, records = {f"Jobs{ending}": 1}, {}
    if job.status.complete and job.kind.loads_records:
        jobs["JobsWithManyRejects"] = int(is_beyond(outcome.rejected, outcome.read, Review().max_rejected))
        records = {f"Records{count.title()}": getattr(outcome, count) for count in RECORD_COUNTS}
    # On the direct route the workers have counted the records. A review's workers cannot tell what becomes of one.
    for name, count in (jobs | records if services.route(job).compares_first else jobs).items():
        metrics.add_metric(name, MetricUnit.Count, count)
    if job.feed_name is not None:
        # Each metric costs money, so a feed's scopes share theirs.
        record_for_feed(job.feed_name, jobs | records)


def end_job(
    services: Services,
    job: Job,
    ending: JobEnding | None,
    count: Callable[[Services, Job, Report], object] = log_ending,
) -> Job | None:
    """Gives a job its final status, passes its scope's turn on, and announces it. Each step can be repeated.

    `ending` is None for a job that has its final status already, as one has that was cancelled while it ran.
    Returns the ended job, or None if somebody else has changed the job since it was read.
    """
    ledger = services.ledger
    if ending and ending.totals:
        services.route(job).complete(ending.totals)
    if (ended := transitions.end(ledger, job, *ending) if ending else job) is None:
        return None
    log.settle_run(ledger, ended)
    route = services.route(ended)
    if route.takes_turn:
        services.turns(ended).pass_on()
    part_claims.keep_outcome(ledger, ended)
    route.update_deadline()
    summaries.note_ending(ledger.table, ended)
    # The mark is set after the publishing, so a crash between the two repeats the message and does not lose it.
    if ended.status is not Status.RUNNING and ended.announced < ended.run and ended.kind.has_effect:
        outcome = report(ledger, ended.but(results_table=services.results_table))
        if services.report_topic_arn:
            stack = services.stack_name or stack_name()
            send_email(services, ended, outcome, stack=stack)
            publish(services.aws, services.report_topic_arn, outcome, stack=stack, run=ended.run)
            if ended.receipts:
                ask_for_receipt(services.aws, ended.id, stack=stack)
        transitions.announce(ledger, ended)
        count(services, ended, outcome)
    return ended
