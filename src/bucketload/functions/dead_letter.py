"""Fails the tasks of messages that have used up their attempts, and says why."""

from functools import partial
from typing import Any

from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.callback.dead_letters import fail_tasks
from bucketload.functions.runtime import entry_point, mailbox, services, settings
from bucketload.jobs.explain import explain


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> PartialItemFailureResponse:
    return fail_tasks(mailbox(), event, partial(explain, services(), settings().max_attempts))
