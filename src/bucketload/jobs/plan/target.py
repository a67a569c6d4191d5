"""Chooses a job's feed, its table and its place in upload order."""

from datetime import UTC, datetime, timedelta

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.feeds import Feed, FeedError, feed_labelled, match
from bucketload.feeds.dated import date_in
from bucketload.feeds.markers import producer_of
from bucketload.feeds.model.terms import Terms
from bucketload.jobs.plan import amendments, existing_tables
from bucketload.jobs.planned_feed import feed_to_amend
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.decisions import reruns
from bucketload.ledger.job import ChosenFeed, Job, Status, Target
from bucketload.ledger.review.scan_plan import MOST_SEGMENTS
from bucketload.ledger.scopes.deadlines import last_load
from bucketload.ledger.scopes.known_scopes import check_scope
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.ledger.upload_order import place_after_all, place_of
from bucketload.reading import Unreadable
from bucketload.records.destination import keyed_by
from bucketload.records.feed_choice import under_no_feed
from bucketload.records.file_faults import SendersFault
from bucketload.table.items.table_shape import TableShape

SEGMENT_BYTES = 2 << 30


def choose_target(services: Services, job: Job) -> tuple[Feed, Target]:
    """Returns the job's feed, with its table's keys as its own, and the job's target."""
    if job.asked_to_amend:
        target = job.target if job.amends else amendments.inherit(services, job, job.asked_to_amend)
        target = target.but(table_id=id_of_table(services, target.table))
        assert target.amends
        first = amendments.job_to_amend(services, target.amends.job)
        amendment = job.but(**dict(target), conventions=first.conventions)
        return feed_to_amend(amendment, services.feeds(), services.store.plan(first.id)), target
    feed, ledger = _feed_of(services, job), services.ledger.table
    check_scope(ledger, feed)
    if feed.folder and producer_of(job.key) is None:
        raise Unreadable("its feed loads whole folders, and one part is not loaded alone. Write the folder's marker")
    table = existing_tables.describe(services.aws.dynamodb, feed.table, services.table_arns) if feed.table else None
    keyed, merge_stamp = keyed_by(feed, table), None
    if table and feed.merges:
        registry = MergeRegistry(ledger, table)
        merge_stamp = registry.name_for(feed) if job.preview_of else registry.register(job, feed)
    table_id = id_of_table(services, table)
    table_replaced = feed.snapshot and is_index_of_replaced_table(services, feed.label, feed.table, table_id)
    follows_unindexed = table_replaced or _follows_unindexed(services, job, keyed)
    return keyed, Target(
        **dict(ChosenFeed.of(feed)),
        place=_place_of_rerun(services, job, keyed) if job.reruns else _place(services, job) if keyed.key else "",
        table=table,
        merges=feed.merges,
        merge_stamp=merge_stamp,
        dated=_dated(job, feed.without_scope(job.key), feed.dated) if feed.dated else None,
        reviewed=feed.reviewed or bool(job.preview_of),
        snapshot=feed.snapshot,
        folder=feed.folder,
        follows_unindexed=follows_unindexed,
        scan_segments=scan_segments(services) if follows_unindexed and table is None else 0,
        table_id=table_id,
        table_replaced=table_replaced,
    )


def id_of_table(services: Services, table: TableShape | None) -> str:
    """Returns the present `TableId` of an existing table or of the stack's own, or an empty text if there is none."""
    try:
        described = services.aws.dynamodb.describe_table(TableName=table.name if table else services.results_table)
    except ClientError as error:
        # The step that uses the table reports these, with what to change.
        if error_code(error) in ("ResourceNotFoundException", "AccessDeniedException"):
            return ""
        raise
    return described["Table"].get("TableId", "")


def is_index_of_replaced_table(services: Services, scope: str, table: str | None, table_id: str) -> bool:
    """Whether the scope's index describes another table, whose place the one with `table_id` has taken."""
    index = Scope(services.ledger.table, scope).state().index
    return bool(table_id and index and index.indexed_for.table == table and index.table_id not in ("", table_id))


def why_table_replaced(services: Services, job: Job) -> str | None:
    """Returns why a job cannot go on from its checkpoints, if they were made for a table that has been replaced."""
    if job.run == 1 or not job.table_id or id_of_table(services, job.table) in ("", job.table_id):
        return None
    is_stored_twice = job.kind.loads_records and not job.keyed and not job.amends
    instead = "Undo it, and upload the file again" if is_stored_twice else job.kind.instead
    return f"its table was restored or created again since the job began, and may lack what it has written. {instead}"


def _place(services: Services, job: Job) -> str:
    return job.place or (
        place_after_all(job) if job.preview_of else place_of(services.ledger.table, job, services.sleep)
    )


def _place_of_rerun(services: Services, job: Job, feed: Feed) -> str:
    if (first := reruns.first_load(services.ledger, job)) is None:
        raise Unreadable("the job that first loaded the file has expired. Upload the file again")
    then = services.store.plan(first.id).terms if first.status is not Status.UNDONE else None
    # A snapshot is held for a new key, and then deletes the items under the old one. No other feed can find those.
    is_rekeyed = then is not None and then.table == feed.table and then.key != Terms.of(feed).key and not feed.snapshot
    if is_rekeyed or feed.label != first.feed:
        change = "its feed's key has changed" if is_rekeyed else f"it now belongs to the feed {feed.label!r}"
        raise Unreadable(
            f"{change}, so its old items would stay, and newer files could not outrank its rows. "
            "Upload the files again, oldest first"
        )
    return reruns.take_place(services.ledger, job, first, _place(services, first) if feed.key else "")


def _dated(job: Job, key: str, form: str) -> int:
    try:
        moment = date_in(key, form, datetime.fromtimestamp(job.upload.second, UTC))
    except FeedError as error:
        raise SendersFault(str(error)) from None
    return (moment - datetime.min.replace(tzinfo=UTC)) // timedelta(seconds=1)


def _follows_unindexed(services: Services, job: Job, feed: Feed) -> bool:
    """Whether a snapshot feed may have items that its index lacks. A load that is no snapshot says so for the next."""
    scope = Scope.of(services.ledger.table, job.but(feed=feed.label))
    if not feed.snapshot:
        if feed.key:
            scope.note_unindexed_load(has_placeholders=feed.definition.has_scopes)
        return False
    index = scope.state().index
    if index is None and feed.definition.has_scopes:
        # New partners come all the time, so the table is scanned only for one that has loaded before.
        return scope.has_unindexed_loads() or last_load(scope) is not None
    return index is None or index.indexed_for.table != feed.table or scope.has_unindexed_loads()


def scan_segments(services: Services) -> int:
    """Returns the number of tasks that share a scan of the stack's own table."""
    size = services.aws.dynamodb.describe_table(TableName=services.results_table)["Table"].get("TableSizeBytes", 0)
    return min(size // SEGMENT_BYTES + 1, MOST_SEGMENTS)


def _feed_of(services: Services, job: Job) -> Feed:
    feeds = services.feeds()
    if job.feed is not None:
        if feed := feed_labelled(feeds, job.feed):
            # A narrower feed may have been added for it. A wider one might store what this one drops.
            now = match(feeds, job.key)
            return now if now and len(now.prefix) >= len(feed.prefix) else feed
        raise Unreadable(
            f"it was under the feed {job.feed!r}, which has been removed. Restore that and retry, or upload it again"
        )
    if feed := match(feeds, job.key):
        transitions.match_feed(services.ledger, job, ChosenFeed.of(feed))
        return feed
    raise under_no_feed(feeds, job.key)
