"""Writes a job's receipt. It is a function of its own, so that many rejects cannot delay or break a job's ending."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.functions.runtime import entry_point, make_clients_early, services, settings
from bucketload.jobs.receipts.step import write_receipts

make_clients_early()


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> None:
    write_receipts(services(), settings().receipts_bucket, event["detail"]["job"])
