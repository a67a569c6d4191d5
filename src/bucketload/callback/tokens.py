"""Makes the three calls that a task token allows: heartbeat, success and failure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

if TYPE_CHECKING:
    from mypy_boto3_stepfunctions import SFNClient

# The state machine retries CONTINUE at once, and each of the PAUSES after its number of seconds.
CONTINUE = "bucketload.Continue"
PAUSES = {seconds: f"bucketload.Pause{seconds}" for seconds in (10, 60, 600)}
INVALID_MESSAGE = "bucketload.InvalidMessage"
ATTEMPTS_EXHAUSTED = "bucketload.AttemptsExhausted"

MAX_TOKEN = 2048
# Step Functions takes 32,768 characters, but a cause is also stored and quoted.
MAX_CAUSE = 4000


class Closed(Exception):
    """The error for a task that nobody waits for any more, because it was answered, stopped or timed out."""


class Unusable(Exception):
    """The error for a message that has no token that Step Functions would take."""


class Token:
    """A task token, with the calls that answer its task. It keeps its text out of every repr and exception."""

    def __init__(self, client: SFNClient, value: object) -> None:
        """Takes the token's text, from a message or from `Token.value`. Anything else raises `Unusable`."""
        if not isinstance(value, str) or not 0 < len(value) <= MAX_TOKEN:
            raise Unusable("the message has no task token")
        self._client = client
        # This is the text to store, if the task is to be answered later. Whoever has it can answer, so never log it.
        self.value = value

    def heartbeat(self) -> None:
        with _token_errors():
            self._client.send_task_heartbeat(taskToken=self.value)

    def succeed(self, result: Mapping[str, Any]) -> None:
        with _token_errors():
            self._client.send_task_success(taskToken=self.value, output=json.dumps(result))

    def fail(self, error: str, cause: str) -> None:
        """Fails the task. `error` is the name that the state machine sees. `cause` is any text, and is cut to fit."""
        cause = cause.encode(errors="backslashreplace").decode()
        if len(cause) > MAX_CAUSE:
            cause = cause[: MAX_CAUSE - 1] + "…"
        with _token_errors():
            self._client.send_task_failure(taskToken=self.value, error=error, cause=cause)


@contextmanager
def _token_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        if code in ("TaskTimedOut", "TaskDoesNotExist"):
            raise Closed from None
        if code == "InvalidToken":
            raise Unusable("Step Functions does not accept the message's task token") from None
        raise
