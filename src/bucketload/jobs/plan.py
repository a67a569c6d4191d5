"""The first step: read the upload once, and stage it as chunks and a manifest."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.feeds import Feed, FeedError
from bucketload.jobs.chunking import cut, spread
from bucketload.jobs.claim import claim
from bucketload.jobs.finish import STOPPED
from bucketload.jobs.models import ChunkRef, Job, Status
from bucketload.jobs.order import place_of
from bucketload.jobs.records import AS_IT_IS, Reading, feed_for
from bucketload.jobs.services import Services
from bucketload.jobs.uploads import open_upload
from bucketload.observe import for_report, logger, shorten
from bucketload.reading import Unreadable

# The state machine cannot always tell a crash from a throttle, so the planner counts its own tries.
MAX_READINGS = 3
UPLOADS_AT_ONCE = 4
GONE = "it was overwritten or deleted before it could be read"


def plan(services: Services, event: Mapping[str, Any], execution: str) -> dict[str, Any]:
    """Returns what the state machine does next: `load`, `finish` or `ignore`."""
    job = claim(services, event, execution)
    if job is None:
        logger.info("Nothing to load: a repeated event, or an object that is not data")
        return {"next": "ignore"}
    logger.append_keys(job=job.id)
    if job.status is Status.RUNNING and services.ledger.has_ended(execution):
        error = f"{job.upload.key}: {STOPPED}"
        services.ledger.change(job, status=Status.CANCELLED, error=error, finished=round(services.now(), 3))
        return {"next": "ignore"}
    if job.status is Status.RUNNING and job.chunks is None and job.refusal is None:
        job = _read(services, job) or job
    if job.status is not Status.RUNNING or not job.chunks:
        return {"next": "finish", "job": job.id}
    done = {checkpoint.number for checkpoint in services.ledger.checkpoints(job) if not checkpoint.unprocessed}
    left = spread([chunk for chunk in services.store.manifest(job) if chunk.number not in done])
    logger.info("Planned", records=job.read, chunks=len(left))
    return {
        "next": "load",
        "job": job.id,
        "run": job.run,
        "manifest": services.store.put_manifest(job, left, f"run-{job.run}"),
        "expires": str(job.expires),
    }


def _read(services: Services, job: Job) -> Job | None:
    """The job once it is staged or refused, or None if it was cancelled meanwhile."""
    ledger = services.ledger
    if job.readings >= MAX_READINGS:
        cause = job.error or f"the planner crashed or ran out of time on each of {MAX_READINGS} tries. See its log"
        return ledger.change(job, error=cause)
    try:
        if job.upload.gone:
            raise Unreadable(GONE)
        feed = feed_for(services.feeds(), job.upload.key)
        place = (job.place or place_of(ledger.table, job)) if feed.key_names else ""
        feed_id = None if feed is AS_IT_IS else feed.id
        begun = ledger.change(job, readings=job.readings + 1, feed=feed_id, place=place, error=None)
        return begun and ledger.change(begun, **_stage(services, begun, feed))
    except (Unreadable, FeedError) as error:
        logger.warning("Refused")
        return ledger.change(job, refusal=shorten(str(error), 2000))
    except Exception as error:
        ledger.change(job, error=for_report(error))
        raise


def _stage(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    try:
        stream = open_upload(services.aws.s3, job.upload)
    except ClientError as error:
        if error_code(error) in ("NoSuchKey", "NoSuchVersion", "PreconditionFailed"):
            raise Unreadable(GONE) from None
        raise
    chunks: list[ChunkRef] = []
    uploads: deque[Future[None]] = deque()
    with stream, ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:
        reading = Reading.open(stream, job.upload, feed)
        for chunk, rows in cut(reading.rows(), feed.chunk_records):
            chunks.append(chunk)
            uploads.append(pool.submit(services.store.put_chunk, job, chunk.number, reading.source.layout, rows))
            if len(uploads) > UPLOADS_AT_ONCE:
                uploads.popleft().result()
        for upload in uploads:
            upload.result()
    services.store.put_manifest(job, chunks)
    read = sum(chunk.size for chunk in chunks)
    return {"chunks": len(chunks), "read": read, **reading.findings()}
