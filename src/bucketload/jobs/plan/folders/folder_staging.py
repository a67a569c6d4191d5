"""Stages one pack of a folder. The planner's function does it, since it has the time, the disk and the permissions."""

from contextlib import closing
from functools import lru_cache

from bucketload.feeds import Feed, FeedError
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.plan.folders.folder_packs import FolderPlan, StagedPack, pack_name, plan_name
from bucketload.jobs.plan.staging import store_chunks
from bucketload.jobs.planned_feed import FeedChanged, planned_feed
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import Job, is_current
from bucketload.ledger.tasks import TaskMessage
from bucketload.reading import Layout, Unreadable
from bucketload.records.folders.part_reading import PartReading

# This many chunks of a folder are of the usual size. The others are larger, so that the Map can take them all.
USUAL_CHUNKS = 2000


def stage_task(services: Services, task: TaskMessage) -> None:
    job = services.ledger.job(task.job)
    if job is None or not is_current(job, task.run):
        return
    plan = stored_plan(services, job)
    try:
        feed = planned_feed(job, services.feeds(), FilePlan(layout=Layout(""), terms=plan.terms))
        if not plan.fits(feed, job):
            raise FeedChanged(job, "how its files are read was changed")
        stage_pack(services, job, feed, plan, task.chunk.number)
    except (Unreadable, FeedError) as error:
        transitions.refuse_for(services.ledger, job, error)


def stored_plan(services: Services, job: Job) -> FolderPlan:
    return _parsed(services.store.get(plan_name(job)))


@lru_cache(maxsize=1)
def _parsed(stored: bytes) -> FolderPlan:
    """Parses a folder's plan once. It lists all parts, and a warm function stages many packs of one folder."""
    return FolderPlan.model_validate_json(stored)


def stage_pack(services: Services, job: Job, feed: Feed, plan: FolderPlan, number: int) -> None:
    began, objects = services.now(), BucketObjects.of(services.aws.s3, job)
    with closing(PartReading(objects, plan.folder, plan.parts_of(number), feed, is_pack=True)) as reading:
        staged = store_chunks(services, job, feed, reading, part=number, usual=USUAL_CHUNKS // len(plan.packs))
    pack = StagedPack(
        layout=reading.source.layout,
        first_part=reading.first_part,
        contents=staged.contents.but(notes=tuple(reading.source.notes)),
        chunks=staged.chunks,
        starts=list(reading.starts),
        evidence=reading.survey.gathered(),
        size=staged.size,
        seconds=round(services.now() - began, 3),
    )
    services.store.put(pack_name(job, number), pack.model_dump_json().encode())
