"""The first page: what needs a person, and then each feed with its recent loads."""

from contextlib import suppress

from flask import Blueprint, render_template, request

from bucketload.client import FeedStatus, Report, StackError, Status
from bucketload.console.current import stack
from bucketload.console.feed_lists import FAILURES_READ, jobs_of, listed_feeds, newest_failures
from bucketload.console.load_chart import counts_of

page = Blueprint("overview", __name__)
HELD_SHOWN, FEEDS_IN_A_PAGE, LOADS_SHOWN, MATCHES_SHOWN = 20, 12, 4, 20
# A feed with partners shows those of its jobs that are among this many of the stack's newest.
NEWEST_READ = 30


@page.get("/")
def overview() -> str:
    listed = listed_feeds()
    if search := request.args.get("search", "").strip():
        return _search(listed or [], search)
    feeds, failures = listed or [], newest_failures()
    troubled = [one for feed in feeds for one in (feed.attention if feed.scopes else [feed])]
    held = list(stack().jobs(status=Status.HELD, after=request.args.get("held_after") or None, limit=HELD_SHOWN + 1))
    newest = list(stack().jobs(limit=NEWEST_READ))
    start = max(request.args.get("start", 0, type=int), 0)
    return render_template(
        "overview.html",
        is_listed=listed is not None,
        feeds=feeds,
        held=held[:HELD_SHOWN],
        held_after=held[HELD_SHOWN - 1].job if held[HELD_SHOWN:] else None,
        late=[one for one in troubled if one.late],
        failed=_still_failed(failures, feeds, troubled),
        failures_read=FAILURES_READ if len(failures) == FAILURES_READ else None,
        cards=[(feed, _recent(feed, [*newest, *failures])) for feed in feeds[start : start + FEEDS_IN_A_PAGE]],
        start=start,
        next_start=start + FEEDS_IN_A_PAGE if feeds[start + FEEDS_IN_A_PAGE :] else None,
        newest=newest,
        counts_of=counts_of,
    )


def _search(feeds: list[FeedStatus], search: str) -> str:
    named = [feed for feed in feeds if search.casefold() in feed.feed.casefold()]
    pages = [(feed, stack().scopes(feed.feed, search=search, limit=MATCHES_SHOWN)) for feed in feeds if feed.scopes]
    matches = [(feed, found) for feed, found in pages if found.scopes]
    return render_template("search.html", search=search, named=named, matches=matches)


def _recent(feed: FeedStatus, known: list[Report]) -> list[Report]:
    own = [] if feed.scopes else stack().recent_jobs(feed.feed, LOADS_SHOWN)
    return jobs_of(feed, [*known, *own], LOADS_SHOWN)


def _still_failed(failures: list[Report], feeds: list[FeedStatus], troubled: list[FeedStatus]) -> list[Report]:
    """Returns the failures that no later load has made up for. A partner's status says that itself."""
    last_loads = {feed.feed: feed.last_load for feed in feeds}
    with_partners = {feed.feed for feed in feeds if feed.scopes}
    plain = [
        one
        for one in failures
        if one.feed not in with_partners
        and not (one.feed is not None and (last := last_loads.get(one.feed)) and last > one.started)
    ]
    known = {one.job: one for one in failures}
    of_partners = []
    for job in filter(None, (one.failed_job for one in troubled)):
        # A partner's status can outlast the job that it names.
        with suppress(StackError):
            of_partners.append(known.get(job) or stack().report(job))
    return sorted([*plain, *of_partners], key=lambda one: one.started, reverse=True)
