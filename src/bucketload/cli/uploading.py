"""Does the work of `bucketload upload`: it sends the files, sees that their jobs start, and follows them."""

from collections.abc import Sequence

from bucketload.cli.exits import Problem
from bucketload.cli.follow import follow_started, follow_uploads, left_running
from bucketload.cli.output.progress import upload_bar
from bucketload.cli.output.reports import show_report
from bucketload.cli.output.terminal import print_line, say
from bucketload.client.errors import unless_denied
from bucketload.client.folders import names_a_job, uploads_with_jobs
from bucketload.client.reused_prefixes import kept_apart
from bucketload.client.stack import Stack
from bucketload.client.uploads import LocalFile
from bucketload.jobs.plan.uploads import is_marker, job_id
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import Job, Upload
from bucketload.ledger.reports.report import Report


def upload_files(stack: Stack, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    """Uploads files to the inbox. With `wait`, it follows their jobs and returns their reports."""
    uploads: list[Upload] = []
    with_jobs: list[Upload] | None = None
    try:
        with unless_denied():
            # The list grows by one upload at a time, so that after Ctrl-C it holds those that have arrived.
            with kept_apart(stack, files) as to_send, upload_bar(to_send) as on_bytes:
                uploads.extend(stack.upload(to_send, on_bytes))
            with_jobs = _with_jobs(stack, uploads)
            if wait:
                return follow_uploads(stack, with_jobs, as_json)
            for sent in with_jobs:
                _ensure_started(stack, sent)
                _show_sent(sent, as_json)
            return []
        raise Problem("the files are uploaded, but these credentials may not follow their jobs. Use --no-wait")
    except KeyboardInterrupt:
        if with_jobs is None:
            # Parts whose marker has not been sent may start nothing, and are left to their events.
            with_jobs = [] if any(file.is_bookkeeping for file in files) else uploads
        for sent in with_jobs:
            _ensure_started(stack, sent)
        if len(uploads) < len(files):
            say(f"{len(uploads)} of {len(files)} files were uploaded. The next was {files[len(uploads)].path}.")
        raise left_running(stack, [job_id(sent) for sent in with_jobs]) from None


def _with_jobs(stack: Stack, uploads: Sequence[Upload]) -> list[Upload]:
    with unless_denied():
        return uploads_with_jobs(stack, uploads)
    say("These credentials may not see jobs. Under a folder feed only the marker has one, otherwise only the parts.")
    return [sent for sent in uploads if names_a_job(sent.key) or not is_marker(sent.key)]


def upload_fixes(stack: Stack, job: str, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    """Uploads files as fixes for a job's rejects. With `wait`, it follows their jobs and returns their reports."""
    amended, reports = stack.job_to_amend(job), []
    for file in (file for file in files if not file.is_bookkeeping):
        with upload_bar([file]) as on_bytes:
            started = stack.amend(amended, file.path, on_bytes)
        if wait:
            reports.append(follow_started(stack, started, as_json))
        else:
            _show_sent(started.upload, as_json)
    return reports


def _ensure_started(stack: Stack, sent: Upload) -> None:
    """Starts an upload's job, since nobody stays to see whether its event comes. A new bucket's first events do not."""
    # Somebody who may only upload has to rely on the event.
    with unless_denied():
        if stack.ledger.job(job_id(sent)) is None:
            stack.start_job(sent)


def _show_sent(sent: Upload, as_json: bool) -> None:
    if as_json:
        show_report(Report.of(Job(id=job_id(sent), upload=sent, execution="", started=sent.second), Totals()), as_json)
    else:
        print_line(f"{sent.key}  uploaded  job {job_id(sent)}")
