"""Gives an execution its job, if there is one for it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bucketload.feeds import FeedError, match
from bucketload.feeds.markers import producer_of
from bucketload.feeds.matching import lies_beside, partners_folder
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.plan.decided_jobs import ACTIONS, claim_decided, claim_new
from bucketload.jobs.plan.folders.planning import has_lost_parts
from bucketload.jobs.plan.uploads import Notice, find_upload, is_ignored, job_id, starts_no_job
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.decisions import log
from bucketload.ledger.folders.waiting_parts import WaitingFolder, note_part
from bucketload.ledger.job import Job, Status, Upload
from bucketload.observe import logger
from bucketload.reading import Unreadable
from bucketload.records.folders.bookkeeping_files import is_in_leftovers
from bucketload.records.folders.dynamodb_export import SUMMARY, manifests
from bucketload.records.folders.partition_folders import whole_snapshot_markers
from bucketload.records.folders.parts import folder_of


def claim(services: Services, event: Mapping[str, Any], execution: str) -> Job | None:
    """Returns the job of an S3 event or a command, or None if another execution has it. Its owner may call again."""
    ledger = services.ledger
    if job := ledger.job_of(execution):
        log.settle_run(ledger, job)
        return _with_its_parts(services, job)
    if action := next((action for action in ACTIONS if action in event), None):
        job = claim_decided(services, action, event, execution)
        return job and _with_its_parts(services, job)
    notice, is_requested = Notice.of(event), "amends" in event or "preview" in event

    def is_wanted(key: str) -> bool:
        return is_requested or is_ours(services, key)

    # This check comes before S3 is asked, or somebody else's short-lived object would be looked for again and again.
    if not any(map(is_wanted, notice.possible_keys)):
        logger.info("The object starts no job", key=notice.key)
        _note_if_part(services, notice)
        return None
    upload = find_upload(services.aws.s3, notice)
    if _was_loaded(services, upload, notice) or not is_wanted(upload.key):
        return None
    if producer_of(upload.key) == "dynamodb" and not (is_requested or upload.unreadable):
        if (summary := _export_summary(services, upload)) is None:
            logger.info("The export's other manifest files are still to come")
            return None
        upload = summary
    if not is_requested and _awaits_whole_snapshot(services, upload):
        logger.info("The marker of a snapshot's partition starts no job", key=upload.key)
        return None
    mine = Job(
        id=job_id(upload),
        upload=upload,
        sequencer=notice.sequencer,
        asked_to_amend=event.get("amends"),
        preview_of=event.get("preview"),
        receipts=not is_requested and _gets_receipt(services, upload.key),
        execution=execution,
        started=round(services.now(), 3),
    )
    return claim_new(services, mine)


def _gets_receipt(services: Services, key: str) -> bool:
    """Whether the file's feed has receipts. It is noted at once, since a job can end before it has chosen its feed."""
    with suppress(FeedError):
        feed = match(services.feeds(), key) or lies_beside(services.feeds(), key)
        return feed is not None and feed.receipts
    return False


def is_ours(services: Services, key: str) -> bool:
    """Whether the object starts a job. Under a folder feed only a marker does."""
    inside = key
    if is_in_leftovers(key):
        # A partner's folder that is named like a tool's gets a job, whose refusal says so.
        with suppress(FeedError):
            inside = key.removeprefix(partners_folder(services.feeds(), key))
    is_marker = producer_of(key) is not None and not is_in_leftovers(inside)
    if is_ignored(key, services.ignored) or (starts_no_job(inside, ()) and not is_marker):
        return False
    try:
        feed, is_misplaced = match(services.feeds(), key), lies_beside(services.feeds(), key) is not None
    except FeedError:
        # Without the feeds nobody can tell. The object gets a refused job, which says why and can be retried.
        return True
    if feed and feed.folder:
        return is_marker
    return not is_marker and (feed is not None or is_misplaced or not services.shares_bucket)


def _note_if_part(services: Services, notice: Notice) -> None:
    """Notes a part of a folder, so that the scheduled check can tell if its marker never comes."""
    keys = notice.possible_keys
    if any(starts_no_job(key, services.ignored) for key in keys):
        return
    feeds = (match(services.feeds(), key) for key in keys)
    if feed := next((feed for feed in feeds if feed and feed.folder), None):
        folder = WaitingFolder(feed=feed.label, spellings=tuple(map(folder_of, keys)), second=notice.second)
        note_part(services.ledger.table, folder)


def _awaits_whole_snapshot(services: Services, upload: Upload) -> bool:
    """Whether this marks one partition of a snapshot whose own folder is known to get a marker too."""
    # If that cannot be told, the marker gets a job, whose refusal says why.
    with suppress(FeedError, Unreadable):
        feed = match(services.feeds(), upload.key) if producer_of(upload.key) else None
        markers = whole_snapshot_markers(feed, upload.key) if feed else []
        return any(map(BucketObjects(services.aws.s3, upload.bucket).seconds_written, markers))
    return False


def _export_summary(services: Services, manifest: Upload) -> Upload | None:
    """Returns the summary of a DynamoDB export once all four manifest files are there, since it names the job."""
    found = manifests(BucketObjects(services.aws.s3, manifest.bucket), manifest.key)
    if found is None:
        return None
    summary = found[SUMMARY][0]
    return find_upload(
        services.aws.s3, Notice(manifest.bucket, summary.key, summary.version, summary.etag, None, summary.second)
    )


def _with_its_parts(services: Services, job: Job) -> Job:
    """A staged folder's job claims its parts again for a new run. It is planned afresh if it has lost any."""
    is_staged = job.status is Status.RUNNING and job.chunks is not None and job.halt is None
    if is_staged and has_lost_parts(services, job):
        return transitions.replan(services.ledger, job) or services.ledger.job(job.id) or job
    return job


def _was_loaded(services: Services, upload: Upload, notice: Notice) -> bool:
    """Whether this is a late repeat of an event whose object has had its job, and has gone since."""
    return upload.unreadable is not None and any(
        job.upload.etag == notice.etag and job.sequencer in (None, notice.sequencer)
        for job in services.ledger.jobs_for(notice.key)
    )
