"""`bucketload upload`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bucketload.cli.exits import Problem, exit_code
from bucketload.cli.options import AsJson, ConfigEnv, Files, Prefix, Profile, Region, StackName
from bucketload.cli.output.terminal import out, say, text

if TYPE_CHECKING:
    from bucketload.client.stack import Stack
    from bucketload.client.uploads import LocalFile
    from bucketload.ledger.job import Upload
    from bucketload.ledger.reports.report import Report

DENIED = "AccessDeniedException"


def upload(
    files: Files,
    prefix: Prefix = "",
    amends: Annotated[str | None, Option(metavar="JOB", help="Load the files as fixes for that job's rejects.")] = None,
    wait: Annotated[bool, Option(help="Follow the jobs to their end.")] = True,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """Upload files to a stack's inbox, and follow their jobs."""
    from bucketload.cli.connection import connect
    from bucketload.cli.files import local_files

    to_load = local_files(files, prefix)
    stack = connect(stack_name, profile, region, config_env)
    if amends is not None:
        reports = _amend(
            stack, amends, [file for file in to_load if not file.is_bookkeeping], wait=wait, as_json=as_json
        )
    else:
        reports = _upload(stack, to_load, wait=wait, as_json=as_json)
    raise Exit(exit_code(report.status for report in reports))


def _upload(stack: Stack, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    from botocore.exceptions import ClientError

    from bucketload.aws import error_code
    from bucketload.cli.follow import follow_uploads, left_running
    from bucketload.cli.output.progress import upload_bar
    from bucketload.client.reused_prefixes import kept_apart
    from bucketload.jobs.plan.uploads import job_id

    uploads: list[Upload] = []
    with_jobs: list[Upload] | None = None
    try:
        # One at a time, so that an interrupt finds those that are already there.
        with kept_apart(stack, files) as to_send, upload_bar(to_send) as on_bytes:
            uploads.extend(stack.upload(to_send, on_bytes))
        with_jobs = _with_jobs(stack, uploads)
        if not wait:
            for sent in with_jobs:
                _ensure_started(stack, sent)
                _show_sent(sent, as_json)
            return []
        return follow_uploads(stack, with_jobs, as_json)
    except ClientError as error:
        if error_code(error) != DENIED:
            raise
        raise Problem(
            "the files are uploaded, but these credentials may not follow their jobs. Use --no-wait"
        ) from None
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
    from botocore.exceptions import ClientError

    from bucketload.aws import error_code
    from bucketload.client.folders import names_a_job, uploads_with_jobs
    from bucketload.jobs.plan.uploads import is_marker

    try:
        return uploads_with_jobs(stack, uploads)
    except ClientError as error:
        if error_code(error) != DENIED:
            raise
    say("These credentials may not see jobs. Under a folder feed only the marker has one, otherwise only the parts.")
    return [sent for sent in uploads if names_a_job(sent.key) or not is_marker(sent.key)]


def _amend(stack: Stack, job: str, files: Sequence[LocalFile], *, wait: bool, as_json: bool) -> list[Report]:
    from bucketload.cli.follow import follow_started
    from bucketload.cli.output.progress import upload_bar

    amended, reports = stack.job_to_amend(job), []
    for file in files:
        with upload_bar([file]) as on_bytes:
            started = stack.amend(amended, file.path, on_bytes)
        if wait:
            reports.append(follow_started(stack, started, as_json))
        else:
            _show_sent(started.upload, as_json)
    return reports


def _ensure_started(stack: Stack, sent: Upload) -> None:
    """Nobody stays to see whether the upload's event comes, and a new bucket's first events do not."""
    from botocore.exceptions import ClientError

    from bucketload.aws import error_code
    from bucketload.jobs.plan.uploads import job_id

    try:
        if stack.ledger.job(job_id(sent)) is None:
            stack.start_job(sent)
    except ClientError as error:
        # Somebody who may only upload has to rely on the event.
        if error_code(error) != DENIED:
            raise


def _show_sent(sent: Upload, as_json: bool) -> None:
    from bucketload.cli.output.reports import show_report
    from bucketload.jobs.plan.uploads import job_id
    from bucketload.ledger.checkpoint import Totals
    from bucketload.ledger.job import Job
    from bucketload.ledger.reports.report import Report

    if as_json:
        show_report(Report.of(Job(id=job_id(sent), upload=sent, execution="", started=sent.second), Totals()), as_json)
    else:
        out().print(text(f"{sent.key}  uploaded  job {job_id(sent)}"), soft_wrap=True)
