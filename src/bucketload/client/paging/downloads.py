"""Makes CSV files of a job's changes and rejects, as a stream or in the work bucket.

downloads/<job>/<random>.csv     a finished file
downloads/<job>/<random>.state   a line that says how far a file has come, then the bytes that fill no part yet
"""

import csv
import io
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, Literal, NamedTuple, TypeAlias

from botocore.exceptions import ClientError
from pydantic import BaseModel

from bucketload.aws import error_code
from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.differences.csv_file import COLUMNS, change_rows, value_text
from bucketload.client.errors import StackError, UsageError
from bucketload.client.paging.changes import ChangeFilter, StoredChanges
from bucketload.client.paging.cursors import Piece, walk
from bucketload.client.paging.rejects import reject_pieces
from bucketload.ledger.erasure.erased_keys import ErasureList
from bucketload.ledger.job import Job
from bucketload.reading.amendment_files import OWN_COLUMNS, guarded_cells
from bucketload.reading.rejected import RejectedRecord

Listing: TypeAlias = Literal["changes", "rejects"]
# S3 takes no part below 5 MiB but the last. All parts have this size, so a repeated step uploads the same parts.
PART_BYTES = 8 << 20
BLOCK_BYTES = 64 << 10
ADDRESS_SECONDS = 60
_START_AGAIN = "Start the download again"


class Download(NamedTuple):
    """How far a file in the work bucket has come.

    Args:
        address: Once the file is finished, an address that gives it to anybody for a minute.
        resume: Until then, what the next call takes as `resume`.
        size: The bytes written so far.
    """

    address: str | None
    resume: str | None
    size: int


class _Progress(BaseModel):
    """What one step of a download leaves for the next."""

    name: str
    contents: str
    cursor: str = ""
    upload: str = ""
    etags: list[str] = []


@dataclass(frozen=True)
class _CsvFile:
    """A listing, with the way in which its entries become rows."""

    columns: Sequence[str]
    pieces: Sequence[Piece[Any]]
    rows: Callable[[Any], Iterable[list[str]]]

    @property
    def header(self) -> bytes:
        # Without the byte order mark, Excel does not read CSV as UTF-8.
        return "\ufeff".encode() + _as_csv([list(self.columns)])

    def entries(self, cursor: str) -> Iterator[tuple[str, bytes]]:
        for after, entry in walk(self.pieces, cursor):
            yield after, b"" if entry is None else _as_csv(self.rows(entry))


def _as_csv(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(guarded_cells, rows))
    return text.getvalue().encode(errors="backslashreplace")


def _reject_rows(columns: Sequence[str], reject: RejectedRecord) -> list[list[str]]:
    record = reject.record
    if isinstance(record, dict) and columns and record.keys() <= set(columns):
        record = [record.get(name, "") for name in columns]
    cells = record if isinstance(record, list) and columns else [] if record is None else [record]
    line = f"{reject.part}:{reject.line}" if reject.part else str(reject.line)
    return [[str(reject.ordinal), line, reject.reason, *map(value_text, cells)]]


def _file_of(stack: DeployedStack, job: Job, listing: Listing) -> _CsvFile:
    if listing == "changes":
        return _CsvFile(COLUMNS, StoredChanges(stack, job).pieces(ChangeFilter()), change_rows)
    if listing != "rejects":
        raise UsageError(f"a listing is 'changes' or 'rejects', and not {listing!r}")
    pieces = reject_pieces(stack, job)
    columns = (stack.store.plan(job.id).layout_read.columns if pieces else None) or ()
    # With these first columns, the file is refused if somebody uploads it in place of a whole snapshot.
    return _CsvFile([*OWN_COLUMNS, *(columns or ["record"])], pieces, partial(_reject_rows, columns))


def csv_blocks(stack: DeployedStack, job: Job, listing: Listing) -> Iterator[bytes]:
    file = _file_of(stack, job, listing)
    block = bytearray(file.header)
    for _, rows in file.entries(""):
        block += rows
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def prepare_download(stack: DeployedStack, job: Job, listing: Listing, resume: str, seconds: float) -> Download:
    deadline = time.monotonic() + seconds
    try:
        return _StoredFile(stack, job, listing, resume).write_until(deadline)
    except ClientError as error:
        if not resume or error_code(error) not in ("NoSuchKey", "NoSuchUpload"):
            raise
        raise StackError(f"this download has finished or expired. {_START_AGAIN}") from None


class _StoredFile:
    """One step of writing a file to the work bucket."""

    def __init__(self, stack: DeployedStack, job: Job, listing: Listing, resume: str) -> None:
        self._stack, self._s3, self._folder = stack, stack.aws.s3, f"downloads/{job.id}/"
        self._file, self._file_name = _file_of(stack, job, listing), f"{job.id}-{listing}.csv"
        # An erasure keeps the pieces' names, and the earlier steps may have copied the erased values.
        erasures = ErasureList.of_job(stack.ledger.table, job).version()
        names = [listing, erasures, *(piece.name for piece in self._file.pieces)]
        contents = sha256(" ".join(names).encode()).hexdigest()
        if not resume:
            self._progress = _Progress(name=f"{self._folder}{secrets.token_hex(16)}.csv", contents=contents)
            self._unsent = bytearray(self._file.header)
        elif re.fullmatch("[0-9a-f]{32}", resume):
            line, _, rest = stack.store.get(f"{self._folder}{resume}.state").partition(b"\n")
            self._progress, self._unsent = _Progress.model_validate_json(line), bytearray(rest)
        else:
            raise UsageError(f"{resume[:40]!r} names no download. {_START_AGAIN}")
        if self._progress.contents != contents:
            raise StackError(f"the {listing} of job {job.id} have changed in the meantime. {_START_AGAIN}")
        self._object: dict[str, Any] = {"Bucket": stack.outputs["WorkBucket"], "Key": self._progress.name}

    def write_until(self, deadline: float) -> Download:
        for cursor, rows in self._file.entries(self._progress.cursor):
            self._unsent += rows
            while len(self._unsent) > PART_BYTES:
                self._send_part()
            if time.monotonic() >= deadline:
                return self._pause(cursor)
        return self._finish()

    @property
    def _size(self) -> int:
        return len(self._progress.etags) * PART_BYTES + len(self._unsent)

    def _send_part(self) -> None:
        progress, body = self._progress, bytes(self._unsent[:PART_BYTES])
        progress.upload = progress.upload or self._s3.create_multipart_upload(**self._object)["UploadId"]
        number = len(progress.etags) + 1
        sent = self._s3.upload_part(**self._object, UploadId=progress.upload, PartNumber=number, Body=body)
        progress.etags.append(sent["ETag"])
        del self._unsent[:PART_BYTES]

    def _pause(self, cursor: str) -> Download:
        self._progress.cursor, resume = cursor, secrets.token_hex(16)
        state = self._progress.model_dump_json().encode() + b"\n" + self._unsent
        self._stack.store.put(f"{self._folder}{resume}.state", state)
        return Download(None, resume, self._size)

    def _finish(self) -> Download:
        progress, size = self._progress, self._size
        if progress.upload:
            self._send_part()
            parts: Any = [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(progress.etags, 1)]
            self._s3.complete_multipart_upload(
                **self._object, UploadId=progress.upload, MultipartUpload={"Parts": parts}
            )
        else:
            self._stack.store.put(progress.name, bytes(self._unsent))
        headers = {
            "ResponseContentType": "text/csv; charset=utf-8",
            "ResponseContentDisposition": f'attachment; filename="{self._file_name}"',
            "ResponseCacheControl": "no-store",
        }
        address = self._s3.generate_presigned_url(
            ClientMethod="get_object", Params=self._object | headers, ExpiresIn=ADDRESS_SECONDS
        )
        return Download(address, None, size)
