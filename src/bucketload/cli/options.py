"""Defines the arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

STACK_PANEL = "Which stack"

Files = Annotated[list[Path], Argument(exists=True, help="Files, or folders of files.")]
FileToTry = Annotated[Path, Argument(exists=True, help="The file, or the folder of parts, to try.")]
JobName = Annotated[str, Argument(metavar="JOB", help="A job's id, or an object key for its newest job.")]
ItemFeed = Annotated[str, Argument(metavar="FEED", help="The feed's name or prefix, or a scope's own prefix.")]
Key = Annotated[str, Argument(help="The value of the key field, as it is stored. Bytes are given in base64.")]
SecondKey = Annotated[str | None, Argument(help="The second value, if the key has two fields.")]
Prefix = Annotated[str, Option(help="The folder in the inbox, which decides the feed.")]
FeedsFile = Annotated[
    Path | None, Option("--feeds", exists=True, dir_okay=False, help="The feeds file. Default: src/feeds.py.")
]
Parameters = Annotated[
    list[str] | None, Option("--parameter", metavar="K=V", help="A template parameter. Can be repeated.")
]
Tables = Annotated[
    list[Path] | None,
    Option("--table", exists=True, dir_okay=False, help="An existing table's describe-table JSON. Can be repeated."),
]
ConfigEnv = Annotated[str | None, Option(help="The environment in samconfig.toml.", rich_help_panel=STACK_PANEL)]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines only.")]
Reason = Annotated[str | None, Option(help="Why, for the record of this decision. It is kept for good.")]
Limit = Annotated[int | None, Option(min=1, help="Print at most this many.")]
