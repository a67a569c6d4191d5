"""Chooses the parts of a folder that no earlier job has loaded, and claims them for one job.

A claim is a conditional write, so of two markers that are planned at the same moment only one gets each part.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import takewhile
from os.path import commonprefix

from bucketload.error_text import counted
from bucketload.feeds.markers import producer_of
from bucketload.jobs.services import Services
from bucketload.ledger.folders import part_claims
from bucketload.ledger.folders.part_claims import PartClaim, PartClaims, PartsOutcome, claim_name
from bucketload.ledger.job import Job, Status
from bucketload.reading import Unreadable
from bucketload.records.folders.partition_folders import SUCCESS, outer_folders
from bucketload.records.folders.parts import Folder, Part, folder_of

CLAIMS_AT_ONCE, JOBS_NAMED = 8, 5
_LEFT_OUT = {
    PartsOutcome.UNFINISHED: "which is held or has stopped halfway. Approve or retry that job",
    PartsOutcome.WITHDRAWN: "which was undone or cancelled. Upload those parts again to load them, or delete them",
}


def takes_new_parts_only(services: Services, job: Job) -> bool:
    """Whether the job claims its parts. A snapshot is always its whole folder, and a preview has copies."""
    return job.kind.is_new_upload and not services.route(job).replaces_scope


class NewParts:
    """One try at getting a job its parts: `choose` finds them, and `claim` then makes them the job's."""

    def __init__(self, services: Services, job: Job) -> None:
        self._services, self._ledger, self._job = services, services.ledger, job
        self._store = PartClaims(services.ledger, job)
        self._outcome = cache(partial(part_claims.outcome_by_id, services.ledger))
        self._claims: dict[str, PartClaim] = {}
        self._new: list[Part] = []

    def choose(self, folder: Folder) -> Folder:
        """Returns the folder with only the parts to load. Raises `Unreadable` if all that it lacks must stay out."""
        keys = [self._job.key, *(part.key for part in folder.parts)]
        self._claims = self._store.under(folder_of(commonprefix(keys)))  # noqa: RUF071 (keys are no paths)
        self._record_earlier_loads([part for part in folder.parts if claim_name(part) not in self._claims])
        if not self._job.keyed:
            self._record_file_loads([part for part in folder.parts if claim_name(part) not in self._claims])
        chosen: list[Part] = []
        left_out: Counter[str] = Counter()
        for part in folder.parts:
            claim = self._claims.get(claim_name(part))
            if claim is None or self._may_take(part, claim):
                self._new.append(part)
                chosen.append(part)
            elif self._must_load_again(part, claim):
                chosen.append(part)
            else:
                left_out[claim.job] += 1
        not_loaded = [
            f"Left out: {counted(count, 'part')} of job {job}, {_LEFT_OUT[self._outcome(job)]}"
            for job, count in left_out.items()
            if self._outcome(job) in _LEFT_OUT
        ][-JOBS_NAMED:]
        if not_loaded and not chosen:
            raise Unreadable(". ".join(["the folder has no new part", *not_loaded]))
        loaded = sum(count for job, count in left_out.items() if self._outcome(job) is PartsOutcome.LOADED)
        notes = [f"Left out: {counted(loaded, 'part')} that other jobs have taken"] * bool(loaded) + not_loaded
        return folder.but(parts=tuple(chosen), notes=tuple(f"{note}." for note in notes))

    def claim(self) -> bool:
        """Returns False if another job has claimed one of the chosen parts in the meantime."""
        job, wanted = self._job, set(map(claim_name, self._new))
        part_claims.note_claiming(self._ledger, job, is_done=False)
        for name, claim in self._claims.items():
            if claim.job == job.id and name not in wanted:
                self._store.release(name, job)
        # The first part is claimed alone, so that two jobs with the same parts do not end up with some each.
        if not (self._take(self._new[:1], job) and self._take(self._new[1:], job)):
            return False
        part_claims.note_claiming(self._ledger, job, is_done=True)
        return True

    def _take(self, parts: Sequence[Part], owner: Job) -> bool:
        with ThreadPoolExecutor(CLAIMS_AT_ONCE) as pool:
            return all(pool.map(lambda part: self._store.take(part, owner, self._claims.get(claim_name(part))), parts))

    def _may_take(self, part: Part, claim: PartClaim) -> bool:
        if claim.job == self._job.id or self._outcome(claim.job) is PartsOutcome.FREE:
            return True
        is_uploaded_again = part.second > claim.second or (
            part.second == claim.second and part.version != claim.version
        )
        # Without a key, the same bytes under the same name would add the same rows again. But each UNLOAD uses the
        # same names, so there they are new rows.
        is_wanted_again = self._job.keyed or producer_of(self._job.key) == "redshift"
        return is_uploaded_again and (is_wanted_again or self._outcome(claim.job) is PartsOutcome.WITHDRAWN)

    def _must_load_again(self, part: Part, claim: PartClaim) -> bool:
        """Whether the job loads an older write than this part's, whose rows would otherwise replace the newer ones."""
        follows_new_part = bool(self._new) and part.write > self._new[0].write
        if not (self._job.keyed and follows_new_part):
            return False
        if self._outcome(claim.job) is PartsOutcome.UNFINISHED:
            # A job that stopped halfway keeps its earlier place, so its retry could not put the newer rows back.
            owner = self._ledger.job(claim.job)
            return owner is not None and owner.status is Status.FAILED and not owner.undone_by
        return self._outcome(claim.job) is PartsOutcome.LOADED

    def _record_earlier_loads(self, unclaimed: list[Part]) -> None:
        """Claims parts in the name of the jobs that have loaded them without a claim."""
        by_marker: dict[str, list[Part]] = {}
        for part in unclaimed:
            for marker in self._markers_over(part):
                by_marker.setdefault(marker, []).append(part)
        loads = [
            (job, parts) for marker, parts in by_marker.items() for job in self._jobs_without_claims(marker, parts)
        ]
        loads.sort(key=lambda load: (self._outcome(load[0].id) is not PartsOutcome.LOADED, load[0].started))
        for job, parts in loads:
            its_own = [part for part in parts if part.second <= job.upload.second]
            if producer_of(job.key) != "spark":
                listed = {key for _, key in self._services.store.plan(job.id).parts}
                its_own = [part for part in its_own if part.key in listed]
            its_own = [part for part in its_own if claim_name(part) not in self._claims]
            self._take(its_own, job)
            self._claims |= {claim_name(part): PartClaim.of(job, part) for part in its_own}

    def _record_file_loads(self, unclaimed: list[Part]) -> None:
        """Claims parts in the name of the jobs that loaded them one by one, before their feed loaded folders."""
        with ThreadPoolExecutor(CLAIMS_AT_ONCE) as pool:
            for part, job in zip(unclaimed, pool.map(self._file_load_of, unclaimed), strict=True):
                if job:
                    self._store.take(part, job, None)
                    self._claims[claim_name(part)] = PartClaim.of(job, part)

    def _file_load_of(self, part: Part) -> Job | None:
        for job in takewhile(lambda job: job.started >= part.second, self._ledger.jobs_for(part.key)):
            if (
                job.feed == self._job.feed
                and self._store.apply_to(job)
                and (job.upload.version, job.upload.second) == (part.version, part.second)
                and part_claims.outcome_of(self._ledger, job) is not PartsOutcome.FREE
            ):
                return job
        return None

    def _markers_over(self, part: Part) -> list[str]:
        if producer_of(self._job.key) != "spark":
            return [self._job.key]
        return [folder + SUCCESS for folder in (folder_of(part.key), *outer_folders(part.key))]

    def _jobs_without_claims(self, marker: str, parts: list[Part]) -> Iterator[Job]:
        oldest = min(part.second for part in parts)
        for job in takewhile(lambda job: job.started >= oldest, self._ledger.jobs_for(marker)):
            is_other_load = job.id != self._job.id and job.folder and job.chunks is not None
            if (
                is_other_load
                and self._store.apply_to(job)
                and part_claims.claiming_run(self._ledger, job) is None
                and self._outcome(job.id) is not PartsOutcome.FREE
            ):
                yield job


def keeps_its_parts(services: Services, job: Job, folder: Folder) -> bool:
    """Claims a listed folder for the job's current run. Returns False if another job has taken any of it since."""
    ledger = services.ledger
    if not takes_new_parts_only(services, job) or part_claims.claiming_run(ledger, job) == job.run:
        return True
    if part_claims.may_have_loaded(ledger, job):
        return True
    new_parts = NewParts(services, job)
    try:
        return new_parts.choose(folder).parts == folder.parts and new_parts.claim()
    except Unreadable:
        return False
