"""Defines the methods of `Stack` that send files to it."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence

from bucketload.client import uploads, waiting
from bucketload.client.deployed_stack import DeployedStack, Started
from bucketload.client.errors import StackError, UsageError, unless_denied
from bucketload.client.inbox.folders import names_a_job, uploads_with_jobs
from bucketload.client.inbox.reused_prefixes import kept_apart
from bucketload.client.uploads import LocalFile, OnBytes
from bucketload.jobs.plan.uploads import is_marker, job_id, starts_no_job
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import Job, Upload
from bucketload.ledger.reports.report import Report


def ignore(_: object) -> None:
    """The default for a callback, which does nothing."""


class UploadingStack(DeployedStack):
    """The part of `Stack` that uploads and previews files."""

    def upload(self, files: Sequence[LocalFile], on_bytes: OnBytes = None) -> Iterator[Upload]:
        """Upload files to the inbox, one at each step of the iteration.

        Args:
            files: Of two files that hold the same record keys, the later one wins.
            on_bytes: Called with the size of each piece that is sent.
        """
        bucket = self.outputs["InboxBucket"]
        if self.parameters.get("ExistingBucket"):
            raise StackError(
                f"the stack {self.name!r} watches the existing bucket {bucket}, which bucketload never writes to. "
                "Put the file there with `aws s3 cp`, and follow it with `bucketload status KEY --watch`"
            )
        self._check_keys(files)
        previous = ""
        with kept_apart(self, files) as to_send:
            for file in to_send:
                if file.key < previous:
                    # Of two uploads in one second the greater key wins, which here would be the earlier file.
                    time.sleep(1)
                previous = file.key
                yield uploads.send(self.aws, bucket, file, on_bytes)

    def uploads_with_jobs(self, uploads: Sequence[Upload], notify: Callable[[str], None] = ignore) -> list[Upload]:
        """Return the uploads that get a job: the markers under a folder feed, and the data files under any other.

        Args:
            uploads: What `upload` gave.
            notify: Called with a message if the credentials may not see jobs, so that both kinds are returned.
        """
        with unless_denied():
            return uploads_with_jobs(self, uploads)
        notify(
            "These credentials may not see jobs. Under a folder feed only the marker has one, otherwise only the parts."
        )
        return [sent for sent in uploads if names_a_job(sent.key) or not is_marker(sent.key)]

    def first_report(self, upload: Upload) -> Report:
        """Return the report with which an upload's job begins, and so its id. This makes no request."""
        return Report.of(Job(id=job_id(upload), upload=upload, execution="", started=upload.second), Totals())

    def ensure_started(self, upload: Upload) -> None:
        """Start an upload's job unless it has one, since a new bucket's first events do not come."""
        # Somebody who may only upload has to rely on the event.
        with unless_denied():
            if self.ledger.job(job_id(upload)) is None:
                self.start_job(upload)

    def wait_for_upload(
        self, upload: Upload, notify: Callable[[str], None] = ignore, *, since: float | None = None
    ) -> Job:
        """Wait until an upload has its job, and start the job if its event is overdue.

        Args:
            upload: One of those that `uploads_with_jobs` gave.
            notify: Called with a message that explains a long wait.
            since: When the wait for the event began, by `time.monotonic`. By default it begins now.
        """
        return waiting.wait_for_upload(self, upload, time.monotonic() if since is None else since, notify)

    def preview(self, file: LocalFile, on_bytes: OnBytes = None) -> Started:
        """Start a job that works out what a file would change, and writes nothing to the table.

        Args:
            file: The file, and the key that it would have in the inbox.
            on_bytes: Called with the size of each piece that is sent.
        """
        self._check_keys([file])
        copy = file._replace(key=f"previews/{secrets.token_hex(8)}/{file.path.name}")
        return self.start_job(uploads.send(self.aws, self.outputs["WorkBucket"], copy, on_bytes), preview=file.key)

    def preview_folder(self, files: Sequence[LocalFile], marker: str, on_bytes: OnBytes = None) -> Started:
        """Start a job that works out what a folder of parts would change, and writes nothing to the table.

        Args:
            files: The parts and after them the markers, with the keys that they would have in the inbox.
            marker: The key of the marker that would start the folder's job.
            on_bytes: Called with the size of each piece that is sent.
        """
        self._check_keys(files)
        root, bucket = f"previews/{secrets.token_hex(8)}/", self.outputs["WorkBucket"]
        sent = {
            file.key: uploads.send(self.aws, bucket, file._replace(key=root + file.key), on_bytes) for file in files
        }
        return self.start_job(sent[marker], preview=marker)

    def _check_keys(self, files: Sequence[LocalFile]) -> None:
        """Raise `UsageError` if the stack would start no job for one of the files."""
        watched = self.parameters.get("WatchedPrefix", "")
        if outside := [file.key for file in files if not file.key.startswith(watched)]:
            raise UsageError(f"{outside[0]} is not under {watched}, which the stack watches. Give --prefix")
        if ignored := [file.key for file in files if not file.is_bookkeeping and starts_no_job(file.key, self.ignored)]:
            raise UsageError(f"{ignored[0]} fits the stack's parameter IgnoredObjects, so it would start no job")
