"""Puts a job's rejects in the partner's bucket, in the form that `bucketload upload --amends` takes back."""

import os
from tempfile import NamedTemporaryFile
from typing import Any

from bucketload.aws import Aws
from bucketload.client.stack import Stack
from bucketload.ledger.reports.listings import rejects
from bucketload.reading.amendment_files import write_csv, write_json_lines


def handler(event: dict[str, Any], context: object) -> None:
    report = event["detail"]
    if not report["rejected"]:
        return
    stack = Stack.find(Aws(), report["stack"])
    job = stack.job(report["job"])
    layout = stack.store.plan(job.id).layout_read
    # Without the byte order mark, Excel does not read CSV as UTF-8.
    suffix, encoding, write = (
        ("csv", "utf-8-sig", write_csv) if layout.format == "csv" else ("jsonl", "utf-8", write_json_lines)
    )
    with NamedTemporaryFile("w", encoding=encoding, newline="") as file:
        write(file, layout, rejects(stack.ledger, stack.store, job))
        file.flush()
        # The name comes from the job, so a repeated event only writes the same object again.
        stack.aws.s3.upload_file(file.name, os.environ["PARTNER_BUCKET"], f"rejects/{job.id}.{suffix}")
