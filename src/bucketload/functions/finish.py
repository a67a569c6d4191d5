"""Adds up a job, and returns its report. It is the last step, and is also told of executions that end badly."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.functions.runtime import entry_point, make_clients_early, services
from bucketload.jobs.finish.step import finish, finish_after

make_clients_early("sns", "events")


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    if event.get("source") == "aws.states":
        return finish_after(services(), event["detail"])
    return finish(services(), event["execution"], event["state"].get("failure"))
