"""Defines the commands that serve until Ctrl-C: `bucketload local` and `bucketload console`."""

import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Option

from bucketload.cli.options import ConfigEnv, FeedsFile, Parameters, Tables
from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import ChosenStack


def local(
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")] = 4566,
    feeds: FeedsFile = None,
    parameters: Parameters = None,
    tables: Tables = None,
    config_env: ConfigEnv = None,
) -> None:
    """Keep a local stack up, print its variables and its console's address, and reload it when your code changes."""
    from bucketload.cli.local_project import LocalProject
    from bucketload.cli.local_stack import local_stack
    from bucketload.cli.reloading import reload_on_change
    from bucketload.console.on_this_machine import serving
    from bucketload.local.deploy import list_feeds
    from bucketload.local.saved_code import SavedCode

    project = LocalProject.of(feeds, parameters, tables, config_env)
    code = SavedCode.read(project.feeds)
    with (
        suppress(KeyboardInterrupt),
        local_stack(project, {}, port, code=code) as (running, stack),
        serving(stack) as address,
    ):
        list_feeds(running.aws(), stack.name)
        exports = "".join(f"export {name}={value}\n" for name, value in running.variables.items())
        ready = f"# The stack {stack.name} is ready at {running.endpoint}. Ctrl-C stops it.\n"
        print(f"{exports}{ready}# Its console is at {address}", flush=True)
        reload_on_change(running, stack.name, code)


def console(
    stack: ChosenStack,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the stack's console in a browser, to look at jobs and decide on them with your own credentials."""
    from bucketload.console.on_this_machine import serving

    with suppress(KeyboardInterrupt), serving(stack, port) as address:
        print(address, flush=True)
        say(f"This is the console of {stack.name}. The address works once, in one browser. Ctrl-C stops it.")
        if not no_browser:
            webbrowser.open(address)
        threading.Event().wait()
