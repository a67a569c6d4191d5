"""The list of decisions: who asked for what, why, and what came of it."""

from flask import Blueprint, render_template, request

from bucketload.client import UsageError
from bucketload.console.current import stack

page = Blueprint("audit", __name__)
DECISIONS_IN_A_PAGE = 50


@page.get("/decisions")
def decisions() -> tuple[str, int]:
    feed, after = request.args.get("feed", ""), request.args.get("after", "")
    try:
        found = stack().audit(feed or None, after=after, limit=DECISIONS_IN_A_PAGE)
    except UsageError:
        found = None
    return render_template("audit.html", feed=feed, after=after, found=found), 200 if found else 404
