"""Running the user's feeds file on this machine."""

import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from bucketload.feeds import Feed, load_feeds
from bucketload.project import project_root

FEEDS_FILE = Path("src/feeds.py")


def feeds_file(given: Path | None) -> Path:
    """The one that was given, else this project's, else the example that bucketload comes with."""
    return (given or (FEEDS_FILE if FEEDS_FILE.is_file() else project_root() / FEEDS_FILE)).resolve()


@contextmanager
def feeds_in(path: Path) -> Iterator[tuple[Feed, ...]]:
    """As in Lambda, the code runs in its own folder. What it prints stays out of the results."""
    with redirect_stdout(sys.stderr), chdir(path.parent):
        yield load_feeds(path)
