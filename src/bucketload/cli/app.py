"""Registers the commands, and turns an expected error into one line."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

from bucketload.cli.commands import backtest, check, estimate, init, new, run
from bucketload.cli.commands.audit import audit
from bucketload.cli.commands.change_jobs import approve, cancel, rerun, retire, retry, sweep, undo
from bucketload.cli.commands.erase import erase
from bucketload.cli.commands.load_files import preview, upload
from bucketload.cli.commands.serve import console, local
from bucketload.cli.commands.show_items import get, why
from bucketload.cli.commands.show_jobs import feeds, jobs, status
from bucketload.cli.commands.show_records import changes, rejects, results
from bucketload.cli.output.terminal import say
from bucketload.cli.stack_options import with_stack_options
from bucketload.project import release

WITHOUT_AWS = "Without AWS"
# The commands stand in the order of `--help`, under their headings there. All but the first group work on a stack.
COMMANDS: dict[str, list[Callable[..., None]]] = {
    WITHOUT_AWS: [init.init, new.new, check.check, backtest.backtest, estimate.estimate, run.run, local],
    "Load": [preview, upload],
    "Look": [console, feeds, jobs, status, audit, changes, rejects, results, get, why],
    "Act": [approve, retry, cancel, undo, rerun, retire, erase, sweep],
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
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command if panel == WITHOUT_AWS else with_stack_options(command))


def _version(asked: bool) -> None:
    if asked:
        print(f"bucketload {release()}")
        raise Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Imports and pages of items make many objects and hardly any garbage, so collecting it often only costs time.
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
