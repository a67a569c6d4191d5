"""A job, as the ledger holds it. It changes only through transitions.py."""

from datetime import UTC, datetime
from enum import StrEnum

from pydantic import Field, model_validator

from bucketload import older_formats
from bucketload.cost import review_steps
from bucketload.cost.bill import Tariff
from bucketload.cost.estimate import Estimate
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.frozen import Frozen
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.decisions.decision import Decision
from bucketload.ledger.kinds import AMENDMENT, LOAD, PREVIEW, RERUN, RETIREMENT, UNDO, JobKind
from bucketload.ledger.review.judgement import Compared, IndexedFor, Judgement
from bucketload.ledger.review.scan_plan import Reads
from bucketload.ledger.stored import Stored
from bucketload.records.destination import Destination
from bucketload.records.file_reading import FileContents
from bucketload.table.items.changes import merge_stamp
from bucketload.table.items.ordering import Ordering
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.items.table_shape import TableShape

DAY = 86_400
# The template's lifecycle rules follow these; a test ties them together.
KEEP_DAYS = 90
RETRY_DAYS = 14


class Status(StrEnum):
    """Where a job stands. Every status but `running` means that its execution has ended."""

    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"
    HELD = "held"
    UNDONE = "undone"

    @property
    def complete(self) -> bool:
        """Whether every record of the job was dealt with."""
        return self in (Status.SUCCEEDED, Status.PARTIAL)


class Upload(Frozen):
    """One version of one object."""

    bucket: str
    key: str
    # The version is None in a bucket without versioning.
    version: str | None
    etag: str
    size: int
    # This is the object's LastModified, in epoch seconds.
    second: int
    # How many versions of this key came before it within that second.
    earlier_versions: int = 0
    # If the object could not be found, this says why. The other fields then come from its event alone.
    unreadable: str | None = None


class Amends(Frozen):
    """What an amendment knows of the load that it fixes. All amendments of a load take its place in upload order."""

    job: str
    upload: Upload
    read: int
    # Amendments are numbered from 1. Of two fixes for one row, the one with the higher number wins.
    number: int
    # Whether the feed has no key. A fix then takes its key from the record that it fixes.
    unkeyed: bool = False


class Retirement(Frozen):
    """What a retirement knows of the feed that it retires, which may no longer be deployed."""

    indexed_for: IndexedFor
    # The names of the placeholders in the feed's prefix, in their order.
    placeholders: tuple[str, ...] = ()


class ChosenFeed(Frozen):
    """The feed that takes a job's file and, if that feed has placeholders, the file's scope."""

    # The label of the feed or of its scope, under which its items and its state are stored. It is None if the file is
    # under no feed.
    feed: str | None = None
    # These two are the name of the feed with the placeholders, and their values. They are None for a plain feed.
    definition: str | None = None
    scope_values: dict[str, str] | None = None
    # Whether the file's sender gets a receipt.
    receipts: bool = False

    @classmethod
    def of(cls, feed: Feed) -> "ChosenFeed":
        definition = feed.definition.label if feed.definition.has_scopes else None
        return ChosenFeed(
            feed=feed.label, definition=definition, scope_values=feed.scope or None, receipts=feed.receipts
        )

    @property
    def feed_name(self) -> str | None:
        """The name of the feed as the feeds file has it, which all of its scopes share."""
        return self.definition or self.feed


class Target(ChosenFeed):
    """The feed, the table and the place in upload order that were chosen for a job before its file was read."""

    # The job's place in upload order, which its stamps start with. It is empty if the feed has no key.
    place: str = ""
    amends: Amends | None = None
    retirement: Retirement | None = None
    # The keys and indexes of an existing table. It is None for the stack's own table.
    table: TableShape | None = None
    merges: bool = False
    # The attribute that holds a merge's stamp. It is None for a replace, and where the feed's usual name applies.
    merge_stamp: str | None = None
    # The date in the object's key, in seconds from the year 1, if the feed is `dated`.
    dated: int | None = None
    # These two fields decide the job's route. Ask `route_of`, and not the fields.
    reviewed: bool = False
    snapshot: bool = False
    # Whether the job's upload is the marker of a folder of parts.
    folder: bool = False
    # Whether the feed has loaded items that its index lacks. If those are in the stack's own table, `scan_segments`
    # tasks scan for them.
    follows_unindexed: bool = False
    scan_segments: int = 0
    # The `TableId` of the job's table. A table that is restored from a backup has a new one, whatever its name is.
    table_id: str = ""
    # Whether the scope's index was written for another table that stood in this one's place.
    table_replaced: bool = False


class Price(Frozen):
    """What the planner expects a job to take."""

    # The table's own write units for the average record.
    record_units: float = 1
    # The indexes that its items reach.
    indexes: tuple[str, ...] = ()
    reads: Reads = Reads()
    tariff: Tariff | None = None
    estimate: Estimate | None = None
    planner_seconds: float = 0
    # What a folder's packs have taken.
    staging: Usage | None = None


class Job(Stored, Target, FileContents, Price):
    """One version of one upload, one undo or one retirement, with all that has been decided about it so far."""

    id: str
    upload: Upload
    # S3's sequencer tells a repeated event from the event of another upload with the same contents.
    sequencer: str | None = None
    asked_to_amend: str | None = None
    # Whether the job retires its scope. Its upload is then no object, and has only a time and a key to show.
    retires: bool = False
    # In a preview, this is the key that the file would have in the inbox.
    preview_of: str | None = None
    # In an undo, `undoes` is the job that is taken back, whose upload and target it shares. That job names the undo in
    # `undone_by` from the undo's first write on.
    undoes: str | None = None
    undone_by: str | None = None
    # In a rerun, this is the job that first loaded the file.
    reruns: str | None = None
    # The latest decisions that have started or stopped its runs, oldest first. The log of decisions has all of them.
    decisions: tuple[Decision, ...] = ()
    # The name of the stack's own table, for the report.
    results_table: str | None = None
    status: Status = Status.RUNNING
    # The execution that owns the job. `retry` gives it a new owner and counts a new run.
    execution: str
    run: int = 1
    started: float
    finished: float | None = None
    # How often this run has begun to read the file.
    readings: int = 0
    # How often it was planned afresh, for a changed feed. Each plan has checkpoints of its own.
    replans: int = 0

    # A reviewed job's last comparison and judgement, and the judgement that somebody has approved.
    compared: Compared | None = None
    # When that comparison began, if that is known.
    compared_at: float | None = None
    judgement: Judgement | None = None
    approved: Judgement | None = None
    # If the job is a snapshot that came too late, this is the key of the newer file.
    superseded_by: str | None = None

    # Why the job is refused. If it turns out to have written something, it fails instead.
    refusal: str | None = None
    # The refusal as the file's sender may read it. It is None unless the fault is in the file itself.
    file_fault: str | None = None

    # Why the job's workers must stop, although its execution goes on to its end.
    halt: str | None = None
    error: str | None = None
    totals: Totals | None = None
    # The last run whose report was published.
    announced: int = 0
    # Whether its workers count the ledger writes that share out the budget. This field is not stored.
    counts_budget_writes: bool = Field(default=True, exclude=True)

    _from_older_formats = model_validator(mode="before")(staticmethod(older_formats.job))

    @property
    def kind(self) -> JobKind:
        if self.undoes:
            return UNDO
        if self.retires:
            return RETIREMENT
        if self.reruns:
            return RERUN
        return PREVIEW if self.preview_of else AMENDMENT if self.amends or self.asked_to_amend else LOAD

    @property
    def scope(self) -> str:
        """The name of the scope whose index, turn, history and deadline the job shares."""
        return self.feed or ""

    @property
    def owner(self) -> Owner | None:
        """The partner whose items the job may write. It is None unless scopes share the keys of an existing table."""
        return Owner(self.scope_values) if self.scope_values and self.table else None

    @property
    def listed_under(self) -> str:
        """The key under which the ledger lists the job. Whoever looks for an object's job does not mean its undo."""
        return f"undo of {self.undoes}" if self.undoes else self.upload.key

    @property
    def amendment_number(self) -> int:
        """The job's number among the amendments of one file, counted from 1. It is 0 for any other job."""
        return self.amends.number if self.amends else 0

    @property
    def amends_without_key(self) -> bool:
        return bool(self.amends and self.amends.unkeyed)

    @property
    def may_regroup(self) -> bool:
        """Whether it has enough chunks for a review to regroup their changes. Other jobs never look for such tasks."""
        return review_steps.is_worth_regrouping(self.chunks or 0)

    @property
    def was_let_through(self) -> bool:
        """Whether a review has let the job's changes through. From then on they are fixed."""
        return bool(self.judgement and self.judgement.applying)

    @property
    def stamp_name(self) -> str:
        return self.merge_stamp or (merge_stamp(self.feed_name or "") if self.merges else STAMP)

    @property
    def target(self) -> Target:
        return Target(**{name: getattr(self, name) for name in Target.model_fields})

    @property
    def price(self) -> Price:
        return Price(**{name: getattr(self, name) for name in Price.model_fields})

    @property
    def key(self) -> str:
        """The object key by which people know the job."""
        return self.preview_of or self.upload.key

    @property
    def first_job(self) -> str:
        """The id of the job that it amends, or its own id if it is no amendment."""
        return self.amends.job if self.amends else self.id

    @property
    def current_judgement(self) -> Judgement | None:
        """The judgement of its last comparison. It is None if a new run is about to compare again."""
        judgement, compared = self.judgement, self.compared
        is_current = judgement and compared and judgement.run == compared.run
        return judgement if judgement and is_current and (judgement.applying or judgement.run == self.run) else None

    @property
    def ordering(self) -> Ordering | None:
        return Ordering(self.place, self.amendment_number, self.dated) if self.place else None

    @property
    def destination(self) -> Destination:
        return Destination(
            job=self.id,
            object_key=self.first_upload.key,
            uploaded_at=datetime.fromtimestamp(self.first_upload.second, UTC),
            conventions=self.conventions,
            partition_prefix=self.partition_prefix,
            ordering=self.ordering,
            stamp_name=self.stamp_name,
            table=self.table,
        )

    @property
    def keyed(self) -> bool:
        return bool(self.place) and not self.amends_without_key

    @property
    def first_upload(self) -> Upload:
        """The upload that its records belong to: its own, the one that it amends, or the one that it previews."""
        if self.preview_of:
            return self.upload.but(key=self.preview_of)
        return self.amends.upload if self.amends else self.upload

    @property
    def partition_prefix(self) -> str:
        """What the keys of its items start with, if its feed has no key. All fixes for one job share it."""
        return fixes_prefix(self.first_job) if self.amends_without_key else self.id

    @property
    def expires(self) -> int:
        return int(self.started) + KEEP_DAYS * DAY


def fixes_prefix(job_id: str) -> str:
    return f"{job_id}-fixed"


def is_current(job: Job | None, run: int) -> bool:
    return job is not None and job.status is Status.RUNNING and job.run == run and job.halt is None
