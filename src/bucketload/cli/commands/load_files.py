"""Defines the commands that send files to a stack: `preview` and `upload`."""

from typing import Annotated

from typer import Exit, Option

from bucketload.cli.exits import Interrupted, exit_code
from bucketload.cli.options import AsJson, Files, FileToTry, Prefix
from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import FindStack


def preview(find_stack: FindStack, file: FileToTry, prefix: Prefix = "", as_json: AsJson = False) -> None:
    """Show what a load would change in the live table, and whether it would be held. It runs the feed's handler."""
    from bucketload.cli.files import local_files, not_a_folder_feed, only_marker
    from bucketload.cli.follow import follow, show_outcome
    from bucketload.cli.output.changes import show_changes
    from bucketload.cli.output.progress import upload_bar

    to_try = local_files([file], prefix)
    marker = only_marker(file, to_try) if file.is_dir() else None
    stack = find_stack()
    with upload_bar(to_try) as on_bytes:
        started = stack.preview_folder(to_try, marker, on_bytes) if marker else stack.preview(to_try[0], on_bytes)
    try:
        report = follow(stack, stack.wait_for_start(started, say))
    except KeyboardInterrupt:
        later = f"`bucketload changes {started.job} --stack {stack.name}` shows it once it has ended"
        raise Interrupted(f"the preview goes on, and writes nothing. {later}") from None
    if marker and (traits := stack.traits(report)).is_reviewed and not traits.is_folder:
        raise not_a_folder_feed(marker)
    if not as_json:
        show_outcome(stack, report, as_json)
    elif report.error:
        say(f"bucketload: a load would end as {report.status}: {report.error}")
    if report.changes:
        show_changes(stack, report, as_json)
    raise Exit(exit_code([report.status]))


def upload(
    find_stack: FindStack,
    files: Files,
    prefix: Prefix = "",
    amends: Annotated[str | None, Option(metavar="JOB", help="Load the files as fixes for that job's rejects.")] = None,
    wait: Annotated[bool, Option(help="Follow the jobs to their end.")] = True,
    as_json: AsJson = False,
) -> None:
    """Upload files to a stack's inbox, and follow their jobs."""
    from bucketload.cli.files import local_files
    from bucketload.cli.uploading import upload_files, upload_fixes

    to_load = local_files(files, prefix)
    stack = find_stack()
    if amends is None:
        reports = upload_files(stack, to_load, wait=wait, as_json=as_json)
    else:
        reports = upload_fixes(stack, amends, to_load, wait=wait, as_json=as_json)
    raise Exit(exit_code(report.status for report in reports))
