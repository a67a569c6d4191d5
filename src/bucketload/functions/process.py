"""Takes chunks from the task queue, and answers their tasks."""

from typing import Any

from bucketload.callback import WAITING, Attempt, Waiting, worker_handler
from bucketload.functions.runtime import entry_point, mailbox, make_clients_early, services
from bucketload.jobs.tasks import process, wait_for_turn
from bucketload.ledger.tasks import TaskMessage

make_clients_early("sqs", "states")


# The state machine's heartbeat limit is longer than an invocation, so one heartbeat for each attempt is enough.
# The dead-letter function gives a failure's cause, because it also says which lines are left.
@entry_point
@worker_handler(TaskMessage, heartbeat_seconds=None, fail_on_last_attempt=False, mailbox=mailbox)
def handler(task: TaskMessage, attempt: Attempt) -> dict[str, Any] | Waiting:
    if task.chunk.kind == "turn":
        waits = wait_for_turn(services(), task, attempt.token.value, attempt.seconds_left)
        return WAITING if waits else {"stopped": True}
    return process(services(), task, attempt.seconds_left, attempt.number)
