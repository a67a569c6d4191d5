"""Does the work of `bucketload upload`: it sends the files, sees that their jobs start, and follows them."""

from collections.abc import Sequence

from bucketload.cli.exits import Problem
from bucketload.cli.follow import follow_started, follow_uploads, left_running
from bucketload.cli.output.progress import upload_bar
from bucketload.cli.output.reports import show_report
from bucketload.cli.output.terminal import print_line, say
from bucketload.client import LocalFile, Report, Stack, Upload, unless_denied


def upload_files(stack: Stack, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    """Uploads files to the inbox. With `wait`, it follows their jobs and returns their reports."""
    uploads: list[Upload] = []
    with_jobs: list[Upload] | None = None
    try:
        with unless_denied():
            # The list grows by one upload at a time, so that after Ctrl-C it holds those that have arrived.
            with upload_bar(files) as on_bytes:
                uploads.extend(stack.upload(files, on_bytes))
            with_jobs = stack.uploads_with_jobs(uploads, say)
            if wait:
                return follow_uploads(stack, with_jobs, as_json)
            for sent in with_jobs:
                stack.ensure_started(sent)
                _show_sent(stack, sent, as_json)
            return []
        raise Problem("the files are uploaded, but these credentials may not follow their jobs. Use --no-wait")
    except KeyboardInterrupt:
        if with_jobs is None:
            # Parts whose marker has not been sent may start nothing, and are left to their events.
            with_jobs = [] if any(file.is_bookkeeping for file in files) else uploads
        for sent in with_jobs:
            stack.ensure_started(sent)
        if len(uploads) < len(files):
            say(f"{len(uploads)} of {len(files)} files were uploaded. The next was {files[len(uploads)].path}.")
        raise left_running(stack, [stack.first_report(sent).job for sent in with_jobs]) from None


def upload_fixes(stack: Stack, job: str, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    """Uploads files as fixes for a job's rejects. With `wait`, it follows their jobs and returns their reports."""
    amended, reports = stack.job_to_amend(job), []
    for file in (file for file in files if not file.is_bookkeeping):
        with upload_bar([file]) as on_bytes:
            started = stack.amend(amended, file.path, on_bytes)
        if wait:
            reports.append(follow_started(stack, started, as_json))
        else:
            _show_sent(stack, started.upload, as_json)
    return reports


def _show_sent(stack: Stack, sent: Upload, as_json: bool) -> None:
    report = stack.first_report(sent)
    if as_json:
        show_report(report, as_json)
    else:
        print_line(f"{sent.key}  uploaded  job {report.job}")
