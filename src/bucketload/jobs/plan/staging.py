"""Reads an upload once, as a stream, and stores it as chunks and a manifest."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from bucketload.feeds import Feed
from bucketload.feeds.matching import partners_folder
from bucketload.feeds.model.terms import Terms
from bucketload.jobs.plan.amendments import open_reading
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.plan.uploads import open_upload
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.work_bucket import ChunkHeader, FilePlan
from bucketload.ledger.job import Job
from bucketload.reading import Layout
from bucketload.records.chunks import MAX_CHUNKS, ChunkRef
from bucketload.records.file_reading import FileReading, StagedFile
from bucketload.records.folders.starts import starts_within
from bucketload.records.folders.table_logs import TABLE_FILES, check_no_log_above

UPLOADS_AT_ONCE = 4


def stage(services: Services, job: Job, feed: Feed) -> tuple[StagedFile, Layout]:
    if job.key.endswith(TABLE_FILES) and job.kind.is_new_upload:
        top = partners_folder(services.feeds(), job.key)
        check_no_log_above(BucketObjects(services.aws.s3, job.upload.bucket), job.key, top)
    with open_upload(services.aws.s3, job.upload) as stream:
        reading = open_reading(services, stream, job, feed)
        staged = store_chunks(services, job, feed, reading)
    layout = reading.source.layout
    services.store.put_plan(job, FilePlan(layout=layout, terms=Terms.of(feed), fixes=tuple(reading.fixes())))
    services.store.put_manifest(job, staged.chunks)
    return staged, layout


def store_chunks(
    services: Services, job: Job, feed: Feed, reading: FileReading, part: int = 0, usual: int = MAX_CHUNKS
) -> StagedFile:
    """Stores the rows as chunks. `part` is the number of a folder's pack. Chunks after the first `usual` are larger."""
    uploads: deque[Future[None]] = deque()
    chunks: list[ChunkRef] = []
    reviewed = services.route(job).compares_first
    spread = len(feed.key_names) == 2 and not reviewed
    common = ChunkHeader(layout=reading.source.layout, terms=Terms.of(feed), spread=spread)
    with ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool:

        def upload(chunk: ChunkRef, rows: bytearray) -> None:
            chunks.append(chunk.but(pack=part, within=chunk.number) if job.folder else chunk)
            parts = starts_within(reading.starts, chunk.first, chunk.size)
            header = common.but(ordinals=reading.ordinals(chunk.size), parts=parts)
            uploads.append(pool.submit(services.store.put_chunk, job, chunks[-1], header, rows))
            if len(uploads) > UPLOADS_AT_ONCE:
                uploads.popleft().result()

        staged = reading.stage(feed, upload, reviewed=reviewed, usual=usual)
        for pending in uploads:
            pending.result()
    return staged._replace(chunks=chunks)
