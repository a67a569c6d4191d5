"""Registers the commands, and turns an expected error into one line."""

import gc
import sys
from importlib import import_module
from typing import Annotated

from typer import Exit, Option, Typer

from bucketload.cli.output.terminal import say

# In the order of `--help`, each with its heading there. The command `x` is the function `x` in commands/x.py.
COMMANDS = {
    "init": "Without AWS",
    "new": "Without AWS",
    "check": "Without AWS",
    "estimate": "Without AWS",
    "run": "Without AWS",
    "local": "Without AWS",
    "preview": "Load",
    "upload": "Load",
    "feeds": "Look",
    "jobs": "Look",
    "status": "Look",
    "changes": "Look",
    "rejects": "Look",
    "results": "Look",
    "get": "Look",
    "approve": "Act",
    "retry": "Act",
    "cancel": "Act",
    "undo": "Act",
    "sweep": "Act",
}

app = Typer(
    help="Drop a file in S3: every record goes into DynamoDB, or onto a reject list with its line and reason.",
    epilog=(
        "Exit status: 0 all loaded, 1 failed, refused, cancelled or undone, 2 wrong usage, 3 finished with rejects, "
        "4 held."
    ),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for name, panel in COMMANDS.items():
    app.command(rich_help_panel=panel)(getattr(import_module(f"bucketload.cli.commands.{name}"), name))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bucketload {version('bucketload')}")
        raise Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Imports and pages of items make many objects and hardly any garbage, so looking for it often only costs time.
    gc.set_threshold(100_000)
    # A terminal that cannot show a character of a file must not end the command.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        app(prog_name="bucketload")
    except Exception as error:
        from bucketload.cli.problems import as_problem

        problem = as_problem(error)
        if problem is None:
            raise
        say(f"bucketload: {problem}")
        sys.exit(problem.code)
    finally:
        # Python would search all objects for garbage as it exits, which takes a fifth of a short command.
        gc.freeze()
