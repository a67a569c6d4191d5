"""Writes a job's rejects to a file, in which a user can fix them."""

import time
from pathlib import Path

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import StackError, UsageError
from bucketload.ledger import refusals
from bucketload.ledger.job import Job
from bucketload.ledger.reports import listings
from bucketload.reading.amendment_files import write_csv, write_json_lines


def write_rejects(stack: DeployedStack, job: Job, path: Path) -> None:
    if reason := refusals.why_not_amend(job, time.time()):
        raise StackError(f"job {job.id}: {reason}")
    if path.exists():
        raise UsageError(f"{path} exists, and may hold fixes. Remove it, or choose another name")
    layout, suffix = stack.store.plan(job.id).layout_read, path.suffix.lower()
    as_csv = suffix == ".csv" and layout.has_text_cells
    if not as_csv and suffix not in (".jsonl", ".ndjson"):
        choice = ".csv or .jsonl" if layout.has_text_cells else ".jsonl, since CSV would lose the values' types"
        raise UsageError(f"name the file {choice}")
    # Without the byte order mark, Excel does not read CSV as UTF-8.
    with path.open("w", encoding="utf-8-sig" if as_csv else "utf-8", newline="") as file:
        open_rejects = (reject for reject in listings.rejects(stack.ledger, stack.store, job) if not reject.mended_by)
        (write_csv if as_csv else write_json_lines)(file, layout, open_rejects)
