"""Defines the command `bucketload console`."""

import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Option

from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import ChosenStack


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
