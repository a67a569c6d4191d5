"""Refuses a snapshot's folder that may have lost a part to `InboxDays`, since the load would delete that part's rows.

An expired part first lies under a delete marker, and later leaves no trace. Then only the last load knows of it.
A folder with a manifest needs no such check, because the manifest names every part.
"""

from collections.abc import Callable

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.retention import CopyKind
from bucketload.ledger.job import DAY, Job
from bucketload.reading import Unreadable
from bucketload.records.folders.partition_folders import PARTITIONS
from bucketload.records.folders.parts import folder_of
from bucketload.records.folders.spark import is_hidden


def check_none_expired(services: Services, job: Job, is_data: Callable[[str], bool]) -> None:
    """Raises `Unreadable` unless each part that the folder has lost was deleted before it could expire."""
    days, route = services.ledger.retention.days(CopyKind.UPLOAD), services.route(job)
    if days is None or not (job.kind.is_new_upload and job.kind.has_effect):
        return
    prefix, objects = folder_of(job.key), BucketObjects.of(services.aws.s3, job)
    ages = objects.ages_at_deletion(prefix)
    lost = {key for key, age in ages.items() if age >= days * DAY}
    state = route.standing(route.scope.state())
    if state.last and not state.is_past(job):
        lost |= _parts_of(services, state.last.job) - ages.keys() - {part.key for part in objects.under(prefix)}
    for key in sorted(lost):
        name = key.removeprefix(prefix)
        if key.startswith(prefix) and PARTITIONS.fullmatch(folder_of(name)) and is_data(key) and not is_hidden(name):
            raise Unreadable(
                f"the part {key} is gone, and may have expired, since InboxDays is {days}. The snapshot would delete "
                "its rows. Write the whole snapshot to a new folder"
            )


def _parts_of(services: Services, job_id: str) -> set[str]:
    """Returns the parts whose records a job has read. A retirement has no plan, and an old job's plan has expired."""
    try:
        return {key for _, key in services.store.plan(job_id).parts}
    except ClientError as error:
        if error_code(error) != "NoSuchKey":
            raise
        return set()
