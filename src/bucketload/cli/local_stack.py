"""Starts the local stack of `run` and `local`."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from bucketload.cli.local_project import LocalProject
from bucketload.cli.output.terminal import err
from bucketload.client import DEFAULT_NAME, LocalFile, Stack
from bucketload.local.deploy import deploy, start_workers
from bucketload.local.emulator import Emulator, emulator
from bucketload.local.saved_code import SavedCode
from bucketload.local.tables import create_like
from bucketload.records.feed_choice import feed_for


@contextmanager
def local_stack(
    project: LocalProject,
    defaults: dict[str, str],
    port: int | None,
    files: Sequence[LocalFile] = (),
    *,
    takes_any_file: bool = False,
    code: SavedCode | None = None,
) -> Iterator[tuple[Emulator, Stack]]:
    """Deploy a project to an emulator that stops when the block ends.

    Args:
        project: The feeds, parameters and tables to deploy.
        defaults: Template parameters that apply unless the project sets them.
        port: The emulator's port. None takes a free one.
        files: The files that will be loaded, whose feeds are checked first.
        takes_any_file: Whether a file under no feed loads as it is, where a real stack would refuse it.
        code: A copy of the project's code for the functions to run, so that later edits do not reach them.
    """
    # A mistake in the feeds file is reported now, and not by each job.
    with project.user_code() as feeds:
        for file in files:
            project.setting_for(feed_for(feeds, file.key))
    # Both signals stop the stack. SIGINT is set too, because a script's background job would otherwise ignore it.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    with ExitStack() as cleanup:
        with err().status("Starting a local stack"):
            running = cleanup.enter_context(emulator(port))
            aws = running.aws()
            arns = [create_like(aws, table.description, table.shape.ttl) for table in project.tables.values()]
            parameters = defaults | {"ExistingTableArns": ",".join(arns)} | project.parameters
            deploy(aws, DEFAULT_NAME, code or project.feeds, parameters, takes_any_file=takes_any_file)
            start_workers(aws, DEFAULT_NAME)
        yield running, Stack.find(session=aws.session, endpoint_url=aws.endpoint)
