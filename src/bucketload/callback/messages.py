"""Opens each message and answers for the batch, as both the worker and the dead-letter function must."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from pydantic import BaseModel, ValidationError

from bucketload.callback.tokens import INVALID_MESSAGE, Closed, Token, Unusable

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
    from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
    from mypy_boto3_sqs import SQSClient
    from mypy_boto3_stepfunctions import SFNClient

Task = TypeVar("Task", bound=BaseModel)
# These name two types of Powertools as text, because their modules are slow to import.
Message: TypeAlias = "SQSRecord"
BatchResponse: TypeAlias = "PartialItemFailureResponse"


class Clients(Protocol):
    """The AWS clients that the protocol needs."""

    states: SFNClient
    sqs: SQSClient


class Invalid(Exception):
    """The error that work raises when no attempt at its task can succeed."""


class _Kept(Exception):
    """The error that leaves a message in its queue. It has no text, so the batch utility cannot log a record."""


@dataclass(frozen=True)
class Mailbox(Generic[Task]):
    """The reader of a queue's messages, which have the form `{"token": ..., "task": ...}`."""

    aws: Clients
    model: type[Task]
    undelivered_queue_url: str
    # This function returns the fields that are added to each log line about a task.
    log_keys: Callable[[Task], Mapping[str, Any]]
    logger: Logger
    metrics: Metrics | None
    # This function returns what may be logged of an exception, whose message can quote a record or a token.
    for_log: Callable[[BaseException], str]

    def handle(self, event: dict[str, Any], answer: Callable[[Message, Token, Task], None]) -> BatchResponse:
        """Call `answer` for each valid message. A message stays in its queue only if that raises."""
        # The batch utility is slow to import, and code that only answers a token has no use for it.
        from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response

        def handler(record: Message) -> None:
            with ExitStack() as context:
                context.enter_context(self.logger.append_context_keys(message_id=record.message_id))
                try:
                    self._open(record, answer, context)
                except Exception as error:
                    self.logger.warning("The message stays in its queue", error=self.for_log(error))
                    raise _Kept from None

        # The model is not given to the batch utility: it would keep an invalid message from the handler,
        # and then nobody would fail its task.
        processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
        return process_partial_response(event, handler, processor)

    def count(self, metric: str) -> None:
        if self.metrics is not None:
            self.metrics.add_metric(metric, MetricUnit.Count, 1)

    def _open(self, record: Message, answer: Callable[[Message, Token, Task], None], context: ExitStack) -> None:
        body = _body(record)
        try:
            token = Token(self.aws.states, body.get("token"))
            try:
                task = self._task(body)
                context.enter_context(self.logger.append_context_keys(**self.log_keys(task)))
                answer(record, token, task)
            except Invalid as error:
                self.logger.error("Invalid message", reason=str(error))
                self.count("InvalidMessages")
                token.fail(INVALID_MESSAGE, str(error))
        except Closed:
            self.logger.info("The task is closed, so its message is dropped")
        except Unusable as error:
            self.logger.error("Kept in the undelivered queue", reason=str(error))
            park(self.aws, self.undelivered_queue_url, record.body, str(error))

    def _task(self, body: dict[str, Any]) -> Task:
        try:
            return self.model.model_validate(body.get("task"))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, ('task', *fault['loc'])))}: {fault['msg']}" for fault in error.errors())
            raise Invalid("; ".join(faults)) from None


def park(aws: Clients, queue_url: str, body: str, reason: str) -> None:
    """Sends a message to a queue for an operator. The reason goes in the attribute that EventBridge and Lambda use."""
    attribute: Any = {"DataType": "String", "StringValue": reason}
    aws.sqs.send_message(QueueUrl=queue_url, MessageBody=body, MessageAttributes={"ERROR_MESSAGE": attribute})


def _body(record: Message) -> dict[str, Any]:
    try:
        body = json.loads(record.body)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}
