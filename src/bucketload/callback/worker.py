"""Runs the worker's side of a callback task: it sends a heartbeat, does the work, and answers now or later."""

import math
import random
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final, Generic

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.callback.delays import retry_delay
from bucketload.callback.messages import BatchResponse, Invalid, Mailbox, Message, Task
from bucketload.callback.tokens import ATTEMPTS_EXHAUSTED, CONTINUE, PAUSES, Closed, Token, Unusable

# A message that would start with less than this share of the function's time waits for a fresh start.
SMALLEST_TURN = 0.5


class Waiting(Enum):
    """The type of `WAITING`, the result with which work leaves its task open."""

    WAITING = auto()


# Work returns this once it has stored `Token.value`. The message is removed, and the task stays open until somebody
# answers it with a `Token` made from that text, or until the state machine's heartbeat or timeout ends it.
WAITING: Final = Waiting.WAITING


class Continue(Exception):
    """The signal that a task is slow, and not failing. The task gets a new message, with all of its attempts."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        """The new message comes after the longest of the state machine's pauses that is within `pause`."""
        super().__init__(reason)
        self.error = PAUSES.get(max((seconds for seconds in PAUSES if seconds <= pause), default=0), CONTINUE)


@dataclass(frozen=True)
class Worker(Generic[Task]):
    """The consumer of a task queue. It runs each task, and then answers it or has its message tried again."""

    mailbox: Mailbox[Task]
    queue_url: str
    max_attempts: int
    first_delay: int
    # If this is true, an exception in the last attempt fails the task. Otherwise the dead-letter function does.
    fail_on_last_attempt: bool = False

    def serve(
        self,
        event: dict[str, Any],
        seconds_left: Callable[[], float],
        work: Callable[[Task, int, Token], Mapping[str, Any] | Waiting],
    ) -> BatchResponse:
        """Answer the tasks in an SQS `event`. `seconds_left` gives the time until the function is ended.

        `work` gets a task, its attempt and its token, and returns a result or `WAITING`. Or it raises `Invalid`,
        `Continue` or, for a retry, anything else.
        """
        from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSEvent

        whole = seconds_left()
        records = list(SQSEvent(event).records)
        # If the function is killed, its messages come back after their usual delay, not the queue's long one.
        for record in records:
            self._hide(record, math.ceil(whole) + self._delay(record))

        def later_turn(task: Task, attempt: int, token: Token) -> Mapping[str, Any] | Waiting:
            """Runs a later message of a batch. If time is short, its task continues and loses no attempt."""
            if seconds_left() >= whole * SMALLEST_TURN:
                try:
                    return work(task, attempt, token)
                except Continue:
                    raise
                except Exception:
                    if seconds_left() >= whole * SMALLEST_TURN:
                        raise
            raise Continue("the messages before it used up the function's time")

        def answer(record: Message, token: Token, task: Task) -> None:
            token.heartbeat()
            try:
                turn = work if record.message_id == records[0].message_id else later_turn
                result = turn(task, _attempt(record), token)
                if result is not WAITING:
                    token.succeed(result)
            except Continue as reason:
                self.mailbox.count("Continuations")
                token.fail(reason.error, str(reason))
            except (Invalid, Closed, Unusable):
                raise
            except Exception as error:
                self.mailbox.count("FailedAttempts")
                if self.fail_on_last_attempt and _attempt(record) >= self.max_attempts:
                    self.mailbox.logger.error("The task's last attempt failed", error=self.mailbox.for_log(error))
                    token.fail(ATTEMPTS_EXHAUSTED, "".join(traceback.format_exception_only(error)).strip())
                    return
                self._hide(record, self._delay(record))
                raise

        return self.mailbox.handle(event, answer)

    def _delay(self, record: Message) -> int:
        attempt = _attempt(record)
        # After the last attempt there is nothing to wait for but the move to the dead-letter queue.
        return 1 if attempt >= self.max_attempts else retry_delay(self.first_delay, attempt, random.random())

    def _hide(self, record: Message, seconds: int) -> None:
        # Should this fail, the message still comes back, only later.
        with suppress(ClientError, BotoCoreError):
            self.mailbox.aws.sqs.change_message_visibility(
                QueueUrl=self.queue_url, ReceiptHandle=record.receipt_handle, VisibilityTimeout=seconds
            )


def _attempt(record: Message) -> int:
    return int(record.attributes.approximate_receive_count)
