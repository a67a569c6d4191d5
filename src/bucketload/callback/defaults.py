"""Provides the settings, clients and logging that the decorators use unless they are given others."""

import os
import traceback
from functools import cache

import boto3
from aws_lambda_powertools import Logger
from botocore.config import Config

from bucketload.callback.messages import Mailbox, Task

# A call that hangs must not hold up the heartbeats for long.
_CONFIG = Config(retries={"mode": "standard", "total_max_attempts": 5}, connect_timeout=5, read_timeout=10)


class _Clients:
    def __init__(self) -> None:
        self.states = boto3.client("stepfunctions", config=_CONFIG)
        self.sqs = boto3.client("sqs", config=_CONFIG)


clients = cache(_Clients)


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise RuntimeError(f"the environment variable {name} is not set. Add it to the function in your template")
    return os.environ[name]


def default_mailbox(model: type[Task]) -> Mailbox[Task]:
    """Returns a mailbox that logs nothing of a task's content, and records no metrics."""
    return Mailbox(clients(), model, variable("UNDELIVERED_QUEUE_URL"), lambda _: {}, Logger(), None, _without_text)


def _without_text(error: BaseException) -> str:
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])
