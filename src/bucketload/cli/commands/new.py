"""Defines the command `bucketload new`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.output.terminal import say


def new(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="The file to learn from.")],
    prefix: Annotated[str, Option(help="The folder in the inbox that such files will go to.")],
    encoding: Annotated[str | None, Option(help="The file's encoding, where it is not UTF-8.")] = None,
) -> None:
    """Read a whole file, and print a feeds file for it: a model, a key and settings."""
    from bucketload.cli.object_keys import as_folder
    from bucketload.cli.output.feeds_file import feeds_file
    from bucketload.feeds import Feed
    from bucketload.jobs.check.feed_draft import draft_feed
    from bucketload.reading import Unreadable

    if not (folder := as_folder(prefix)):
        raise WrongUsage("--prefix needs the name of a folder, such as orders")
    # A feed checks its own settings.
    Feed(prefix=folder, encoding=encoding)
    try:
        draft = draft_feed(file, encoding)
    except Unreadable as error:
        advice = " Here, give it as --encoding." if "encoding=" in str(error) else ""
        raise Problem(f"{file}: {error}{advice}") from None
    print(feeds_file(draft, folder), end="")
    broken = f" Broken rows, which `bucketload check` lists: {draft.broken:,}." if draft.broken else ""
    say(f"Records read: {draft.records:,}.{broken}")
