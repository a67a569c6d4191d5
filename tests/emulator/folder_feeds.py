"""Folder feeds whose packs hold two parts, so that a few uploads reach the Map, and a switch that kills staging."""

import os
import signal
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from bucketload import Feed
from bucketload.jobs.plan.folders import folder_packs, folder_staging


class Partitioned(BaseModel):
    id: str
    name: str
    dt: date


FEEDS = [
    Feed(prefix="spark/", folder=True, key="id", model=Partitioned),
    Feed(prefix="snapshot/", folder=True, key="id", snapshot=True),
    *(Feed(prefix=f"{name}/", folder=True, key="id") for name in ("drop", "redshift", "export", "copy", "faults")),
]


def store_chunks_and_die(services, job, *arguments, store=folder_staging.store_chunks, **options):
    """Dies once, when the second pack's chunks are stored and the pack is not yet noted as whole."""
    staged = store(services, job, *arguments, **options)
    proof = Path(os.environ["SWITCHES"], "killed")
    if job.key.startswith("faults/") and options["part"] == 1 and not proof.exists():
        proof.write_text(job.id)
        os.kill(os.getpid(), signal.SIGKILL)
    return staged


if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
    folder_packs.MOST_IN_A_PACK = 2
    folder_staging.store_chunks = store_chunks_and_die
