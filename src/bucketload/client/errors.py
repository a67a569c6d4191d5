"""Defines the errors that the client raises. Errors from boto3 pass through as they are."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError

from bucketload.aws import error_code


class StackError(Exception):
    """The error for a stack or job that cannot do what was asked. The message gives the cause and the way out."""


class UsageError(StackError):
    """The error for arguments that do not fit this stack."""


@contextmanager
def unless_denied() -> Iterator[None]:
    """Leaves the block without an error if the credentials may not read the ledger or start an execution."""
    try:
        yield
    except ClientError as error:
        if error_code(error) != "AccessDeniedException":
            raise
