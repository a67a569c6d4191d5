"""Plans a folder: lists its parts, has them staged, and puts the packs together as if they were one file."""

import hashlib
from functools import partial
from os.path import commonprefix
from typing import NamedTuple

from bucketload.cost.bill import CHUNK_TRANSITIONS
from bucketload.cost.usage import Usage
from bucketload.error_text import counted
from bucketload.feeds import Feed
from bucketload.feeds.markers import producer_of
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.survey.file_survey import Survey
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.plan.folders.expired_parts import check_none_expired
from bucketload.jobs.plan.folders.folder_claims import NewParts, keeps_its_parts, takes_new_parts_only
from bucketload.jobs.plan.folders.folder_packs import FolderPlan, StagedPack, pack, pack_name, plan_name, settings_of
from bucketload.jobs.plan.folders.folder_staging import stage_pack, stored_plan
from bucketload.jobs.plan.uploads import starts_no_job
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.decisions import reruns
from bucketload.ledger.folders.waiting_parts import EVENT_LAG_SECONDS, note_listing
from bucketload.ledger.job import Job
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.tasks import StageTask
from bucketload.reading import Layout, Source, Unreadable
from bucketload.records.chunks import MAX_CHUNKS, ChunkRef, spread
from bucketload.records.file_reading import MAX_NOTES, FileReading, StagedFile
from bucketload.records.folders.listing import check_totals, is_feeds_object, list_folder
from bucketload.records.folders.part_reading import check_alike
from bucketload.records.folders.parts import Folder, Part, folder_of
from bucketload.records.sampling import Sample

FETCHES, CHUNKS_SAMPLED = 16, 8
# Staging takes these transitions: the Map, the planner's second call, and the choice after it.
STAGING_TRANSITIONS = 3


class PacksLeft(Exception):
    """Some packs of a folder are not staged yet, and the state machine has to run a Map for them."""

    def __init__(self, plan: FolderPlan, numbers: list[int]) -> None:
        self.tasks = [StageTask(number=number, size=len(plan.parts_of(number))) for number in numbers]
        self.first_parts = {number: plan.parts_of(number)[0].key for number in numbers}


class StagedFolder(NamedTuple):
    """A folder whose packs have all been staged and put together."""

    staged: StagedFile
    layout: Layout
    # What staging has taken beside the planner's own call.
    usage: Usage


def stage_folder(services: Services, job: Job, feed: Feed) -> StagedFolder:
    """Stages a folder. Raises `PacksLeft` if there is work for the Map, and `Unreadable` if it is refused."""
    present = set(services.store.names(f"staged/{job.id}/"))
    plan = stored_plan(services, job) if plan_name(job) in present else None
    if plan is None or not plan.fits(feed, job) or not keeps_its_parts(services, job, plan.folder):
        services.store.delete(sorted(present))
        plan, present = _list(services, job, feed), set()
    left = [number for number in range(len(plan.packs)) if pack_name(job, number) not in present]
    if left and len(plan.packs) > 1:
        raise PacksLeft(plan, left)
    if left:
        stage_pack(services, job, feed, plan, 0)
    return _put_together(services, job, feed, plan)


def has_lost_parts(services: Services, job: Job) -> bool:
    """Whether another marker's job has taken any of a staged job's parts, while that job was refused or had failed."""
    if not (job.folder and takes_new_parts_only(services, job)):
        return False
    return not keeps_its_parts(services, job, stored_plan(services, job).folder)


def _list(services: Services, job: Job, feed: Feed) -> FolderPlan:
    marker = Part(key=job.key, **job.upload.model_dump(include={"version", "etag", "size", "second"}))
    objects = BucketObjects.of(services.aws.s3, job)
    if producer_of(job.key) == "spark" and job.kind.is_new_upload:
        _wait_for_close_parts(services, marker)
    is_ignored = partial(starts_no_job, ignored=services.ignored)
    if feed.snapshot and producer_of(job.key) == "spark":
        check_none_expired(services, job, partial(is_feeds_object, feed, services.feeds(), is_ignored))
    while True:
        new_parts = NewParts(services, job) if takes_new_parts_only(services, job) else None
        choose = partial(_parts_of_first_load, services, job) if job.reruns else new_parts.choose if new_parts else None
        folder = list_folder(objects, marker, feed, services.feeds(), is_ignored, choose)
        if new_parts is None or new_parts.claim():
            break
    if job.kind.is_new_upload:
        keys = [job.key] if producer_of(job.key) == "spark" else [part.key for part in folder.parts] or [job.key]
        note_listing(services.ledger.table, folder_of(commonprefix(keys)), marker.second)  # noqa: RUF071 (keys are no paths)
    packs = pack(folder.parts, services.sizing.max_workers)
    plan = FolderPlan(folder=folder, packs=packs, terms=Terms.of(feed), settings=settings_of(feed, job))
    services.store.put(plan_name(job), plan.model_dump_json().encode())
    return plan


def _parts_of_first_load(services: Services, rerun: Job, folder: Folder) -> Folder:
    """Returns the folder with only the parts whose records the first load read. They have to be as they were then."""
    if (first := reruns.first_load(services.ledger, rerun)) is None:
        raise Unreadable("the job that first loaded the folder has expired. Upload the folder again")
    keys = {key for _, key in services.store.plan(first.id).parts}
    parts = tuple(part for part in folder.parts if part.key in keys and part.second <= first.started)
    if lost := keys - {part.key for part in parts}:
        raise Unreadable(f"the part {min(lost)} has been replaced or deleted since. Upload the folder again")
    return folder.but(parts=parts)


def _wait_for_close_parts(services: Services, marker: Part) -> None:
    """Waits for parts that closely follow the marker, since the check for unmarked folders takes them as listed."""
    longest = EVENT_LAG_SECONDS + 1
    if (left := marker.second + longest - services.now()) > 0:
        services.sleep(min(left, longest))


def _put_together(services: Services, job: Job, feed: Feed, plan: FolderPlan) -> StagedFolder:
    """Numbers the packs' chunks and records as one file, and settles numbers and dates over all parts."""
    layout, digest = Layout(plan.folder.format or "csv"), hashlib.sha256()
    survey = Survey(feed, layout)
    chunks: list[ChunkRef] = []
    starts: list[tuple[int, str]] = []
    notes: dict[str, None] = {}
    first_part = None
    read, size, seconds = 0, 0, 0.0
    packs = len(plan.packs)
    names = [pack_name(job, number) for number in range(packs)]
    for one in map(StagedPack.model_validate_json, read_ahead(services.store.get, names, FETCHES)):
        if one.first_part and not first_part:
            first_part, layout, survey = one.first_part, one.layout, Survey(feed, one.layout)
        elif one.first_part and first_part:
            try:
                check_alike(layout, first_part, one.layout)
            except Unreadable as error:
                raise Unreadable(f"the part {one.first_part}: {error}") from None
        survey.add(one.evidence)
        chunks += [chunk.but(number=len(chunks) + chunk.number, first=read + chunk.first) for chunk in one.chunks]
        starts += [(read + first, key) for first, key in one.starts]
        notes |= dict.fromkeys(one.contents.notes if len(notes) < MAX_NOTES else ())
        digest.update(one.contents.digest.encode())
        read, size, seconds = read + one.contents.read, size + one.size, seconds + one.seconds
    survey.check_names()
    reviewed = services.route(job).compares_first
    check_totals(reviewed, read, size)
    if len(chunks) > MAX_CHUNKS:
        raise Unreadable(f"the folder needs more than {MAX_CHUNKS:,} chunks. Split it into several")

    parts = len(plan.folder.parts)
    subject = "The job takes" if plan.folder.notes else "The folder has"
    summary = f"{subject} {counted(parts, 'part')}, {len(starts):,} with records."
    contents = FileReading(Source(layout, iter(()), [summary, *plan.folder.notes, *notes]), survey).findings()
    contents = contents.but(chunks=len(chunks), read=read, digest=digest.hexdigest()[:16] if reviewed else "")
    services.store.put_plan(job, FilePlan(layout=layout, terms=plan.terms, parts=tuple(starts)))
    services.store.put_manifest(job, chunks)
    usage = Usage(puts=packs + 2, gets=parts + 2 * packs + min(len(chunks), CHUNKS_SAMPLED))
    if packs > 1:
        usage = usage.but(worker_seconds=seconds, transitions=STAGING_TRANSITIONS + packs * CHUNK_TRANSITIONS)
    return StagedFolder(StagedFile(contents, chunks, _sample(services, job, chunks), size), layout, usage)


def _sample(services: Services, job: Job, chunks: list[ChunkRef]) -> Sample:
    sample = Sample()
    for chunk in spread(chunks)[:CHUNKS_SAMPLED]:
        _, rows = services.store.chunk(job, chunk)
        sample.offer(bytearray(b"\n".join(row for _, row in rows)), len(rows))
    return sample
