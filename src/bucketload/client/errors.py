"""Defines the errors that the client raises. Errors from boto3 pass through as they are."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError

from bucketload.aws import error_code


class StackError(Exception):
    """The error for a stack or job that cannot do what was asked. The message gives the cause and the way out."""


class UsageError(StackError):
    """The error for arguments that do not fit this stack."""


class NotStartedYet(StackError):
    """The error for a wait that has run out of time. The execution goes on, and may still start its job."""

    @classmethod
    def check(cls, began: float, most_wait: float | None) -> None:
        """Raise this error if a wait that began then, by `time.monotonic`, has lasted for `most_wait` seconds."""
        if most_wait is not None and time.monotonic() - began >= most_wait:
            raise cls(f"the job has not started within {most_wait:g} seconds. It may still start")


@contextmanager
def unless_denied() -> Iterator[None]:
    """Leaves the block without an error if the credentials may not read the ledger or start an execution."""
    try:
        yield
    except ClientError as error:
        if error_code(error) != "AccessDeniedException":
            raise
