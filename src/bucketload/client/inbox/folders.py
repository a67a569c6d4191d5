"""Tells the markers of folders from their parts. Only a stack knows its feeds, so its jobs have to show it."""

from collections.abc import Sequence
from functools import partial

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import StackError
from bucketload.client.waiting import wait_for_claim
from bucketload.feeds import Feed
from bucketload.feeds.markers import producer_of
from bucketload.jobs.plan.uploads import is_marker, job_id
from bucketload.ledger.job import Upload
from bucketload.ledger.scopes.deadlines import deployed_feeds
from bucketload.records.folders.bookkeeping_files import is_in_leftovers
from bucketload.records.folders.dynamodb_export import SUMMARY
from bucketload.records.folders.parts import folder_of


def names_a_job(key: str) -> bool:
    """Whether a folder's job would be listed under this key. Of an export's four manifests, only the summary is."""
    producer = producer_of(key)
    return (
        producer is not None
        and not is_in_leftovers(key)
        and (producer != "dynamodb" or key.endswith(f"{SUMMARY}.json"))
    )


def part_prefixes(marker: str) -> tuple[str, ...]:
    """Returns the prefixes under which the program that wrote a marker puts its parts."""
    folder = folder_of(marker)
    match producer_of(marker):
        case "dynamodb":
            return f"{folder}data/", f"{folder_of(folder[:-1])}data/"
        case "redshift" if not marker.endswith(".manifest"):
            return (marker.removesuffix("manifest"),)
        case _:
            return (folder,)


def deployed_feed_list(stack: DeployedStack) -> list[Feed] | None:
    """Returns the stack's feeds, with only the settings that match keys. There is no list in its first minutes."""
    deployed = deployed_feeds(stack.ledger.table)
    if deployed is None:
        return None
    return [one.as_feed() for one in deployed]


def start_folder(stack: DeployedStack, marker: Upload) -> bool:
    """Start a marker's job unless it has one. Returns False if its feed does not load folders."""
    find = partial(stack.ledger.job, job_id(marker))
    return (find() or wait_for_claim(stack, stack.start_job(marker).execution, find)) is not None


def uploads_with_jobs(stack: DeployedStack, uploads: Sequence[Upload]) -> list[Upload]:
    """Returns the uploads that get a job: the markers under a folder feed, and the data files under any other."""
    markers = {sent.key for sent in uploads if names_a_job(sent.key) and start_folder(stack, sent)}
    # Whatever lies beside a marker is under its folder feed, whether or not the manifest names it.
    folders = tuple(prefix for marker in markers for prefix in (folder_of(marker), *part_prefixes(marker)))
    with_jobs = [
        sent for sent in uploads if sent.key in markers or not (is_marker(sent.key) or sent.key.startswith(folders))
    ]
    if not with_jobs:
        raise StackError("nothing is loaded: the folder has no parts, and no feed with folder=True takes its marker")
    return with_jobs
