"""Provides the decorators that make Lambda handlers for a task queue and for its dead-letter queue."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import BaseModel

from bucketload.callback.dead_letters import fail_tasks
from bucketload.callback.defaults import default_mailbox, variable
from bucketload.callback.heartbeats import heartbeats
from bucketload.callback.messages import BatchResponse, Mailbox, Task
from bucketload.callback.tokens import Token
from bucketload.callback.worker import Waiting, Worker

Handler = Callable[[dict[str, Any], LambdaContext], BatchResponse]
Result = Mapping[str, Any] | BaseModel | Waiting


@dataclass(frozen=True)
class Attempt:
    """One try at a task, as the work function sees it."""

    # Attempts are counted from 1.
    number: int
    # This function returns the time until Lambda ends the function.
    seconds_left: Callable[[], float]
    token: Token


def worker_handler(
    model: type[Task],
    *,
    heartbeat_seconds: float | None = 20,
    fail_on_last_attempt: bool = True,
    mailbox: Callable[[type[Task]], Mailbox[Task]] = default_mailbox,
) -> Callable[[Callable[[Task, Attempt], Result]], Handler]:
    """Make the task queue's handler from `work(task, attempt)`, whose result becomes the state's output.

    The function needs the variables TASK_QUEUE_URL, UNDELIVERED_QUEUE_URL, MAX_ATTEMPTS and RETRY_DELAY_SECONDS.

    Args:
        model: What a message's `task` must be. Any other message fails its task at once.
        heartbeat_seconds: The time between heartbeats. With None there is only one, before the work starts.
        fail_on_last_attempt: Whether an exception in the last attempt fails the task, with its text as the cause.
            Otherwise the message goes on to the dead-letter function.
        mailbox: Gives the clients, the logger and the metrics for an invocation.
    """
    if heartbeat_seconds is not None and heartbeat_seconds <= 0:
        raise ValueError("heartbeat_seconds must be above 0, or None")
    # The batch utility is imported while the function starts, so that it takes none of the first task's time.
    import_module("aws_lambda_powertools.utilities.batch")

    def decorate(work: Callable[[Task, Attempt], Result]) -> Handler:
        def handler(event: dict[str, Any], context: LambdaContext) -> BatchResponse:
            messages = mailbox(model)

            def seconds_left() -> float:
                return context.get_remaining_time_in_millis() / 1000

            def warn(error: Exception) -> None:
                messages.logger.warning("A heartbeat failed", error=messages.for_log(error))

            def run(task: Task, number: int, token: Token) -> Mapping[str, Any] | Waiting:
                with heartbeats(token, heartbeat_seconds, warn) if heartbeat_seconds else nullcontext():
                    result = work(task, Attempt(number, seconds_left, token))
                return result.model_dump(mode="json") if isinstance(result, BaseModel) else result

            worker = Worker(
                messages,
                queue_url=variable("TASK_QUEUE_URL"),
                max_attempts=int(variable("MAX_ATTEMPTS")),
                first_delay=int(variable("RETRY_DELAY_SECONDS")),
                fail_on_last_attempt=fail_on_last_attempt,
            )
            return worker.serve(event, seconds_left, run)

        return handler

    return decorate


def dead_letter_handler(
    model: type[Task], *, mailbox: Callable[[type[Task]], Mailbox[Task]] = default_mailbox
) -> Callable[[Callable[[Task], str]], Handler]:
    """Make the dead-letter queue's handler from `explain(task)`, whose text becomes the failed task's cause.

    The function needs the variable UNDELIVERED_QUEUE_URL. The arguments are as for `worker_handler`.
    """

    def decorate(explain: Callable[[Task], str]) -> Handler:
        def handler(event: dict[str, Any], _: LambdaContext) -> BatchResponse:
            return fail_tasks(mailbox(model), event, explain)

        return handler

    return decorate
