"""`bucketload status`."""

from typing import Annotated

from typer import Exit, Option

from bucketload.cli.exits import exit_code
from bucketload.cli.options import AsJson, ConfigEnv, JobName, Profile, Region, StackName


def status(
    job: JobName,
    watch: Annotated[bool, Option("--watch", help="Follow the job to its end.")] = False,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """Show a job's report."""
    from bucketload.cli.connection import connect
    from bucketload.cli.follow import follow
    from bucketload.cli.output.reports import show_line, show_next_steps, show_report
    from bucketload.ledger.reports.report import report

    stack = connect(stack_name, profile, region, config_env)
    found = stack.job(job)
    shown = follow(stack, found) if watch else report(stack.ledger, found)
    show_report(shown, as_json)
    if not as_json:
        show_line("execution", stack.link_to(shown.execution))
        if shown.spared:
            show_line("spared", f"`bucketload changes {shown.job}` lists the items")
        show_next_steps(shown)
    raise Exit(exit_code([shown.status]))
