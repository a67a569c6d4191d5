"""Defines the command `bucketload run`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from bucketload import exact_json
from bucketload.cli.exits import WrongUsage, exit_code
from bucketload.cli.options import AsJson, ConfigEnv, FeedsFile, Files, Parameters, Prefix, Tables
from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import ChosenStack

# Somebody is watching a trial run, and would not want it to sit out a 15-minute outage.
TRIAL_PARAMETERS = {"MaxAttempts": "3", "RetryDelaySeconds": "1", "MaxWorkers": "4", "ProcessorTimeoutSeconds": "30"}
LOG_LINES = 15
ROUTINE = ("START ", "END ", "REPORT ", '{"_aws"', '{"level":"INFO"')


def run(
    files: Files,
    prefix: Prefix = "",
    feeds: FeedsFile = None,
    out: Annotated[Path | None, Option(dir_okay=False, help="Write the items here, as JSON Lines.")] = None,
    rejects: Annotated[Path | None, Option(dir_okay=False, help="Write the rejects here, as JSON Lines.")] = None,
    parameters: Parameters = None,
    tables: Tables = None,
    config_env: ConfigEnv = None,
    as_json: AsJson = False,
) -> None:
    """Start a throwaway local stack, load the files, report, and stop."""
    from bucketload.cli.files import local_files
    from bucketload.cli.follow import follow_uploads
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.local_stack import local_stack
    from bucketload.cli.output.progress import upload_bar
    from bucketload.cli.output.reports import public
    from bucketload.client import Status

    project = LocalProject.of(feeds, parameters, tables, config_env)
    to_load = local_files(files, prefix)
    for target in filter(None, (out, rejects)):
        if not target.parent.is_dir():
            raise WrongUsage(f"{target}: there is no such folder")
        if target.exists() and any(target.samefile(file.path) for file in to_load):
            raise WrongUsage(f"{target} is one of the files to load, and would be overwritten")
    with local_stack(project, TRIAL_PARAMETERS, None, to_load, takes_any_file=not prefix) as (_, stack):
        with upload_bar(to_load) as on_bytes:
            uploads = list(stack.upload(to_load, on_bytes))
        reports = follow_uploads(stack, stack.uploads_with_jobs(uploads), as_json, throwaway=True)
        if any(report.status is Status.FAILED for report in reports):
            _show_log(stack)
        if out:
            _write(out, (item for job in reports for item in stack.results(job)))
        if rejects:
            _write(rejects, (public(one) for job in reports for one in stack.rejects(job)))
    raise Exit(exit_code(report.status for report in reports))


def _show_log(stack: ChosenStack) -> None:
    """Shows the end of the functions' log, which goes away with the stack and may hold what a handler printed."""
    lines = list(stack.log_lines())
    say("The end of the functions' log:", "bold")
    for line in [line for line in lines if not line.startswith(ROUTINE)][-LOG_LINES:]:
        say(f"  {line[:400]}", "dim")


def _write(path: Path, values: Iterable[Any]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(exact_json.dumps(value) + "\n" for value in values)
