"""`bucketload results`."""

from itertools import islice

from bucketload.cli.options import AsJson, ConfigEnv, JobName, Limit, Profile, Region, StackName
from bucketload.cli.output.terminal import print_json_lines, say


def results(
    job: JobName,
    limit: Limit = None,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """Print a job's items as JSON Lines. For a feed with a key that is no snapshot, this scans the table."""
    from bucketload.cli.connection import connect
    from bucketload.ledger.job import Status

    stack = connect(stack_name, profile, region, config_env)
    found = stack.job(job)
    any_shown = print_json_lines(islice(stack.results(found), limit))
    if found.status is Status.UNDONE:
        say(f"Job {found.id} has been undone. `bucketload changes {found.undone_by}` lists the items that were spared.")
    elif found.snapshot and not any_shown:
        say(f"Job {found.id} has no items. Those of a snapshot belong to the last applied file that has their rows.")
