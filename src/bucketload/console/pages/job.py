"""Shows one job: how far it has come, what it changes, why it is held, and what can be decided about it."""

from typing import NamedTuple

from flask import Blueprint, Response, abort, make_response, render_template, request

from bucketload.client import ItemChange, Job, Report, StackError, Status
from bucketload.console.current import stack

page = Blueprint("job", __name__)
REFRESH_SECONDS = 3
EXAMPLES_OF_A_KIND, EXAMPLES_OF_AN_UNDO = 2, 5


class Examples(NamedTuple):
    """A few of a job's differences, or the words that say why there are none to show."""

    changes: list[ItemChange]
    missing: str | None = None


def find_job(job_id: str) -> Job:
    """Returns the job with this id. An object's key does not count, since it can come to mean a newer job."""
    try:
        job = stack().job(job_id)
    except StackError:
        job = None
    if job is None or job.id != job_id:
        abort(404, "There is no job with this address. Check the link. An old job may have expired.")
    return job


@page.get("/jobs/<job_id>")
def show(job_id: str) -> Response:
    # The job is read before its report. If it changes in between, a decision then carries the older state, and fails.
    job = find_job(job_id)
    report, is_running = stack().report(job), job.status is Status.RUNNING
    refreshes = is_running and "paused" not in request.args
    html = render_template(
        "job.html",
        job=job,
        report=report,
        phase=stack().phase(job) if is_running else None,
        refreshes=refreshes,
        reasons=stack().hold_reasons(job),
        refusals=stack().refusals(job),
        examples=Examples([]) if is_running else _examples(report),
    )
    return make_response(html, {"Refresh": str(REFRESH_SECONDS)} if refreshes else {})


def _examples(report: Report) -> Examples:
    try:
        if stack().traits(report.job).is_undo:
            return Examples(list(stack().change_page(report.job, limit=EXAMPLES_OF_AN_UNDO).changes))
        if report.changes is None:
            return Examples([])
        # A page of changes has the keys as the feed names them, where a summary has them as they are stored.
        kinds = [kind for kind, count in stack().change_summary(report.job, 0).items.items() if count]
        pages = (stack().change_page(report.job, kind=kind, limit=EXAMPLES_OF_A_KIND) for kind in kinds)
        return Examples([change for found in pages for change in found.changes])
    except StackError as error:
        return Examples([], str(error))
