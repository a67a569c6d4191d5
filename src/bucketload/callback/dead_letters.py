"""The end of a task whose message has used up its attempts."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bucketload.callback.messages import Mailbox, Task
from bucketload.callback.tokens import ATTEMPTS_EXHAUSTED, Token

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
    from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord


def fail_tasks(
    mailbox: Mailbox[Task], event: dict[str, Any], explain: Callable[[Task], str]
) -> PartialItemFailureResponse:
    """Fail each message's task with the cause that `explain` gives."""

    def answer(_: SQSRecord, token: Token, task: Task) -> None:
        token.fail(ATTEMPTS_EXHAUSTED, explain(task))
        mailbox.logger.error("The task failed after its last attempt")
        mailbox.count("DeadLetters")

    return mailbox.handle(event, answer)
