"""Keeps each scope's entry in the list of scopes up to date, so that nobody has to make one request for each scope.

The end of a job writes the scope's last load, its next deadline and its troubles there. The scheduled check and the
command `feeds` then read only the list.
"""

from bucketload.feeds import Feed
from bucketload.feeds.scopes.placeholders import Template
from bucketload.ledger.job import DAY, RETRY_DAYS, Job, Status
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.scopes import known_scopes
from bucketload.ledger.scopes.deadlines import DeployedFeed, deployed_feeds, first_unmet, last_load
from bucketload.ledger.scopes.known_scopes import EndedJob, KnownScope
from bucketload.ledger.scopes.scope import Scope


def due(definition: DeployedFeed, scope: KnownScope) -> float | None:
    """Returns the deadline that needs a scope's next file, or None if it has no deadlines. It makes no request."""
    if (schedule := definition.schedule) is None or not scope.has_loaded:
        return None
    since = max(definition.since, scope.since)
    if scope.due_since == since:
        return scope.due
    # The schedule is newer than the entry, and loads from before a schedule do not count.
    return schedule.first_unmet([scope.last.finished] if scope.last else [], since)


def note_ending(table: LedgerTable, job: Job) -> None:
    """Updates the entry of an ended job's scope, if it belongs to a feed with placeholders. It can be repeated."""
    # Any run but the first of a new upload can go back to a job from the time when its scope was a plain feed.
    if not (job.kind.has_effect and job.feed and (job.definition or not job.kind.is_new_upload or job.run > 1)):
        return
    definition = next((one for one in deployed_feeds(table) or () if one.scope_values(job.feed)), None)
    feed = definition.as_feed().for_label(job.feed) if definition else _scope_of(job)
    if feed is None:
        return
    ended = EndedJob(job=job.id, status=job.status, started=job.started)
    while scope := known_scopes.known_scope(table, feed):
        held = [one for one in scope.held if one != job.id] + ([job.id] if job.status is Status.HELD else [])
        newest = scope.newest if scope.newest and scope.newest.started > job.started else ended
        if scope.newest is None:
            known_scopes.forget_refused(table, feed)
        if store_with_loads(table, feed, definition, scope.but(newest=newest, held=tuple(held), alarmed=None)):
            return
    if job.definition and ended.has_failed:
        refused = KnownScope(label=feed.label, since=job.started, newest=ended)
        known_scopes.note_refused(table, feed, refused, int(job.started) + RETRY_DAYS * DAY)


def store_with_loads(table: LedgerTable, feed: Feed, definition: DeployedFeed | None, scope: KnownScope) -> bool:
    """Stores an entry with what follows from the scope's loads. Returns False if it has changed since it was read."""
    loads = Scope(table, scope.label)
    last = last_load(loads)
    scope = scope.but(last=last, has_loaded=scope.has_loaded or last is not None, due=None, due_since=None)
    if definition and (schedule := definition.schedule):
        since = max(definition.since, scope.since)
        scope = scope.but(due=first_unmet(loads, schedule, since), due_since=since)
    return known_scopes.replace_scope(table, feed, scope)


def _scope_of(job: Job) -> Feed | None:
    """Returns a feed with the labels of a job's scope, for the minutes in which its definition is not listed yet."""
    if not (job.definition and job.scope_values):
        return None
    names = Template(job.definition).names or job.scope_values
    return Feed(prefix="".join(f"{{{name}}}/" for name in names), name=job.definition).for_label(job.scope)
