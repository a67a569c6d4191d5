"""Writes an ended job's receipt and its file of rejects. It works from the ledger, so it can be repeated."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from bucketload.jobs.receipts import wording
from bucketload.jobs.receipts.receipt import Receipt, ReceiptCounts
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job, Status
from bucketload.ledger.reports import listings
from bucketload.ledger.reports.report import report
from bucketload.observe import logger
from bucketload.reading import Layout
from bucketload.reading.amendment_files import write_csv, write_json_lines
from bucketload.reading.rejected import RejectedRecord

# A file of rejects ends at the first of these limits, which bounds the function's time and memory.
MOST_REJECTS, MOST_BYTES = 100_000, 100_000_000
LONGEST_KEY = 1024
RECEIPT, CSV, JSON_LINES = "receipt.json", "rejects.csv", "rejects.jsonl"


def write_receipts(services: Services, bucket: str, job_id: str) -> None:
    """Writes the job's receipt. An undo has none of its own, and renews those of the jobs that it takes back."""
    logger.append_keys(job=job_id)
    ended = services.ledger.job(job_id)
    if ended is None or (load := services.route(ended).load) is None:
        return
    fixes = [] if load.id == ended.id else services.ledger.fixes_without_key(load)
    for job in (load, *fixes):
        _write_latest(services, bucket, job)


def object_key(job: Job, ending: str) -> str:
    """Returns the key of a receipt or a file of rejects. A file's key is cut at its end if S3 would not take it."""
    room = LONGEST_KEY - len(f".{job.id}.{max(RECEIPT, CSV, JSON_LINES, key=len)}")
    return f"{job.first_upload.key.encode()[:room].decode(errors='ignore')}.{job.id}.{ending}"


def _write_latest(services: Services, bucket: str, job: Job) -> None:
    """Writes until the job stays as it was read, since this call may have overwritten the receipt of a later ending."""
    while job.receipts and job.kind.loads_records and job.status is not Status.RUNNING:
        _write(services, bucket, job)
        now = services.ledger.job(job.id) or job
        if (now.run, now.status, now.undone_by) == (job.run, job.status, job.undone_by):
            return
        job = now


def _write(services: Services, bucket: str, job: Job) -> None:
    outcome, s3 = report(services.ledger, job), services.aws.s3
    has_details = job.chunks is not None and (outcome.rejected or job.status is Status.HELD)
    layout = services.store.plan(job.id).layout_read if has_details else None
    # The receipt comes last, so that the file which it names is there.
    rejects_file, listed = _write_rejects(services, bucket, job, layout) if layout and outcome.rejected else (None, 0)
    receipt = Receipt(
        job=job.id,
        key=job.first_upload.key,
        version=job.first_upload.version,
        uploaded_at=datetime.fromtimestamp(job.first_upload.second, UTC),
        amends=None if job.first_job == job.id else job.first_job,
        status=job.status,
        message=wording.message_for(job),
        reasons=wording.reasons_for(job, outcome, (layout and layout.columns) or ()),
        counts=ReceiptCounts.model_validate(outcome, from_attributes=True),
        rejects_file=rejects_file,
        rejects_listed=listed,
    )
    s3.put_object(Bucket=bucket, Key=object_key(job, RECEIPT), Body=receipt.model_dump_json(indent=2).encode())
    if job.run > 1:
        # An earlier run may have had rejects that this one has not.
        for key in {object_key(job, CSV), object_key(job, JSON_LINES)}:
            if key != rejects_file:
                s3.delete_object(Bucket=bucket, Key=key)


def _write_rejects(services: Services, bucket: str, job: Job, layout: Layout) -> tuple[str, int]:
    """Writes the file that `rejects --out` would, up to the limits. Returns its key and its number of rejects."""
    as_csv, content, listed = layout.has_text_cells, io.BytesIO(), 0

    def within_limits() -> Iterator[RejectedRecord]:
        nonlocal listed
        for reject in islice(listings.rejects_by_task(services.ledger, services.store, job), MOST_REJECTS):
            listed += 1
            yield wording.for_sender(job, reject)
            if content.tell() >= MOST_BYTES:
                return

    # Without the byte order mark, Excel does not read CSV as UTF-8.
    encoding, key = "utf-8-sig" if as_csv else "utf-8", object_key(job, CSV if as_csv else JSON_LINES)
    with io.TextIOWrapper(content, encoding, errors="backslashreplace", newline="", write_through=True) as file:
        (write_csv if as_csv else write_json_lines)(file, layout, within_limits())
        services.aws.s3.put_object(Bucket=bucket, Key=key, Body=content.getvalue())
    return key, listed
