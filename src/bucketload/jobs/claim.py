"""Gives an execution its job, if there is one for it."""

from collections.abc import Mapping
from typing import Any

from bucketload.jobs.models import Job, Upload
from bucketload.jobs.services import Services
from bucketload.jobs.uploads import Notice, candidates, is_marker, job_id


def claim(services: Services, event: Mapping[str, Any], execution: str) -> Job | None:
    """The job of the event's upload, unless another execution has it. Its owner may claim it again."""
    ledger = services.ledger
    if job := ledger.job_of(execution):
        return job
    notice = Notice.of(event)
    if is_marker(notice.key):
        return None
    for upload in candidates(services.aws.s3, notice):
        if _was_loaded(services, upload, notice):
            return None
        mine = Job(
            id=job_id(upload),
            upload=upload,
            sequencer=notice.sequencer,
            execution=execution,
            started=round(services.now(), 3),
        )
        # The link comes first, so that there is never a claim that the end of this execution cannot find.
        ledger.link(execution, mine)
        job = ledger.claim(mine)
        if job.execution == execution:
            return job
        if job.sequencer == notice.sequencer:
            return None
    return None


def _was_loaded(services: Services, upload: Upload, notice: Notice) -> bool:
    """Whether this is a late repeat of an event whose object has had its job, and has gone since."""
    return upload.gone and any(
        job.upload.etag == notice.etag and job.sequencer in (None, notice.sequencer)
        for job in services.ledger.jobs_for(notice.key)
    )
