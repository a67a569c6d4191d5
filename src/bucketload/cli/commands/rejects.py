"""`bucketload rejects`."""

from __future__ import annotations

import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from bucketload.cli.exits import WRONG_USAGE, Problem
from bucketload.cli.options import AsJson, ConfigEnv, JobName, Limit, Profile, Region, StackName
from bucketload.cli.output.terminal import say

if TYPE_CHECKING:
    from bucketload.client.stack import Stack


def rejects(
    job: JobName,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="Write them to a .csv or .jsonl file, to fix for upload --amends.")
    ] = None,
    unprocessed: Annotated[
        bool, Option("--unprocessed", help="List the records that are left instead, each with its exception.")
    ] = False,
    limit: Limit = None,
    as_json: AsJson = False,
    stack_name: StackName = None,
    profile: Profile = None,
    region: Region = None,
    config_env: ConfigEnv = None,
) -> None:
    """List a job's rejects, in line order."""
    from bucketload.cli.connection import connect
    from bucketload.cli.output.reports import show_rejects
    from bucketload.ledger.reports import listings

    if out and unprocessed:
        raise BadParameter("--out is for rejects. Unprocessed records need no fix, only `retry`")
    stack = connect(stack_name, profile, region, config_env)
    if out:
        _export(stack, job, out)
        return
    listed = listings.unprocessed if unprocessed else listings.rejects
    show_rejects(islice(listed(stack.ledger, stack.store, stack.job(job)), limit), as_json)


def _export(stack: Stack, name: str, path: Path) -> None:
    from bucketload.ledger import refusals
    from bucketload.ledger.reports import listings
    from bucketload.reading.amendment_files import write_csv, write_json_lines

    job = stack.job(name)
    if reason := refusals.why_not_amend(job, time.time()):
        raise Problem(f"job {job.id}: {reason}")
    if path.exists():
        raise Problem(f"{path} exists, and may hold fixes. Remove it, or choose another name", WRONG_USAGE)
    layout, suffix = stack.store.plan(job.id).layout_read, path.suffix.lower()
    as_csv = suffix == ".csv" and layout.format == "csv"
    if not as_csv and suffix not in (".jsonl", ".ndjson"):
        choice = ".csv or .jsonl" if layout.format == "csv" else ".jsonl, since CSV would lose the values' types"
        raise Problem(f"name the file {choice}", WRONG_USAGE)
    # Without the byte order mark, Excel does not read CSV as UTF-8.
    with path.open("w", encoding="utf-8-sig" if as_csv else "utf-8", newline="") as file:
        open_rejects = (reject for reject in listings.rejects(stack.ledger, stack.store, job) if not reject.mended_by)
        (write_csv if as_csv else write_json_lines)(file, layout, open_rejects)
    say(f"Fix the records in {path}, then: bucketload upload {path} --amends {job.id} --stack {stack.name}")
