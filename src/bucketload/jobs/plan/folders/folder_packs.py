"""A folder is staged in packs, side by side. A pack is one large part, or a run of small ones.

staged/<job>/folder.json            the parts, and which of them each pack has
staged/<job>/packs/<n>.json         what a pack has come to, once all of its chunks are stored
staged/<job>/packs/<n>-<m>.jsonl    its chunks
"""

from collections.abc import Sequence

from bucketload.feeds import Feed
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.survey.evidence import GatheredEvidence
from bucketload.feeds.survey.file_survey import Survey
from bucketload.ledger.job import Job
from bucketload.ledger.stored import Stored
from bucketload.reading import Layout
from bucketload.reading.custom.versions import version_of
from bucketload.records.chunks import ChunkRef
from bucketload.records.file_reading import FileContents
from bucketload.records.folders.parts import Folder, Part

# These are the bytes of a pack as stored, and its parts. A pack has to be worth its transitions, and each part takes a
# request.
SMALLEST_PACK, LARGEST_PACK, MOST_IN_A_PACK = 16 << 20, 64 << 20, 250


class FolderPlan(Stored):
    """A folder's parts, divided into packs, with the settings under which they are staged."""

    folder: Folder
    # The first part of each pack.
    packs: tuple[int, ...]
    terms: Terms
    # This text holds all other settings that decide how the folder is staged.
    settings: str

    def parts_of(self, pack: int) -> Sequence[Part]:
        return self.folder.parts[self.packs[pack] : (*self.packs, len(self.folder.parts))[pack + 1]]

    def fits(self, feed: Feed, job: Job) -> bool:
        return self.settings == settings_of(feed, job) and not self.terms.change(Terms.of(feed))


class StagedPack(Stored):
    """What staging one pack has produced. Its ordinals and its chunks' numbers count from its own start."""

    layout: Layout
    # The part that the layout is from. None if no part has records or a header.
    first_part: str | None
    contents: FileContents
    chunks: list[ChunkRef]
    # For each part that has records, the ordinal of its first.
    starts: list[tuple[int, str]]
    evidence: GatheredEvidence
    size: int
    seconds: float


def settings_of(feed: Feed, job: Job) -> str:
    questions = Survey(feed, Layout("")).gathered().model_dump_json()
    reading = (feed.read_options(), version_of(feed.reader))
    return repr((reading, questions, sorted(feed.nulls), feed.chunk_records, job.reviewed, job.replans))


def pack(parts: Sequence[Part], workers: int) -> tuple[int, ...]:
    most = min(max(sum(part.size for part in parts) / workers, SMALLEST_PACK), LARGEST_PACK)
    firsts: list[int] = []
    size = 0
    for number, part in enumerate(parts):
        if not firsts or size + part.size > most or number - firsts[-1] == MOST_IN_A_PACK:
            firsts.append(number)
            size = 0
        size += part.size
    return tuple(firsts)


def plan_name(job: Job) -> str:
    return f"staged/{job.id}/folder.json"


def pack_name(job: Job, number: int) -> str:
    return f"staged/{job.id}/packs/{number}.json"
