"""Fails a task whose message has used up its attempts."""

from collections.abc import Callable
from typing import Any

from bucketload.callback.messages import BatchResponse, Mailbox, Message, Task
from bucketload.callback.tokens import ATTEMPTS_EXHAUSTED, Token


def fail_tasks(mailbox: Mailbox[Task], event: dict[str, Any], explain: Callable[[Task], str]) -> BatchResponse:
    """Fail each message's task with the cause that `explain` gives, or with a general one if that raises."""

    def answer(_: Message, token: Token, task: Task) -> None:
        try:
            cause = explain(task)
        except Exception as error:
            # If the message stayed in its queue, it could fail again and again while its task waits for its timeout.
            mailbox.logger.error("The task's failure could not be explained", error=mailbox.for_log(error))
            cause = f"a task has used up its attempts, and finding out why has failed: {mailbox.for_log(error)}"
        token.fail(ATTEMPTS_EXHAUSTED, cause)
        mailbox.logger.error("The task failed after its last attempt")
        mailbox.count("DeadLetters")

    return mailbox.handle(event, answer)
