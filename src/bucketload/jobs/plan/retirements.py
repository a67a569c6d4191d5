"""Plans a retirement, which is an empty snapshot of a scope. It needs no file, and no deployed feed."""

from pathlib import Path

from bucketload.cost.prices import Prices
from bucketload.feeds import Feed, feed_labelled
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.scopes.placeholders import stored_name
from bucketload.jobs.forecasts.quotes import quote_staged_job
from bucketload.jobs.plan import existing_tables
from bucketload.jobs.plan.target import id_of_table, is_index_of_replaced_table, scan_segments
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import ChosenFeed, Job, Retirement, Target
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.ledger.scopes.deadlines import has_history
from bucketload.ledger.scopes.retired_feed import retired_feed
from bucketload.ledger.scopes.retirement import ScopeItems
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.ledger.upload_order import place_of
from bucketload.reading import Layout, Unreadable
from bucketload.records.file_reading import FileContents, StagedFile
from bucketload.records.sampling import RecordWeight, Sample
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import PARTITION_KEY

# No object key sorts after this character. So a retirement comes after the uploads of its own second.
_LAST_CHARACTER = "\U0010ffff"


def stage_retirement(services: Services, job: Job) -> Job | None:
    """Returns the job once it is staged, or None if it was cancelled meanwhile. Raises `Unreadable` to refuse it."""
    items, deployed = ScopeItems(services.ledger, job.scope), feed_labelled(services.feeds(), job.scope)
    if deployed is None and not has_history(items.scope):
        raise Unreadable("there is no such feed or scope. `bucketload feeds` lists them")
    if reason := items.why_busy(job.id):
        raise Unreadable(reason)
    if (begun := transitions.begin_reading(services.ledger, job, _target(services, job, items, deployed))) is None:
        return None
    feed = retired_feed(begun, deployed)
    contents = FileContents(chunks=0, notes=(items.left_behind,) if items.left_behind else ())
    # No record shows which of the table's indexes the items are in, so all of them are counted.
    indexes = {index.name for index in begun.table.indexes} if begun.table else set()
    weight, staged = RecordWeight(begun.table, True, 0, indexes), StagedFile(contents, [], Sample(), 0)
    price, _ = quote_staged_job(services, begun, feed, Prices.load(Path.cwd()), staged, weight, None)
    services.store.put_plan(begun, FilePlan(layout=Layout(""), terms=Terms.of(feed)))
    services.store.put_manifest(begun, [])
    return transitions.stage(services.ledger, begun, contents, price)


def _target(services: Services, job: Job, items: ScopeItems, deployed: Feed | None) -> Target:
    ledger, chosen = services.ledger.table, _chosen_feed(items, deployed)
    table = existing_tables.describe(services.aws.dynamodb, items.table, services.table_arns) if items.table else None
    if items.index:
        stored = items.index.indexed_for
    else:
        key = table.key_names if table else (deployed and deployed.key_names) or (PARTITION_KEY,)
        stored = IndexedFor(table=items.table, key=key, mode="replace" if table else None, owned=(), id=key)
    if table and table.key_names != stored.key:
        # Such a table was made anew, and has none of the old items. Compare then drops the index's entries.
        stored = stored.but(key=table.key_names)
    table_id = id_of_table(services, table)
    table_replaced = is_index_of_replaced_table(services, items.label, items.table, table_id)
    if table and table_replaced:
        raise Unreadable(
            f"the table {table.name!r} was restored or created again since the last load, so the feed's items are not "
            "known. Load the last file from before the backup first"
        )
    needs_scan = items.needs_scan or table_replaced
    last_in_its_second = job.but(upload=job.upload.but(key=_LAST_CHARACTER + job.id))
    target = Target(
        **dict(chosen),
        retirement=Retirement(indexed_for=stored, placeholders=_placeholders(chosen)),
        place=job.place or place_of(ledger, last_in_its_second, services.sleep),
        table=table,
        merges=stored.mode in ("merge", "update"),
        reviewed=True,
        snapshot=True,
        follows_unindexed=needs_scan,
        scan_segments=scan_segments(services) if needs_scan else 0,
        table_id=table_id,
        table_replaced=table_replaced,
    )
    if table and target.merges:
        return target.but(merge_stamp=MergeRegistry(ledger, table).register(job, retired_feed(job.but(**dict(target)))))
    return target


def _chosen_feed(items: ScopeItems, deployed: Feed | None) -> ChosenFeed:
    """Returns the scope's definition and values. The partner that the index names counts, since its items name it."""
    chosen = ChosenFeed(feed=items.label)
    if known := ChosenFeed.of(deployed) if deployed else items.last_job:
        chosen = chosen.but(definition=known.definition, scope_values=known.scope_values)
    owner = items.index and items.index.indexed_for.owner
    if owner and owner != Owner(chosen.scope_values or {}).name:
        return chosen.but(scope_values=dict(Owner.named(owner).values))
    return chosen


def _placeholders(chosen: ChosenFeed) -> tuple[str, ...]:
    """Returns the names of the definition's placeholders, in the order in which the scope's label has their values."""
    if chosen.definition is None:
        return ()
    values = chosen.scope_values or {}
    folders = (chosen.feed or "").removeprefix(chosen.definition).split("/")
    order = {folder: place for place, folder in enumerate(folders)}
    return tuple(sorted(values, key=lambda name: order.get(stored_name(values[name]), 0)))
