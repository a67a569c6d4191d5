"""Fails the tasks of messages that have used up their attempts, and says why."""

from bucketload.callback import dead_letter_handler
from bucketload.functions.runtime import entry_point, mailbox, services, settings
from bucketload.jobs.ending.explain import explain
from bucketload.ledger.tasks import TaskMessage


@entry_point
@dead_letter_handler(TaskMessage, mailbox=mailbox)
def handler(task: TaskMessage) -> str:
    return explain(services(), settings().max_attempts, task)
