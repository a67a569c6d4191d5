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
    """Fail each message's task with the cause that `explain` gives, or with a general one if that raises."""

    def answer(_: SQSRecord, token: Token, task: Task) -> None:
        try:
            cause = explain(task)
        except Exception as error:
            # Left in its queue, the message could raise again and again, while its task waits for its timeout.
            mailbox.logger.error("The task's failure could not be explained", error=mailbox.for_log(error))
            cause = f"a task has used up its attempts, and finding out why has failed: {mailbox.for_log(error)}"
        token.fail(ATTEMPTS_EXHAUSTED, cause)
        mailbox.logger.error("The task failed after its last attempt")
        mailbox.count("DeadLetters")

    return mailbox.handle(event, answer)
