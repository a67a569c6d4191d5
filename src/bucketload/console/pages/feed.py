"""The page of a feed or of one partner, with its loads over time. A feed with partners lists those instead."""

from flask import Blueprint, abort, render_template, request

from bucketload.client import FeedStatus, StackError, UsageError
from bucketload.console.current import stack
from bucketload.console.feed_lists import jobs_of, newest_failures
from bucketload.console.load_chart import counts_of, load_chart

page = Blueprint("feed", __name__)
LOADS_SHOWN, PARTNERS_IN_A_PAGE = 30, 50


@page.get("/feed")
def feed() -> str:
    name, status = request.args.get("name", ""), None
    try:
        status = stack().feed(name)
    except UsageError:
        abort(404, f"There is no feed or partner named “{name}”. You can search for a partner on the overview.")
    except StackError:
        # A feed that was removed, or is not listed yet, has no status. It still has its jobs.
        stack().check_feed(name)
    if status and status.scopes:
        return _partners(status)
    jobs = stack().recent_jobs(name, LOADS_SHOWN)
    if status:
        jobs = jobs_of(status, [*newest_failures(), *jobs], LOADS_SHOWN)
    name = status.feed if status else name
    return render_template("feed.html", name=name, feed=status, jobs=jobs, chart=load_chart(jobs), counts_of=counts_of)


def _partners(status: FeedStatus) -> str:
    search, after = request.args.get("search", "").strip(), request.args.get("after", "")
    attention = bool(request.args.get("attention"))
    found = stack().scopes(status.feed, search=search, attention=attention, after=after, limit=PARTNERS_IN_A_PAGE)
    return render_template("partners.html", feed=status, found=found, search=search, attention=attention, after=after)
