"""Tells people that a job has ended, and counts it in the metrics."""

from aws_lambda_powertools.metrics import MetricUnit

from bucketload.feeds.review import Review, is_beyond
from bucketload.jobs.ending.publishing import publish
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.job import Job, Status
from bucketload.ledger.reports.report import Report, report
from bucketload.observe import logger, metrics, record_for_feed, stack_name

RECORD_COUNTS = ("written", "unchanged", "superseded", "skipped", "rejected")


def announce(services: Services, job: Job) -> Report:
    """At least once for each run: the mark is set after the publishing, so a crash between them repeats it."""
    job = job.but(results_table=services.results_table)
    outcome = report(services.ledger, job)
    if job.status is Status.RUNNING or job.announced >= job.run or job.preview_of:
        return outcome
    if services.report_topic_arn:
        publish(services.aws, services.report_topic_arn, outcome, stack=stack_name(), run=job.run)
    transitions.announce(services.ledger, job)
    logger.info("Finished", status=job.status)
    _record_metrics(job, outcome)
    return outcome


def _record_metrics(job: Job, outcome: Report) -> None:
    ending = "NotLoaded" if job.status in (Status.FAILED, Status.REFUSED) else job.status.title()
    jobs, records = {f"Jobs{ending}": 1}, {}
    if job.status.complete and not job.undoes:
        jobs["JobsWithManyRejects"] = int(is_beyond(outcome.rejected, outcome.read, Review().max_rejected))
        records = {f"Records{count.title()}": getattr(outcome, count) for count in RECORD_COUNTS}
    # On the direct path the workers have counted the stack's records. A review's cannot tell what becomes of one.
    for name, count in (jobs | records if job.reviewed else jobs).items():
        metrics.add_metric(name, MetricUnit.Count, count)
    if job.feed is not None:
        record_for_feed(job.feed, jobs | records)
