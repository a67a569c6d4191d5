"""The six kinds of job, and what each kind does and allows. `Job.kind` derives the kind from what is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class JobKind:
    """What a job is for. Which steps it goes through is another matter, which its route decides."""

    name: str
    # What a message calls its work while it runs.
    activity: str = "loading"
    # Whether it changes the table. Only such a job is listed and announced, and leaves anything for later jobs.
    has_effect: bool = True
    # Whether its counts are records that were loaded, as the metrics count them.
    loads_records: bool = False
    # Whether its file is a new upload to the inbox, which can meet a deadline and can be the marker of a folder.
    is_new_upload: bool = False
    # Whether the guard may hold it, and learns from it, if it is reviewed.
    is_guarded: bool = True
    # What to do when a job of this kind has stopped part of the way, and a retry must not finish it.
    instead: str = "Upload the file again"
    # Why a job of this kind can never be approved, retried, amended or undone, keyed by that action.
    refusals: Mapping[str, str] = field(default_factory=dict, compare=False)


NOT_APPLIED = "it has not been applied. Upload the whole file again, or approve or retry the job first"

LOAD = JobKind("load", loads_records=True, is_new_upload=True)
AMENDMENT = JobKind("amendment", loads_records=True, instead="Send the fixes again")
RERUN = JobKind("rerun", loads_records=True, instead="Start another rerun")
PREVIEW = JobKind(
    "preview",
    has_effect=False,
    refusals={
        "approve": "it is a preview. Upload the file",
        "retry": "it is a preview. Run `preview` again",
        "amend": NOT_APPLIED,
    },
)
UNDO = JobKind(
    "undo",
    activity="undoing",
    instead="Upload a file with the right rows instead",
    refusals={"amend": "it is an undo, which has no records", "undo": "it is an undo itself. Upload the file again"},
)
RETIREMENT = JobKind(
    "retirement",
    activity="retiring",
    is_guarded=False,
    instead="Run `retire` again",
    refusals={"amend": "it is a retirement, which has no records"},
)
