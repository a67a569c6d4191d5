"""Keeps a snapshot's folder from being uploaded among the parts of an earlier one, which would load with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import UsageError, unless_denied
from bucketload.client.inbox.folders import deployed_feed_list
from bucketload.client.uploads import LocalFile
from bucketload.feeds import match
from bucketload.feeds.markers import producer_of
from bucketload.jobs.plan.bucket_objects import BucketObjects
from bucketload.jobs.plan.uploads import starts_no_job
from bucketload.reading import Unreadable
from bucketload.records.folders.partition_folders import PARTITIONS
from bucketload.records.folders.parts import folder_of
from bucketload.records.folders.spark import UploadedParts, is_hidden, why_not_among


@contextmanager
def kept_apart(stack: DeployedStack, files: Sequence[LocalFile]) -> Iterator[list[LocalFile]]:
    """Gives the files to send. Raises `UsageError` if a snapshot's prefix holds parts that they do not replace.

    Credentials that may only upload cannot list the prefix. The `_SUCCESS` marker that is sent then names its parts,
    so that the planner can refuse the folder.
    """
    keys, checked = {file.key for file in files}, []
    with TemporaryDirectory() as scratch:
        for number, file in enumerate(files):
            if producer_of(file.key) == "spark" and not _check_prefix(stack, file.key, keys):
                folder, path = folder_of(file.key), Path(scratch, str(number))
                names = sorted(key.removeprefix(folder) for key in keys if key.startswith(folder))
                path.write_text(UploadedParts(uploaded_by_bucketload=names).model_dump_json(), encoding="utf-8")
                checked.append(file._replace(path=path))
            else:
                checked.append(file)
        yield checked


def _check_prefix(stack: DeployedStack, marker: str, keys: set[str]) -> bool:
    """Raises `UsageError` if a snapshot would load earlier parts too. Returns False if that cannot be ruled out."""
    folder = folder_of(marker)
    with suppress(Unreadable), unless_denied():
        feeds = deployed_feed_list(stack) or []
        for found in BucketObjects(stack.aws.s3, stack.outputs["InboxBucket"]).under(folder):
            name = found.key.removeprefix(folder)
            is_data = not (starts_no_job(found.key, stack.ignored) or is_hidden(name))
            is_part = is_data and PARTITIONS.fullmatch(folder_of(name))
            if found.key not in keys and is_part and match(feeds, found.key) == match(feeds, marker):
                earlier = next((job for job in stack.ledger.jobs_for(marker) if job.folder), None)
                if earlier and stack.route(earlier).replaces_scope:
                    raise UsageError(f"{why_not_among(found.key)}. Nothing was uploaded")
                return False
        return True
    return False
