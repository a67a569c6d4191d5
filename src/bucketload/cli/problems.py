"""Turns an error from outside the program into a message of one line."""

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.client import StackError, UsageError
from bucketload.cost.prices import PricesError
from bucketload.feeds import FeedError
from bucketload.local.emulator import LocalError


def as_problem(error: Exception) -> Problem | None:
    """Returns the message for an expected error. Any other is a fault in bucketload, and gives None."""
    match error:
        case Problem():
            return error
        case StackError():
            return WrongUsage(str(error)) if isinstance(error, UsageError) else Problem(str(error))
        case NoCredentialsError():
            return Problem("no AWS credentials were found. Log in, or give --profile")
        case NoRegionError():
            return Problem("no AWS region is set. Give --region, or set AWS_DEFAULT_REGION")
        case ClientError() | BotoCoreError() | Boto3Error() | FeedError() | PricesError() | LocalError() | OSError():
            return Problem(" ".join(str(error).split()))
    return None
