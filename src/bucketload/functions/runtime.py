"""Reads the functions' environment, and builds their services from it once."""

import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import BaseModel, ConfigDict

from bucketload.aws import Aws
from bucketload.callback.messages import Mailbox
from bucketload.cost.prices import Sizing
from bucketload.feeds import load_feeds
from bucketload.functions.redaction import redacted
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.retention import Retention
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.tasks import TaskMessage
from bucketload.observe import for_log, logger, metrics

T = TypeVar("T")
Handler = Callable[[dict[str, Any], LambdaContext], T]


class Settings(BaseModel):
    """The functions' settings. Each field comes from the environment variable of its name in upper case."""

    model_config = ConfigDict(frozen=True, alias_generator=str.upper, hide_input_in_errors=True)

    ledger_table: str
    results_table: str
    work_bucket: str
    task_queue_url: str
    undelivered_queue_url: str
    report_topic_arn: str
    alarm_topic_arn: str
    # The template sets this to the stack's name.
    powertools_service_name: str
    architecture: str
    processor_memory_mb: int
    max_cost_per_file: float
    max_workers: int
    max_attempts: int
    retry_delay_seconds: int
    inbox_days: int = Retention.inbox_days
    history_days: int = Retention.history_days
    existing_table_arns: str = ""
    scannable_table_arns: str = ""
    existing_bucket: str = ""
    ignored_objects: str = ""
    # Only the function for receipts has this one.
    receipts_bucket: str = ""
    email_topic_arn: str = ""
    # This is empty unless the stack has a console.
    console_url: str = ""


@cache
def settings() -> Settings:
    return Settings.model_validate(os.environ)


@cache
def services() -> Services:
    aws = Aws()
    retention = Retention(settings().inbox_days, settings().history_days)
    return Services(
        aws=aws,
        ledger=Ledger(LedgerTable(aws.dynamodb, settings().ledger_table), retention=retention),
        store=WorkBucket(aws.s3, settings().work_bucket),
        results_table=settings().results_table,
        feeds=cache(load_feeds),
        undelivered_queue_url=settings().undelivered_queue_url,
        report_topic_arn=settings().report_topic_arn,
        email_topic_arn=settings().email_topic_arn,
        console_url=settings().console_url,
        sizing=Sizing.model_validate(settings(), from_attributes=True),
        table_arns=[arn.strip() for arn in settings().existing_table_arns.split(",")],
        scannable_table_arns=[arn.strip() for arn in settings().scannable_table_arns.split(",")],
        shares_bucket=bool(settings().existing_bucket),
        ignored=settings().ignored_objects.split(","),
        max_attempts=settings().max_attempts,
    )


def make_clients_early(*names: str) -> None:
    """Make the clients for DynamoDB and S3, and those named, while Lambda starts the function.

    That time does not count against the function's timeout. Outside Lambda, this does nothing.
    """
    if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
        for name in ("dynamodb", "s3", *names):
            getattr(services().aws, name)


def mailbox(model: type[TaskMessage]) -> Mailbox[TaskMessage]:
    return Mailbox(
        services().aws,
        model,
        settings().undelivered_queue_url,
        lambda task: {"job": task.job, "chunk": task.chunk.number},
        logger,
        metrics,
        for_log,
    )


def entry_point(handler: Handler[T]) -> Handler[T]:
    """Adds logging and metrics to a handler. The event holds tokens, so no setting can have it logged."""

    @logger.inject_lambda_context(log_event=False, clear_state=True)
    @wraps(handler)
    def observed(event: dict[str, Any], context: LambdaContext) -> T:
        try:
            return handler(event, context)
        finally:
            if metrics.metric_set:
                metrics.flush_metrics()

    return redacted(observed)
