"""Runs `make console`: a local stack with two weeks of files, and its console."""

import threading
from contextlib import suppress

from rich.progress import track

from bucketload.cli.local_project import LocalProject
from bucketload.cli.local_stack import local_stack
from bucketload.console.on_this_machine import serving
from examples.console.nights import FEEDS_FILE, load_nights

NIGHTS = 14


def main() -> None:
    project = LocalProject.of(FEEDS_FILE, None, None, None)
    with suppress(KeyboardInterrupt), local_stack(project, {}, None) as (_, stack), serving(stack) as address:
        list(track(load_nights(stack, NIGHTS), f"Loading {NIGHTS} nights", total=NIGHTS))
        print(f"The console is at {address}\nThe address works once, in one browser. Ctrl-C stops it.", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
