"""Implements the task-token protocol of Step Functions, SQS and a worker. It knows nothing of files or tables."""

from bucketload.callback.decorators import Attempt, dead_letter_handler, worker_handler
from bucketload.callback.messages import Invalid
from bucketload.callback.tokens import Token
from bucketload.callback.worker import WAITING, Continue, Waiting

__all__ = ["WAITING", "Attempt", "Continue", "Invalid", "Token", "Waiting", "dead_letter_handler", "worker_handler"]
