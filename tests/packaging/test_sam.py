"""The project as SAM CLI builds and deploys it. One file, so that one test worker does the one deploy."""

import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from bucketload.functions.runtime import Settings
from tests.packaging.conftest import NATIVE
from tests.support.stacks import ROOT, books, eventually

FUNCTIONS = {
    "plan": "PlanFunction",
    "process": "ProcessorFunction",
    "invalid": "ProcessorFunction",
    "dead-letter": "DeadLetterFunction",
    "late": "LateFunction",
    "finish": "FinishFunction",
}
ELF_MACHINE, ELF_AARCH64 = 18, 183
# Lambda allows 250 MiB unzipped.
MOST_BYTES = 200 * 1000**2
ALL_ANSWERED = {"batchItemFailures": []}


def seed(folder, variables):
    command = [sys.executable, ROOT / "events" / "seed.py"]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=os.environ | variables, timeout=300)


@pytest.fixture(scope="module")
def seeded(built, stack):
    done = seed(built.folder, stack.emulator.variables)
    assert done.returncode == 0, done.stderr
    return built


@pytest.fixture
def invoke(seeded, stack):
    def remote_invoke(name):
        arguments = ("remote", "invoke", FUNCTIONS[name], "--event-file", f".aws-sam/events/{name}.json")
        return json.loads(seeded.sam(*arguments, env=stack.emulator.variables))

    return remote_invoke


def invoke_unseeded(stack, name):
    found = stack.aws.cloudformation.describe_stack_resource(StackName="bucketload", LogicalResourceId=FUNCTIONS[name])
    answer = stack.client("lambda").invoke(
        FunctionName=found["StackResourceDetail"]["PhysicalResourceId"],
        Payload=(ROOT / "events" / f"{name}.json").read_bytes(),
    )
    return json.load(answer["Payload"])


def shape(value):
    """The names and types in an event, down into a message's body."""
    if isinstance(value, dict):
        return {name: shape(json.loads(inner) if name == "body" else inner) for name, inner in value.items()}
    return [shape(inner) for inner in value] if isinstance(value, list) else type(value)


# ---- Build


def test_the_default_build_needs_no_docker_and_holds_arm64_wheels(new_project):
    project = new_project()
    project.sam("build")
    # A library built for the stable ABI does not have its machine in its name.
    machines = {path.name: path.read_bytes()[ELF_MACHINE] for path in project.artefact.rglob("*.so")}
    assert {"_pydantic_core.cpython-313-aarch64-linux-gnu.so", "_duckdb.abi3.so"} <= set(machines)
    assert set(machines.values()) == {ELF_AARCH64}
    # A wheel keeps the C libraries that it brings in a folder of their own. They are no Python modules.
    modules = machines.keys() - {path.name for path in project.artefact.glob("*.libs/*")}
    assert [name for name in modules if not name.endswith((".cpython-313-aarch64-linux-gnu.so", ".abi3.so"))] == []


def test_the_artefact_alone_has_all_that_the_functions_import(built):
    sources = (path.relative_to(ROOT / "src").with_suffix("") for path in (ROOT / "src").rglob("*.py"))
    modules = [
        ".".join(source.parts).removesuffix(".__init__")
        for source in sources
        if not {"cli", "local", "__main__"} & set(source.parts[1:2]) and source.name != "on_this_machine"
    ]
    assert {"feeds", "bucketload.functions.process"} <= set(modules)
    script = "import sys; sys.path.insert(0, sys.argv[1]); [__import__(name) for name in sys.argv[2:]]"
    command = [built.python, "-I", "-S", "-B", "-c", script, built.artefact, *modules]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_artefact_leaves_room_under_lambdas_size_limit_for_the_users_packages(built):
    size = sum(path.stat().st_size for path in built.artefact.rglob("*") if path.is_file())
    assert 0 < size < MOST_BYTES


# ---- Deploy


def test_the_architecture_in_samconfig_is_both_built_and_deployed(built, stack):
    deployed = stack.client("lambda").get_function_configuration(FunctionName=stack.outputs["ProcessorFunction"])
    assert deployed["Architectures"] == [NATIVE]
    assert list(built.artefact.rglob(f"_pydantic_core.*-{os.uname().machine}-*.so"))


def test_a_file_put_with_boto3_becomes_items_in_the_deployed_table(stack):
    stack.put("orders/a.csv", "order_id,total,placed\nsam-1,1.50,2026-01-01\nsam-2,20,2026-01-02\n")
    assert stack.execution("orders/a.csv")["status"] == "SUCCEEDED"
    found = stack.fields("", by="order_id")
    assert found["sam-1"] == {"order_id": "sam-1", "total": Decimal("1.50"), "placed": "2026-01-01"}
    assert found["sam-2"] == {"order_id": "sam-2", "total": 20, "placed": "2026-01-02"}


# ---- Seeded events


def test_the_plan_event_stages_its_file_as_chunks(stack, invoke):
    assert stack.jobs("orders/sample-plan.csv") == []
    answer = invoke("plan")
    assert answer["next"] == "load"
    manifest = stack.aws.s3.get_object(Bucket=stack.outputs["WorkBucket"], Key=answer["manifest"])
    assert [chunk["size"] for chunk in json.load(manifest["Body"])] == [3]
    job, store = stack.job("orders/sample-plan.csv"), stack.stack.store
    _, rows = store.chunk(job, store.manifest(job)[0])
    assert len(rows) == 3


def test_the_process_event_writes_items_and_completes_its_task(stack, invoke):
    key = "orders/sample-process.csv"
    assert "process-1" not in stack.fields("", by="order_id")
    assert invoke("process") == ALL_ANSWERED
    assert stack.execution(key)["status"] == "SUCCEEDED"
    assert books(stack.report(key)) == {"read": 3, "written": 2, "rejected": 1}
    assert stack.fields("", by="order_id")["process-1"]["total"] == Decimal("19.99")


def test_the_invalid_message_fails_its_task_without_a_retry(stack, invoke):
    assert invoke("invalid") == ALL_ANSWERED
    execution = stack.execution("orders/sample-invalid.csv")
    assert execution["status"] == "FAILED"
    assert "bucketload.InvalidMessage: task.chunk: Field required" in stack.job("orders/sample-invalid.csv").error


def test_the_dead_letter_fails_its_task_with_the_file_and_the_lines(stack, invoke):
    assert invoke("dead-letter") == ALL_ANSWERED
    execution = stack.execution("orders/sample-dead-letter.csv")
    assert execution["status"] == "FAILED"
    error = stack.job("orders/sample-dead-letter.csv").error
    assert "orders/sample-dead-letter.csv, lines 2-4: 3 of 3 records unprocessed after" in error


def test_the_finish_event_ends_its_job_and_returns_the_report(stack, invoke):
    key = "orders/sample-finish.csv"
    assert stack.job(key).status == "running"
    report = invoke("finish")
    assert (report["key"], report["status"], stack.job(key).status) == (key, "partial", "partial")
    assert books(report) == {"read": 3, "written": 2, "rejected": 1}


def test_the_late_event_finds_no_late_feed(invoke):
    assert invoke("late") == {"late": []}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_committed_event_has_the_shape_of_its_seeded_copy(seeded, name):
    committed, ready = (folder / "events" / f"{name}.json" for folder in (ROOT, seeded.folder / ".aws-sam"))
    assert shape(json.loads(committed.read_text())) == shape(json.loads(ready.read_text()))


@pytest.mark.usefixtures("seeded")
def test_a_seeded_stack_still_loads_uploads(stack):
    report = stack.load("orders/later.csv", "order_id,total,placed\nlater-1,1,2026-01-01\n")
    assert books(report) == {"read": 1, "written": 1}


def test_the_env_vars_file_gives_each_function_its_settings_and_the_emulator(seeded, stack):
    script = Path(__file__).with_name("local_environments.py")
    found = seeded.beside_sam(script, ".aws-sam/build/template.yaml", "local-env.json", env=stack.emulator.variables)
    environments = json.loads(found)
    deployed = stack.client("lambda").get_function_configuration(FunctionName=stack.outputs["ProcessorFunction"])
    assert environments.keys() == {*FUNCTIONS.values(), "ReceiptFunction", "ConsoleFunction"}
    for variables in environments.values():
        assert variables.get("AWS_ENDPOINT_URL") == f"http://host.docker.internal:{stack.emulator.port}"
        assert (variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"]) == ("test", "test")
        # Only the function for receipts has that bucket, and it has no sample event.
        settings = Settings.model_validate(variables | {"RECEIPTS_BUCKET": ""})
        assert settings == Settings.model_validate(deployed["Environment"]["Variables"])


# The names are reserved, and resolve nowhere.
@pytest.mark.parametrize("endpoint", ["", "https://aws.invalid", "http://127.0.0.1:9@aws.invalid"])
def test_the_seed_refuses_an_endpoint_that_is_not_loopback(tmp_path, endpoint):
    done = seed(tmp_path, {"AWS_ENDPOINT_URL": endpoint})
    assert done.returncode == 2
    assert "Only a local stack can be seeded" in done.stderr
    assert list(tmp_path.iterdir()) == []


# ---- Events as they are committed


def test_the_unseeded_plan_event_is_refused_for_its_made_up_bucket(stack):
    assert "access is denied" in stack.stack.job(invoke_unseeded(stack, "plan")["job"]).refusal


@pytest.mark.parametrize("name", ["process", "invalid", "dead-letter"])
def test_an_unseeded_message_is_dropped_because_no_task_has_its_token(stack, name):
    (record,) = json.loads((ROOT / "events" / f"{name}.json").read_text())["Records"]
    assert invoke_unseeded(stack, name) == ALL_ANSWERED
    eventually(
        lambda: any(record["messageId"] in line and "is dropped" in line for line in stack.logs().splitlines()),
        "the log line about the dropped message",
        seconds=20,
    )


def test_the_unseeded_finish_event_says_that_its_execution_has_no_job(stack):
    answer = invoke_unseeded(stack, "finish")
    assert answer["status"] == "failed"
    assert answer["error"].startswith("the execution has no job")
