"""The public decorators, with clients that record their calls."""

import json
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from pydantic import BaseModel

from bucketload.callback import dead_letter_handler, defaults, worker_handler

DELETED, KEPT = {"batchItemFailures": []}, {"batchItemFailures": [{"itemIdentifier": "m"}]}


class Task(BaseModel):
    n: int


@pytest.fixture(autouse=True)
def states(monkeypatch):
    clients = Mock()
    monkeypatch.setattr(defaults, "clients", lambda: clients)
    variables = {"TASK_QUEUE_URL": "q", "UNDELIVERED_QUEUE_URL": "u", "MAX_ATTEMPTS": "3", "RETRY_DELAY_SECONDS": "1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return clients.states


def invoke(handler, attempt=1, n=1):
    body = json.dumps({"token": "t", "task": {"n": n}})
    record = {"messageId": "m", "receiptHandle": "r", "body": body, "attributes": {"ApproximateReceiveCount": attempt}}
    return handler({"Records": [record]}, SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000))


def broken(task, attempt):
    raise ValueError(f"private {attempt.number}")


def test_heartbeats_go_on_after_one_fails_and_end_with_the_work(states):
    enough, senders = threading.Event(), []

    def heartbeat(**_):
        senders.append(threading.current_thread())
        if len(senders) == 2:
            raise ConnectionError
        if len(senders) == 4:
            enough.set()

    states.send_task_heartbeat.side_effect = heartbeat
    assert invoke(worker_handler(Task, heartbeat_seconds=0.001)(lambda *_: {"enough": enough.wait(30)})) == DELETED
    states.send_task_success.assert_called_once_with(taskToken="t", output='{"enough": true}')
    assert not senders[-1].is_alive()


def test_a_result_can_be_a_model(states):
    invoke(worker_handler(Task)(lambda task, _: task))
    states.send_task_success.assert_called_once_with(taskToken="t", output='{"n": 1}')


def test_an_invalid_message_fails_its_task_at_once(states):
    assert invoke(worker_handler(Task)(broken), n="one") == DELETED
    assert states.send_task_failure.call_args.kwargs["error"] == "bucketload.InvalidMessage"


def test_the_last_exception_is_in_the_cause_and_its_text_is_not_in_the_log(states, monkeypatch):
    logger = Mock(wraps=defaults.Logger())
    monkeypatch.setattr(defaults, "Logger", lambda: logger)
    assert [invoke(worker_handler(Task)(broken), attempt) for attempt in (1, 2, 3)] == [KEPT, KEPT, DELETED]
    states.send_task_failure.assert_called_once_with(
        taskToken="t", error="bucketload.AttemptsExhausted", cause="ValueError: private 3"
    )
    logged = [call.kwargs["error"] for call in logger.mock_calls if "error" in call.kwargs]
    assert [(text.endswith("ValueError"), f"private {n}" in text) for n, text in enumerate(logged, 1)] == [
        (True, False)
    ] * 3


def test_the_last_failure_can_be_left_to_the_dead_letter_function(states):
    assert invoke(worker_handler(Task, fail_on_last_attempt=False)(broken), attempt=3) == KEPT
    assert invoke(dead_letter_handler(Task)(lambda task: f"gave up on {task.n}")) == DELETED
    states.send_task_failure.assert_called_once_with(
        taskToken="t", error="bucketload.AttemptsExhausted", cause="gave up on 1"
    )


def test_a_dead_letters_task_fails_even_if_explaining_it_raises(states):
    assert invoke(dead_letter_handler(Task)(lambda task: broken(task, SimpleNamespace(number=1)))) == DELETED
    failure = states.send_task_failure.call_args.kwargs
    assert failure["error"] == "bucketload.AttemptsExhausted"
    assert ("ValueError" in failure["cause"], "private 1" in failure["cause"]) == (True, False)


def test_a_missing_variable_is_named(monkeypatch):
    monkeypatch.delenv("MAX_ATTEMPTS")
    with pytest.raises(RuntimeError, match="MAX_ATTEMPTS is not set"):
        invoke(worker_handler(Task)(broken))


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_it_imports_only_the_top_level_package_boto3_powertools_and_pydantic():
    allowed = imported_by("import bucketload, boto3, aws_lambda_powertools\nfrom pydantic import BaseModel")
    added = imported_by("import bucketload.callback") - allowed
    libraries = {name.split(".")[0] for name in allowed} - {"bucketload"} | sys.stdlib_module_names
    assert {".".join(name.split(".")[:2]) for name in added if name.split(".")[0] not in libraries} == {
        "bucketload.callback"
    }
    top_level = {name.split(".")[0] for name in imported_by("import bucketload") - imported_by("")}
    assert top_level - sys.stdlib_module_names == {"bucketload"}
