"""Claims an upload, and stages it as chunks. It also runs the steps between the Maps of a review or an undo."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from bucketload.functions.runtime import entry_point, make_clients_early, services
from bucketload.jobs.plan.folders.folder_staging import stage_task
from bucketload.jobs.plan.step import plan
from bucketload.jobs.steps_between_maps import run_step
from bucketload.ledger.tasks import TaskMessage

make_clients_early()


@entry_point
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    if "task" in event:
        stage_task(services(), TaskMessage.model_validate(event["task"]))
        return {}
    if "step" in event:
        return run_step(services(), event["step"], event["execution"])
    return plan(services(), event["event"], event["execution"])
