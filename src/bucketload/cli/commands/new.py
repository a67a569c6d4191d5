"""Defines the command `bucketload new`."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Context, Option

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.output.terminal import say

# Every other parameter of the command is the feed's reading setting of the same name.
_NOT_SETTINGS = ("file", "prefix", "out", "overwrite")


def _reading(description: str) -> Any:
    return Option(help=description, rich_help_panel="Reading settings, which the feed keeps")


def new(
    context: Context,
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="The file to learn from.")],
    prefix: Annotated[str, Option(help="The folder in the inbox that such files will go to.")],
    out: Annotated[Path | None, Option(dir_okay=False, help="Write the feeds file here, and do not print it.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="With --out: replace the file if it exists.")] = False,
    format: Annotated[str | None, _reading("The file's format, where its name does not tell.")] = None,
    reader: Annotated[str | None, _reading("A reader of your own, such as src/ofx.py:read.")] = None,
    encoding: Annotated[str | None, _reading("The file's encoding, where it is not UTF-8.")] = None,
    compression: Annotated[str | None, _reading("gzip, zstd, bz2 or zip, where the name does not tell.")] = None,
    member: Annotated[str | None, _reading("The file to read in a zip of several, as a shell pattern.")] = None,
    sheet: Annotated[str | None, _reading("The Excel sheet to read.")] = None,
    records: Annotated[str | None, _reading("The path to the records in JSON or XML, such as data.items.")] = None,
    positions: Annotated[str | None, _reading("The columns of fixed width, such as id=1-9,name=10-45.")] = None,
    position_unit: Annotated[str | None, _reading("characters or bytes, which the positions count.")] = None,
    columns: Annotated[str | None, _reading("The names for a file without a header, such as id,name.")] = None,
    header_line: Annotated[int | None, _reading("The line that the header is on, counted from 1.")] = None,
    delimiter: Annotated[str | None, _reading("The characters between cells. \\t is a tab.")] = None,
    quote: Annotated[str | None, _reading("The character around quoted cells, or none.")] = None,
    escape: Annotated[str | None, _reading("A backslash, where that escapes separators and quotes.")] = None,
    short_rows: Annotated[str | None, _reading("true, or a regular expression for rows that may be short.")] = None,
    skip_rows: Annotated[str | None, _reading("A regular expression for rows that are not records.")] = None,
    trailer: Annotated[str | None, _reading("A regular expression for the last row, with its count.")] = None,
    nulls: Annotated[str | None, _reading("Texts that stand for a blank, such as NULL,NA.")] = None,
    decimal: Annotated[str | None, _reading("The decimal mark, a point or a comma.")] = None,
    date_order: Annotated[str | None, _reading("dmy or mdy, for a date such as 01/02/2024.")] = None,
    years_ahead: Annotated[int | None, _reading("How far ahead a year of two digits may lie.")] = None,
) -> None:
    """Read a whole file, and draft a feeds file for it: a model, a key and settings."""
    from bucketload.cli.object_keys import as_folder
    from bucketload.cli.output.feeds_file import feeds_file
    from bucketload.cli.reading_options import reading_settings, with_options
    from bucketload.feeds import Feed
    from bucketload.jobs.check.feed_draft import draft_feed
    from bucketload.reading import Unreadable

    if not (folder := as_folder(prefix)):
        raise WrongUsage("--prefix needs the name of a folder, such as orders")
    # A feed checks its own prefix.
    Feed(prefix=folder)
    _check_out(out, file, overwrite=overwrite)
    options = {name: value for name, value in context.params.items() if name not in _NOT_SETTINGS}
    try:
        draft = draft_feed(file, reading_settings(options))
    except Unreadable as error:
        raise Problem(f"{file}: {with_options(str(error), options)}") from None
    # Python reads a source file as UTF-8, whatever the terminal's encoding is.
    code = feeds_file(draft, folder).encode()
    if out:
        _write(out, code)
    else:
        sys.stdout.buffer.write(code)
        sys.stdout.flush()
    say(f"Records read: {draft.records:,}.{f' The draft is in {out}.' if out else ''}")
    if draft.broken:
        first = with_options(draft.first_broken, options)
        say(f"Broken rows, which `bucketload check` lists: {draft.broken:,}. The first is on {first}")


def _check_out(out: Path | None, file: Path, *, overwrite: bool) -> None:
    if out is None:
        if overwrite:
            raise WrongUsage("--overwrite is for the file that --out names. Give --out too")
    elif not out.parent.is_dir():
        raise WrongUsage(f"--out: there is no folder {out.parent}. Make it first")
    elif out.exists():
        if out.samefile(file) or not out.is_file():
            raise WrongUsage(f"--out: {out} cannot be a feeds file. Name one such as src/feeds.py")
        if not overwrite:
            raise WrongUsage(f"{out} exists. Add --overwrite to replace it and all its feeds, or name another file")


def _write(out: Path, code: bytes) -> None:
    """Writes the file in one step, so that a full disk or Ctrl-C leaves the old one as it was."""
    out = out.resolve()
    with TemporaryDirectory(dir=out.parent) as folder:
        whole = Path(folder, out.name)
        whole.write_bytes(code)
        if out.exists():
            shutil.copymode(out, whole)
        whole.replace(out)
