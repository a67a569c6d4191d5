"""State transitions: callbacks against a wait/check/choice loop, both as real state machines on the emulator."""

import json
import threading
import uuid
from pathlib import Path
from typing import Any

from benchmarks.publish import publish, table
from bucketload.cost.prices import Prices
from tests.support.stacks import Deployed, deployed

FEEDS = Path(__file__).with_name("feeds.py")
CHUNKS, CHUNKS_IN_A_MILLION = 10, 100
CHUNK_SECONDS = (1, 60)


def count(stack: Deployed, execution: str, states_a_task: int = 1) -> tuple[int, int]:
    """Those of the execution itself, and those of its children. Each has one for its start.

    Within a Map the emulator records no states, only tasks.
    """

    def events(arn: str, kind: str) -> int:
        pages = stack.aws.states.get_paginator("get_execution_history").paginate(executionArn=arn)
        return sum(event["type"].endswith(kind) for page in pages for event in page["events"])

    (run,) = stack.aws.states.list_map_runs(executionArn=execution)["mapRuns"]
    pages = stack.aws.states.get_paginator("list_executions").paginate(mapRunArn=run["mapRunArn"])
    tasks = [events(child["executionArn"], "TaskScheduled") for page in pages for child in page["executions"]]
    return 1 + events(execution, "StateEntered"), sum(2 + (each - 1) * states_a_task for each in tasks)


def start_polling(stack: Deployed, seconds: int) -> str:
    """Each branch sends its chunk, then waits 5 s, checks and chooses, until a worker has marked the chunk done."""
    name = uuid.uuid4().hex
    queue = stack.aws.sqs.create_queue(QueueName=name)["QueueUrl"]
    ledger = stack.outputs["LedgerTable"]
    send = {"QueueUrl": queue, "MessageBody.$": "$.chunk"}
    check = {"TableName": ledger, "Key": {"pk": {"S": name}, "sk": {"S.$": "$.chunk"}}}
    task = {"Type": "Task", "ResultPath": "$.found"}
    loop = {
        "Send": task | {"Resource": "arn:aws:states:::sqs:sendMessage", "Parameters": send, "Next": "Wait"},
        "Wait": {"Type": "Wait", "Seconds": 5, "Next": "Check"},
        "Check": task | {"Resource": "arn:aws:states:::dynamodb:getItem", "Parameters": check, "Next": "Done?"},
        "Done?": {
            "Type": "Choice",
            "Choices": [{"Variable": "$.found.Item", "IsPresent": True, "Next": "Done"}],
            "Default": "Wait",
        },
        "Done": {"Type": "Succeed"},
    }
    branches = {
        "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"},
        "StartAt": "Send",
        "States": loop,
    }
    definition = {"StartAt": "Map", "States": {"Map": {"Type": "Map", "ItemProcessor": branches, "End": True}}}
    role = stack.aws.states.describe_state_machine(stateMachineArn=stack.outputs["StateMachineArn"])["roleArn"]
    machine = stack.aws.states.create_state_machine(name=name, definition=json.dumps(definition), roleArn=role)

    def work() -> None:
        (message,) = stack.aws.sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=20, VisibilityTimeout=600)[
            "Messages"
        ]
        threading.Event().wait(seconds)
        done: Any = {"pk": {"S": name}, "sk": {"S": message["Body"]}}
        stack.aws.dynamodb.put_item(TableName=ledger, Item=done)

    for _ in range(CHUNKS):
        threading.Thread(target=work).start()
    chunks = json.dumps([{"chunk": str(number)} for number in range(CHUNKS)])
    return str(
        stack.aws.states.start_execution(stateMachineArn=machine["stateMachineArn"], input=chunks)["executionArn"]
    )


def main() -> None:
    rows, price = [], Prices.load().thousand_transitions / 1000
    with deployed(FEEDS, {"SFN_WAIT_SCALE": "1"}, MaxWorkers=CHUNKS) as stack:
        for seconds in CHUNK_SECONDS:
            polling, key = start_polling(stack, seconds), f"slow/{seconds}.csv"
            assert stack.load(key, "seconds\n" + f"{seconds}\n" * CHUNKS)["written"] == CHUNKS
            assert stack.ended(polling)["status"] == "SUCCEEDED"
            ours, looped = count(stack, stack.job(key).execution), count(stack, polling, states_a_task=3)
            scale = CHUNKS_IN_A_MILLION // CHUNKS
            # The loop's last state is not a task, and it would need the same Plan and Finish.
            figures = (ours[0] + ours[1] * scale, ours[0] + (looped[1] + CHUNKS) * scale)
            rows.append([f"{seconds} s", *(f"{figure:,} (${figure * price:.4f})" for figure in figures)])
    publish("reference/cost.md", "transitions", table(["A chunk takes", "Callbacks", "Polling every 5 s"], rows))


if __name__ == "__main__":
    main()
