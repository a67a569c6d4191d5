"""Adds up a job, and returns its report. It is the last step, and is also told of executions that end badly."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.functions.runtime import entry_point, make_clients_early, services
from bucketload.jobs.ending.publishing import without_record_text
from bucketload.jobs.finish.step import finish, finish_after
from bucketload.ledger.reports.report import Report

make_clients_early("sns", "events")


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    if event.get("source") == "aws.states":
        outcome = finish_after(services(), event["detail"])
    else:
        outcome = finish(services(), event["execution"], event["state"].get("failure"))
    if "job" not in outcome:
        return outcome
    # This becomes the execution's output or its cause, and Step Functions sends both to the account's event bus.
    return without_record_text(Report.model_validate(outcome)).model_dump(mode="json")
