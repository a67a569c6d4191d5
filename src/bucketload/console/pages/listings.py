"""The pages that list a job's changes and rejects, and their downloads."""

from itertools import chain
from typing import Literal

from flask import Blueprint, current_app, redirect, render_template, request
from werkzeug import Response

from bucketload.console import differences, links
from bucketload.console.current import stack

page = Blueprint("listings", __name__)
for name, text_filter in differences.FILTERS.items():
    page.add_app_template_filter(text_filter, name)
# An HTTP API waits 30 seconds for an answer. The rest is for a cold start and for the last piece.
DOWNLOAD_SECONDS = 15


@page.get("/jobs/<job_id>/changes")
def changes(job_id: str) -> str:
    client, query = stack(), request.args
    job, after = client.job(job_id), query.get("after", "")
    field, containing = query.get("field", ""), query.get("containing", "")
    # An added or a deleted item differs in all of its fields, so a field alone stands for the items where it changes.
    kind = query.get("kind") or ("changed" if field else "")
    key = [value for value in query.getlist("key") if value]
    if key and not all(query.getlist("key")):
        # One half of a key cannot be looked up, so it is searched for.
        key, containing = [], key[0]
    found = client.change_page(job, kind=kind, field=field, key=key, containing=containing, after=after)
    is_undo = client.traits(job).is_undo
    return render_template(
        "changes.html",
        job=job,
        is_undo=is_undo,
        found=found,
        after=after,
        summary=None if is_undo else client.change_summary(job, examples=0),
        filters={"kind": kind, "field": field, "key": key, "containing": containing},
    )


@page.get("/jobs/<job_id>/rejects")
def rejects(job_id: str) -> str:
    client, reason, after = stack(), request.args.get("reason", ""), request.args.get("after", "")
    job = client.job(job_id)
    return render_template(
        "rejects.html",
        job=job,
        total=client.report(job).rejected,
        reasons=[] if after else client.reject_reasons(job),
        found=client.reject_page(job, reason=reason, after=after),
        reason=reason,
        after=after,
    )


@page.get("/jobs/<job_id>/<any(changes, rejects):listing>.csv")
def download(job_id: str, listing: Literal["changes", "rejects"]) -> Response:
    client = stack()
    job = client.job(job_id)
    if not current_app.config.get("DOWNLOADS_THROUGH_S3"):
        blocks = client.csv_blocks(job, listing)
        # The first block is made before the response starts, so that an error can still have its page.
        response = Response(chain([next(blocks)], blocks), mimetype="text/csv")
        response.headers.set("Content-Disposition", "attachment", filename=f"{job.id}-{listing}.csv")
        return response
    file = client.prepare_download(job, listing, resume=request.args.get("resume", ""), seconds=DOWNLOAD_SECONDS)
    if file.address:
        return redirect(file.address, 303)
    again = links.job(job.id, f"{listing}.csv", resume=file.resume)
    waiting = render_template("download.html", job=job, listing=listing, size=file.size, again=again)
    return Response(waiting, 202, {"Refresh": f"0; url={again}"}, mimetype="text/html")
