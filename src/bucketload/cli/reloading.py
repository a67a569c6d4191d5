"""Keeps the functions of `bucketload local` up to date with the user's code."""

import time
from collections.abc import Iterator
from pathlib import Path

from bucketload.cli.output.terminal import say
from bucketload.local.deploy import list_feeds, start_workers, update_code
from bucketload.local.emulator import Emulator
from bucketload.local.saved_code import SavedCode
from bucketload.local.trial import mistake_in

LOOK_SECONDS = 0.3


def reload_on_change(running: Emulator, stack: str, deployed: SavedCode) -> None:
    """Deploys each edit whose feeds load, until Ctrl-C. Standard output stays free for the variables to export."""
    aws = running.aws()
    for code in _edits(deployed):
        if mistake := mistake_in(code, deployed, running.environment):
            say(f"Not reloaded: {mistake}", "red")
            say("The last good feeds go on working.")
            continue
        update_code(aws, stack, code)
        start_workers(aws, stack)
        list_feeds(aws, stack)
        deployed = code
        say(f"Reloaded {code.feeds}.", "green")


def _edits(code: SavedCode) -> Iterator[SavedCode]:
    """Yields the code after each change, once two looks agree, so that a file is not taken while it is written."""
    seen = code
    while True:
        time.sleep(LOOK_SECONDS)
        before, seen = seen, SavedCode.read(Path(code.feeds))
        if seen == before and seen != code:
            code = seen
            yield code
