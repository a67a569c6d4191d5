"""Approves, discards, retries and undoes a job. A GET says what will happen, and only a POST decides."""

from flask import Blueprint, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from bucketload.client import Job, NotStartedYet, SeenJob, StackError, UsageError
from bucketload.console import links
from bucketload.console.current import stack, visitor
from bucketload.console.pages.job import find_job

page = Blueprint("deciding", __name__)
ADDRESS = "/jobs/<job_id>/<any(approve, discard, retry, undo):action>"
# A hosted request ends after 30 seconds, and the wait's last look at the execution can take as long again.
MOST_WAIT_SECONDS = 8
DONE = {
    "approve": "Your approval is recorded.",
    "discard": "The file is discarded.",
    "retry": "The job has been started again.",
    "undo": "The undo has been started. This is its page.",
}


@page.route(ADDRESS, methods=["GET", "POST"])
def decide(job_id: str, action: str) -> ResponseReturnValue:
    if not visitor().may_decide:
        abort(403, "You can look at this job, but only an approver can decide.")
    job = find_job(job_id)
    seen = _seen(job)
    if seen.why_changed(job.status, job.run):
        return _refused(job, "This job has changed since you opened its page. Look at it again before you decide.")
    if refusal := stack().refusals(job)[action]:
        return _refused(job, f"You cannot {action} this job: {refusal}.")
    if request.method != "POST":
        return _form(job, action)
    # A browser sends a line break as two characters, but counts it as one against the box's limit.
    reason = request.form.get("reason", "").replace("\r\n", "\n")
    try:
        shown = _carry_out(action, job, reason, seen)
        flash(DONE[action])
    except NotStartedYet:
        shown = job.id
        flash("Your decision has been sent, but has not taken effect yet. Reload this page in a minute.")
    except UsageError as error:
        return _form(job, action, reason, str(error)), 400
    except StackError as error:
        return _refused(job, str(error))
    return redirect(links.job(shown), 303)


def _seen(job: Job) -> SeenJob:
    """Returns the job as the person saw it. The job's page puts that in its links, and the form passes it on."""
    if request.method != "POST" and not request.args.keys() & {"status", "run"}:
        return SeenJob(status=job.status, run=job.run)
    given = request.form if request.method == "POST" else request.args
    try:
        fixes = int(given["fixes"]) if "fixes" in given else None
        return SeenJob(status=given.get("status", ""), run=int(given.get("run", "")), fixes=fixes)
    except ValueError:
        abort(400, "The request does not say which state of the job you saw. Start again from the job's page.")


def _carry_out(action: str, job: Job, reason: str, seen: SeenJob) -> str:
    """Makes the decision, waits until it has taken effect, and returns the id of the job to show next."""
    deciding = stack().waiting_at_most(MOST_WAIT_SECONDS)
    if action == "discard":
        return deciding.cancel(job.id, reason=reason, seen=seen).job
    if action == "undo":
        return deciding.undo(job.id, reason=reason, seen=seen).job
    start = deciding.approve if action == "approve" else deciding.retry
    return deciding.wait_for_start(start(job.id, reason=reason, seen=seen)).id


def _form(job: Job, action: str, reason: str = "", problem: str = "") -> str:
    return render_template(
        "deciding.html",
        job=job,
        action=action,
        report=stack().report(job),
        reasons=stack().hold_reasons(job),
        undo=stack().undo_effects(job) if action == "undo" else None,
        reason=reason,
        problem=problem,
    )


def _refused(job: Job, words: str) -> tuple[str, int]:
    return render_template("not_decided.html", job=job, words=words), 409
