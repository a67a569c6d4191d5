import graphlib
import json
import re

import pytest

from bucketload.callback.delays import LONGEST_DELAY
from bucketload.callback.tokens import CONTINUE, PAUSES
from bucketload.jobs.plan.target import MOST_SEGMENTS
from bucketload.jobs.review.step import STEPS
from bucketload.jobs.tasks import WORK
from bucketload.ledger.job import DAY, KEEP_DAYS, RETRY_DAYS
from bucketload.ledger.tasks import TaskMessage
from bucketload.reading.limits import MAX_PARQUET_BYTES
from bucketload.records.chunks import MAX_CHUNKS
from bucketload.records.folders.parts import MOST_PARTS
from bucketload.table.items.keys import SLOTS
from tests.support.template import PARAMETERS, RESOURCES, allowed_on, definition, machines, of_type, states

MACHINE = definition()
STATES = states(MACHINE)
TASKS = {name: state for name, state in STATES.items() if state["Type"] == "Task"}
LAMBDA_TASKS = [name for name, state in TASKS.items() if state["Resource"].endswith("lambda:invoke")]
MAP, CALLBACK = STATES["Load chunks"], STATES["Process chunk"]
MAPS = {name: state for name, state in STATES.items() if state["Type"] == "Map"}
LONE = {
    "Load one chunk": "Load chunks",
    "Evaluate one chunk": "Evaluate chunks",
    "Compare one shard": "Compare shards",
    "Apply one shard": "Apply shards",
}
TURN = STATES["Wait for the turn"]
QUEUE = RESOURCES["TaskQueue"]["Properties"]
TIMEOUT = PARAMETERS["ProcessorTimeoutSeconds"]


def successors(state):
    edges = [state, *state.get("Choices", []), *state.get("Catch", [])]
    return {edge[kind] for edge in edges for kind in ("Next", "Default") if kind in edge}


def retry_of(task, error):
    """The first retrier that matches a function's error, which is the one that Step Functions uses."""
    matching = {error, "States.TaskFailed", "States.ALL"}
    return next(retry for retry in TASKS[task]["Retry"] if matching & set(retry["ErrorEquals"]))


def test_every_arn_is_in_the_partition_that_the_stack_is_deployed_to():
    assert set(re.findall(r"arn:([^:]*):", json.dumps(definition(Partition="aws-cn")))) == {"aws-cn"}
    assert RESOURCES["StateMachine"]["Properties"]["DefinitionSubstitutions"]["Partition"] == {"Ref": "AWS::Partition"}
    assert "arn:aws" not in json.dumps(RESOURCES)


@pytest.mark.parametrize("name", LAMBDA_TASKS)
@pytest.mark.parametrize("error", ["Runtime.ImportModuleError", "Runtime.UserCodeSyntaxError"])
def test_a_function_that_cannot_be_imported_is_not_retried(name, error):
    assert retry_of(name, error)["MaxAttempts"] == 0


def test_an_upload_that_s3_does_not_show_yet_is_tried_for_over_15_minutes():
    retry = retry_of("Plan", "NotYetVisible")
    assert (retry["IntervalSeconds"], retry["BackoffRate"]) == (20, 1)
    assert 15 * 60 < retry["IntervalSeconds"] * retry["MaxAttempts"] < 20 * 60


def test_the_state_graph_has_no_cycle_and_no_loose_end():
    for machine in machines(MACHINE):
        graph = {name: successors(state) for name, state in machine["States"].items()}
        order = list(graphlib.TopologicalSorter(graph).static_order())
        assert sorted(order) == sorted(graph)
        assert set(graph) - set().union(*graph.values()) == {machine["StartAt"]}


def test_nothing_waits_in_a_wait_state():
    assert {state["Type"] for state in STATES.values()} == {"Task", "Choice", "Map", "Succeed", "Fail"}


@pytest.mark.parametrize("name", TASKS)
def test_every_task_has_a_timeout_and_bounded_retries(name):
    assert TASKS[name]["TimeoutSeconds"] > 0
    assert all(0 <= retry["MaxAttempts"] <= 1000 for retry in TASKS[name]["Retry"])


def test_the_planner_serves_several_steps_and_knows_each_by_its_payload():
    calls = {name: TASKS[name]["Parameters"] for name in LAMBDA_TASKS}
    assert {name: (call["FunctionName"], call["Payload"].get("step")) for name, call in calls.items()} == {
        "Plan": ("PlanFunction", None),
        "Stage pack": ("PlanFunction", None),
        "Plan the folder": ("PlanFunction", None),
        "Take the turn": ("PlanFunction", "turn"),
        "Plan shards": ("PlanFunction", "shards"),
        "Judge": ("PlanFunction", "judge"),
        "Finish": ("FinishFunction", None),
    }
    assert [name for name, call in calls.items() if "task.$" in call["Payload"]] == ["Stage pack"]
    assert set(STEPS) == {"shards", "judge"}


def test_whatever_fails_before_finish_is_caught_and_goes_there():
    for name, state in MACHINE["States"].items():
        if state["Type"] in ("Task", "Map") and name not in ("Finish", *LONE):
            assert {(catch["Next"], catch["ResultPath"]) for catch in state["Catch"]} == {("Finish", "$.failure")}
            assert state["Catch"][-1]["ErrorEquals"] == ["States.ALL"]


@pytest.mark.parametrize(("name", "its_map"), LONE.items())
def test_a_lone_task_is_sent_and_noted_as_in_its_map_and_goes_on_there_once_its_retries_are_used(name, its_map):
    lone, (child, child_note) = STATES[name], MAPS[its_map]["ItemProcessor"]["States"].values()
    put_off, failed = lone["Catch"]
    note = STATES[failed["Next"]]
    for field in ("Resource", "Parameters", "HeartbeatSeconds", "TimeoutSeconds"):
        assert lone[field] == child[field]
    for ours, theirs in zip(lone["Retry"], child["Retry"], strict=True):
        assert (ours["ErrorEquals"], ours["IntervalSeconds"]) == (theirs["ErrorEquals"], theirs["IntervalSeconds"])
    assert (set(put_off["ErrorEquals"]), put_off["Next"]) == ({CONTINUE, *PAUSES.values()}, its_map)
    assert failed["ErrorEquals"] == ["States.ALL"]
    assert "$.failure" not in (put_off["ResultPath"], failed["ResultPath"]), "Finish would take it for the job's"
    noted = json.dumps(note["Parameters"]).replace(failed["ResultPath"], "$.failure")
    assert json.loads(noted) == child_note["Parameters"]
    assert lone["Next"] == note["Next"] == MAPS[its_map]["Next"]


@pytest.mark.parametrize(("name", "its_map"), LONE.items())
def test_every_choice_of_a_map_first_looks_for_a_lone_task(name, its_map):
    choices = [state["Choices"] for state in STATES.values() if state["Type"] == "Choice"]
    pairs = [(rules[at - 1], rule) for rules in choices for at, rule in enumerate(rules) if rule["Next"] == its_map]
    assert pairs
    for before, rule in pairs:
        same = {field: value for field, value in rule.items() if field != "Next"}
        assert before == {"And": [same, {"Variable": "$.task", "IsPresent": True}], "Next": name}


def test_only_an_ignored_event_ends_without_finish():
    reached, left = set(), [MACHINE["StartAt"]]
    while left:
        reached.add(name := left.pop())
        left += successors(STATES[name]) - {"Finish"}
    assert {name for name in reached if not successors(STATES[name])} == {"Ignored"}


def test_the_wait_for_a_turn_sends_a_valid_task_and_keeps_the_state():
    task = TURN["Parameters"]["MessageBody"]["task"]
    filled = {
        name.removesuffix(".$"): {"$.job": "a" * 16, "$.run": 1}[value] for name, value in task.items() if "$" in name
    }
    kind = TaskMessage.model_validate({"v": task["v"], "chunk": task["chunk"]} | filled).chunk.kind
    assert (kind, kind in WORK, TURN["ResultPath"]) == ("turn", False, None)


def test_the_wait_for_a_turn_needs_no_heartbeat_and_lasts_as_long_as_a_task_of_the_job_before():
    assert "HeartbeatSeconds" not in TURN
    assert CALLBACK["TimeoutSeconds"] <= TURN["TimeoutSeconds"] < MACHINE["TimeoutSeconds"]


def test_a_turns_message_can_be_put_off_as_often_as_a_chunks():
    turn, chunk = (retry_of(name, CONTINUE) for name in ("Wait for the turn", "Process chunk"))
    assert turn["MaxAttempts"] == chunk["MaxAttempts"]


def test_every_retry_of_every_step_fits_the_executions_history():
    retries = (retry for state in MACHINE["States"].values() for retry in state.get("Retry", []))
    assert sum(retry["MaxAttempts"] for retry in retries) * 8 < 25_000


def test_each_map_has_a_label_of_its_own():
    assert [state["Label"] for state in MAPS.values()] == ["packs", "chunks", "evaluate", "regroup", "compare", "apply"]


def test_no_two_states_share_a_name_which_aws_would_refuse():
    assert sum(len(machine["States"]) for machine in machines(MACHINE)) == len(STATES)


@pytest.mark.parametrize("name", ["Evaluate chunks", "Regroup changes", "Compare shards", "Apply shards"])
def test_a_reviews_map_differs_from_the_loads_only_in_its_names(name):
    def without_names(state):
        text = json.dumps(state | {"Label": None, "Next": None})
        for number, inner in enumerate(state["ItemProcessor"]["States"]):
            text = text.replace(json.dumps(inner), f'"state {number}"')
        return json.loads(text)

    assert without_names(MAPS[name]) == without_names(MAP)


@pytest.mark.parametrize("name", LAMBDA_TASKS)
def test_a_lambda_task_retries_service_errors_and_throttles_for_an_hour_with_jitter(name):
    retry = retry_of(name, "Lambda.TooManyRequestsException")
    errors = ["ServiceException", "AWSLambdaException", "SdkClientException", "TooManyRequestsException"]
    assert {f"Lambda.{error}" for error in errors} <= set(retry["ErrorEquals"])
    assert retry["JitterStrategy"] == "FULL"
    delays = [retry["IntervalSeconds"] * retry["BackoffRate"] ** turn for turn in range(retry["MaxAttempts"])]
    assert sum(min(delay, retry["MaxDelaySeconds"]) / 2 for delay in delays) >= 3600


@pytest.mark.parametrize("name", LAMBDA_TASKS)
def test_a_lambda_task_outlasts_its_function(name):
    function = TASKS[name]["Parameters"]["FunctionName"]
    assert TASKS[name]["TimeoutSeconds"] > RESOURCES[function]["Properties"]["Timeout"]


def test_the_clocks_are_ordered_for_any_parameters():
    attempts = PARAMETERS["MaxAttempts"]["MaxValue"] * (TIMEOUT["MaxValue"] + LONGEST_DELAY)
    assert PARAMETERS["RetryDelaySeconds"]["MaxValue"] <= LONGEST_DELAY
    assert DAY + attempts < CALLBACK["HeartbeatSeconds"] < CALLBACK["TimeoutSeconds"]
    for queue in ("TaskQueue", "DeadLetterQueue"):
        assert CALLBACK["TimeoutSeconds"] < RESOURCES[queue]["Properties"]["MessageRetentionPeriod"] <= 14 * DAY
    assert CALLBACK["TimeoutSeconds"] < MACHINE["TimeoutSeconds"]


def test_a_message_stays_hidden_while_its_function_runs():
    assert QUEUE["VisibilityTimeout"] >= max(TIMEOUT["MaxValue"], 6 * TIMEOUT["Default"])
    dead_letters = RESOURCES["DeadLetterQueue"]["Properties"]["VisibilityTimeout"]
    assert dead_letters >= 6 * RESOURCES["DeadLetterFunction"]["Properties"]["Timeout"]


def test_the_map_is_distributed_with_standard_children_and_a_bound():
    assert MAP["ItemProcessor"]["ProcessorConfig"] == {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}
    assert MAP["ItemReader"]["ReaderConfig"] == {"InputType": "JSON"}
    assert MAP["MaxConcurrencyPath"] == "$.in_flight"
    assert "Retry" not in MAP
    assert CALLBACK["Resource"].endswith("sqs:sendMessage.waitForTaskToken")


def test_the_maps_list_of_results_fits_for_the_largest_file():
    assert {state["OutputPath"] for state in MAP["ItemProcessor"]["States"].values()} == {"$.task.chunk.number"}
    assert len(str(list(range(max(MAX_CHUNKS + MOST_SEGMENTS, SLOTS))))) < 256 * 1024


def test_staging_fits_the_payload_and_the_histories_if_every_part_is_a_pack():
    staging = MAPS["Stage packs"]
    inner = staging["ItemProcessor"]["States"].values()
    assert staging["ItemProcessor"]["ProcessorConfig"] == MAP["ItemProcessor"]["ProcessorConfig"]
    assert (staging["ItemReader"], staging["ResultPath"]) == (MAP["ItemReader"], None)
    assert {state["OutputPath"] for state in inner} == {"$.task.chunk.number"}
    assert len(str(list(range(MOST_PARTS)))) < 256 * 1024
    assert sum(retry["MaxAttempts"] for state in inner for retry in state["Retry"]) * 8 < 25_000


def test_a_staged_folder_goes_on_as_a_file_does():
    file, folder = (STATES[name] for name in ("Anything to load?", "Anything in the folder?"))
    assert successors(file) - successors(folder) <= {"Stage packs", "Ignored"}
    assert all(choice in file["Choices"] for choice in folder["Choices"])


def test_continuations_fit_a_childs_history():
    assert sum(retry["MaxAttempts"] for retry in CALLBACK["Retry"]) * 8 < 25_000


def test_each_pause_that_a_worker_can_ask_for_is_as_long_as_its_name_says():
    intervals = {
        retry["ErrorEquals"][0]: retry["IntervalSeconds"] for retry in CALLBACK["Retry"] if retry["BackoffRate"] == 1
    }
    assert intervals == {CONTINUE: 1} | {error: seconds for seconds, error in PAUSES.items()}


def test_the_machines_role_holds_what_a_distributed_map_needs():
    assert allowed_on("StateMachineRole", "states:StartExecution") == [{"Ref": "StateMachine"}]
    for action in ("states:DescribeExecution", "states:StopExecution"):
        ends = [resource["Fn::Sub"].partition(":execution:")[2] for resource in allowed_on("StateMachineRole", action)]
        assert ends == ["${StateMachine.Name}:*", "${StateMachine.Name}/*"]
    assert allowed_on("StateMachineRole", "s3:GetObject") == [{"Fn::Sub": "${WorkBucket.Arn}/staged/*"}]
    assert allowed_on("StateMachineRole", "sqs:SendMessage") == [{"Fn::GetAtt": ["TaskQueue", "Arn"]}]
    assert allowed_on("StateMachineRole", "dynamodb:PutItem") == [{"Fn::GetAtt": ["LedgerTable", "Arn"]}]


def test_max_workers_takes_every_number_that_a_queues_concurrency_can_be():
    workers = PARAMETERS["MaxWorkers"]
    assert (workers["MinValue"], workers["MaxValue"], workers.get("AllowedValues")) == (2, 1000, None)
    (source,) = RESOURCES["ProcessorFunction"]["Properties"]["Events"].values()
    assert source["Properties"]["ScalingConfig"] == {"MaximumConcurrency": {"Ref": "MaxWorkers"}}


def test_chunks_outlast_the_last_retry_and_rejects_outlast_their_job():
    rules = RESOURCES["WorkBucket"]["Properties"]["LifecycleConfiguration"]["Rules"]
    days = {rule["Prefix"]: rule["ExpirationInDays"] for rule in rules if "Prefix" in rule}
    assert days["staged/"] * DAY > RETRY_DAYS * DAY + MACHINE["TimeoutSeconds"]
    assert days["rejects/"] >= KEEP_DAYS


def test_a_snapshots_index_never_expires():
    rules = RESOURCES["WorkBucket"]["Properties"]["LifecycleConfiguration"]["Rules"]
    prefixes = [rule.get("Prefix", "") for rule in rules if "ExpirationInDays" in rule]
    assert not [prefix for prefix in prefixes if "index/".startswith(prefix) or prefix.startswith("index/")]


def test_every_way_for_an_execution_to_end_badly_reaches_finish():
    rule = RESOURCES["EndedRule"]["Properties"]
    assert sorted(rule["EventPattern"]["detail"]["status"]) == ["ABORTED", "FAILED", "TIMED_OUT"]
    assert rule["Targets"][0]["Arn"] == {"Fn::GetAtt": ["FinishFunction", "Arn"]}


# A scheduled event that is lost is made up for by the next.
@pytest.mark.parametrize("rule", [name for name in of_type("AWS::Events::Rule") if name != "LateRule"])
def test_an_event_that_cannot_be_delivered_is_kept(rule):
    (target,) = RESOURCES[rule]["Properties"]["Targets"]
    assert target["DeadLetterConfig"] == {"Arn": {"Fn::GetAtt": ["UndeliveredQueue", "Arn"]}}
    allowed = RESOURCES["UndeliveredQueuePolicy"]["Properties"]["PolicyDocument"]["Statement"][0]
    assert {"Fn::GetAtt": [rule, "Arn"]} in allowed["Condition"]["ArnEquals"]["aws:SourceArn"]


def test_the_largest_file_that_is_copied_to_disk_fits_the_planners():
    assert RESOURCES["PlanFunction"]["Properties"]["EphemeralStorage"]["Size"] * 2**20 > MAX_PARQUET_BYTES
