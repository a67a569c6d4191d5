"""Finds the uploads and jobs whose events never came, and does what those events would have done."""

import time
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.inbox.folders import deployed_feed_list, names_a_job, part_prefixes, start_folder
from bucketload.client.inbox.repair import Repair
from bucketload.feeds import Feed, match
from bucketload.jobs.ending.end import JobEnding, end_job
from bucketload.jobs.plan.uploads import is_ignored, job_id, starts_no_job, versions
from bucketload.jobs.services import Services
from bucketload.ledger.decisions.decision import Decision
from bucketload.ledger.job import DAY, KEEP_DAYS, Job, Status, Upload
from bucketload.ledger.reports.report import Report
from bucketload.observe import NAMESPACE, ascii_name
from bucketload.records.folders.partition_folders import outer_markers

# For this long after an execution has ended, its status event may still be on its way.
EVENT_SECONDS = 600
PARTS_ASKED = 20


def sweep(stack: DeployedStack, days: int | None, *, dry_run: bool) -> Iterator[Repair]:
    """Does the work of `Stack.sweep`, which describes the arguments."""
    now = time.time()
    # The job of an older object may have been forgotten, and a second one would add its records again.
    since = now - days * DAY if days else max(int(stack.created.timestamp()), now - (KEEP_DAYS - 1) * DAY)
    # A stack has no list of feeds in its first minutes. Until then, the markers have to tell which objects are parts.
    deployed = deployed_feed_list(stack)
    feeds = deployed or []
    # This maps each prefix that holds a folder's parts to the second in which its newest marker was uploaded.
    folders: dict[str, int] = {}
    markers = [
        marker
        for marker in _uploads(stack, since)
        if names_a_job(marker.key)
        and not is_ignored(marker.key, stack.ignored)
        and (deployed is None or _loads_folders(feeds, marker))
    ]
    newest = {marker.key: marker.second for marker in markers}
    for marker in markers:
        # A partition's marker needs no job if that of its table has followed it.
        feed = match(feeds, marker.key)
        if any(
            newest.get(outer, -1) >= marker.second for outer in outer_markers(marker.key, feed.prefix if feed else "")
        ):
            continue
        if stack.ledger.job(job_id(marker)) is None:
            if not _may_be_missed(stack, marker, since) or not (dry_run or start_folder(stack, marker)):
                continue
            yield Repair(job_id(marker), marker.key, "started")
        for prefix in part_prefixes(marker.key):
            folders[prefix] = max(marker.second, folders.get(prefix, 0))
    for upload in _uploads(stack, since):
        is_part = _loads_folders(feeds, upload)
        if deployed is None:
            is_part = any(folders.get(upload.key[:end], -1) >= upload.second for end in range(len(upload.key)))
        if not (is_part or starts_no_job(upload.key, stack.ignored)) and stack.ledger.job(job_id(upload)) is None:
            if not dry_run:
                stack.start_job(upload)
            yield Repair(job_id(upload), upload.key, "started")
    for job in stack.ledger.newest([Status.RUNNING]):
        if job.status is Status.RUNNING and _is_orphan(stack, job, now):
            if not dry_run:
                end_from_command(stack, job, Status.FAILED, "its execution ended without ending it")
            yield Repair(job.id, job.upload.key, "marked failed")
    # A command that was interrupted may have ended a job, and not have asked for its receipt.
    for job in stack.ledger.newest([Status.FAILED, Status.CANCELLED], since):
        if job.receipts and job.announced < job.run and job.error and _is_orphan(stack, job, now):
            if not dry_run:
                end_from_command(stack, job, job.status, job.error)
            yield Repair(job.id, job.upload.key, "announced")


def _loads_folders(feeds: list[Feed], upload: Upload) -> bool:
    feed = match(feeds, upload.key)
    return feed is not None and feed.folder


def _may_be_missed(stack: DeployedStack, marker: Upload, since: float) -> bool:
    """Whether a marker may have missed its job. If its parts have jobs, its feed does not load folders."""
    watched = stack.parameters.get("WatchedPrefix", "")
    beside = (
        one for prefix in part_prefixes(marker.key) for one in _uploads(stack, since, max(prefix, watched, key=len))
    )
    parts = (one for one in beside if not starts_no_job(one.key, stack.ignored))
    return not any(stack.ledger.job(job_id(part)) for part in islice(parts, PARTS_ASKED))


def _uploads(stack: DeployedStack, since: float, prefix: str = "") -> Iterator[Upload]:
    """Yields every version from that time on, of each object that has not been deleted."""
    bucket = stack.outputs["InboxBucket"]
    paginator = stack.aws.s3.get_paginator("list_object_versions")
    pages = paginator.paginate(Bucket=bucket, Prefix=prefix or stack.parameters.get("WatchedPrefix", ""))
    entries: Iterator[Any] = (entry for page in pages for entry in page.get("Versions", []))
    for _, group in groupby(entries, itemgetter("Key")):
        listed = list(group)
        if listed[0]["IsLatest"]:
            yield from (upload for upload in versions(bucket, listed) if upload.second >= since)


def end_from_command(
    stack: DeployedStack, job: Job, status: Status, error: str, decision: Decision | None = None
) -> Job | None:
    """Ends a job that has no execution left to do so. Returns None if somebody else has changed it first."""
    table, topic = stack.outputs["ResultsTable"], stack.outputs["ReportTopicArn"]
    # Ending a job needs neither the feeds nor the undelivered queue.
    services = Services(
        stack.aws,
        stack.ledger,
        stack.store,
        table,
        tuple,
        "",
        topic,
        stack.name,
        email_topic_arn=stack.outputs.get("EmailTopicArn", ""),
        console_url=stack.outputs.get("ConsoleUrl", ""),
    )
    return end_job(services, job, JobEnding(status, error, decision=decision), _count_failure)


def _count_failure(services: Services, job: Job, _: Report) -> None:
    """Sends the metric that the functions write for a failed job, and that the FailedJobs alarm watches."""
    if job.status is Status.FAILED:
        service = {"Name": "service", "Value": services.stack_name}
        of_feed = [[service, {"Name": "feed", "Value": ascii_name(job.feed_name)}]] if job.feed_name else []
        services.aws.cloudwatch.put_metric_data(
            Namespace=NAMESPACE,
            MetricData=[
                {"MetricName": "JobsNotLoaded", "Dimensions": dimensions, "Unit": "Count", "Value": 1}
                for dimensions in [[service], *of_feed]
            ],
        )


def _is_orphan(stack: DeployedStack, job: Job, now: float) -> bool:
    described = stack.execution(job.execution)
    if described is None:
        return job.started < now - EVENT_SECONDS
    stopped = described.get("stopDate")
    return stopped is not None and stopped.timestamp() < now - EVENT_SECONDS
