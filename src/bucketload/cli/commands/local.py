"""Defines the command `bucketload local`."""

import threading
from contextlib import suppress
from typing import Annotated

from typer import Option

from bucketload.cli.options import ConfigEnv, FeedsFile, Parameters, Tables


def local(
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")] = 4566,
    feeds: FeedsFile = None,
    parameters: Parameters = None,
    tables: Tables = None,
    config_env: ConfigEnv = None,
) -> None:
    """Keep a local stack up, and print the variables that point other commands at it, and its console's address."""
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.local_stack import local_stack
    from bucketload.console.on_this_machine import serving
    from bucketload.local.deploy import list_feeds

    project = LocalProject.of(feeds, parameters, tables, config_env)
    with suppress(KeyboardInterrupt), local_stack(project, {}, port) as (running, stack), serving(stack) as address:
        list_feeds(running.aws(), stack.name)
        exports = "".join(f"export {name}={value}\n" for name, value in running.variables.items())
        ready = f"# The stack {stack.name} is ready at {running.endpoint}. Ctrl-C stops it.\n"
        print(f"{exports}{ready}# Its console is at {address}", flush=True)
        threading.Event().wait()
