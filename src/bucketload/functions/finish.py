"""Adds up a job, and returns its report."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.functions.runtime import entry_point, services
from bucketload.jobs.finish import finish


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    return finish(services(), event["execution"], event["state"].get("failure"))
