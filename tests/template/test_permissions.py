import pytest

from tests.support.memory.roles import NotAllowed
from tests.support.memory.roles import role as acting_as
from tests.support.memory.stack import MemoryStack
from tests.support.template import RESOURCES, allowed_on, listed


def test_existing_tables_are_allowed_by_their_parameter_and_by_nothing_wider():
    own = [{"Fn::GetAtt": [table, "Arn"]} for table in ("LedgerTable", "ResultsTable")]
    for action in ("PutItem", "UpdateItem", "BatchWriteItem", "DeleteItem", "BatchGetItem", "Scan"):
        others = [found for found in allowed_on("ProcessorRole", f"dynamodb:{action}") if found not in own]
        parameter = "ScannableTableArns" if action == "Scan" else "ExistingTableArns"
        assert others == ([] if action == "BatchWriteItem" else [{"Ref": parameter}])


def test_the_stack_in_memory_holds_a_step_to_its_role():
    stack = MemoryStack()
    for name in ("rejects/job/layout.json", "staged/job/0.jsonl"):
        stack.store.put(name, b"stored")
    with acting_as("DeadLetterRole"):
        assert stack.store.get("rejects/job/layout.json") == b"stored"
        with pytest.raises(NotAllowed, match="s3:GetObject"):
            stack.store.get("staged/job/0.jsonl")
        with pytest.raises(NotAllowed, match="dynamodb:PutItem"):
            stack.ledger.table.put({"pk": "a", "sk": "b"})


def test_no_role_can_write_to_the_watched_bucket():
    for role in ("PlanRole", "ProcessorRole", "DeadLetterRole", "FinishRole", "LateRole", "StateMachineRole"):
        written = allowed_on(role, "s3:PutObject") + allowed_on(role, "s3:DeleteObject")
        assert all(found["Fn::Sub"].startswith("${WorkBucket.Arn}/") for found in written)


def test_the_planner_and_the_processor_may_read_auto_scaling_where_there_are_existing_tables():
    for role in ("PlanRole", "ProcessorRole"):
        for action in ("DescribeScalableTargets", "DescribeScalingPolicies"):
            assert allowed_on(role, f"application-autoscaling:{action}") == ["*"]
    assert RESOURCES["ReadAutoScalingPolicy"]["Condition"] == "HasTables"


@pytest.mark.parametrize(
    ("role", "gets", "puts", "deletes"),
    [
        (
            "PlanRole",
            "amendments/* changes/* index/* previews/* rejects/*/layout.json staged/*",
            "index/* rejects/*/layout.json staged/*",
            "index/* staged/*",
        ),
        (
            "ProcessorRole",
            "changes/* index/* rejects/* staged/*",
            "changes/* index/* rejects/* staged/*/changes/*",
            "",
        ),
        ("FinishRole", "rejects/* staged/*", "", "index/* staged/*"),
        ("DeadLetterRole", "rejects/*/layout.json", "", ""),
    ],
)
def test_each_function_reaches_only_its_own_parts_of_the_work_bucket(role, gets, puts, deletes):
    def parts(action):
        names = (found.get("Fn::Sub", "") for found in allowed_on(role, f"s3:{action}Object"))
        return " ".join(sorted(name.partition("/")[2] for name in names if name.startswith("${WorkBucket.Arn}/")))

    assert (parts("Get"), parts("Put"), parts("Delete")) == (gets, puts, deletes)


@pytest.mark.parametrize("role", ["PlanRole", "ProcessorRole", "FinishRole"])
def test_whoever_passes_a_turn_on_may_change_the_queue_of_jobs_and_answer_the_next(role):
    for action in ("GetItem", "Query", "PutItem", "DeleteItem"):
        assert {"Fn::GetAtt": ["LedgerTable", "Arn"]} in allowed_on(role, f"dynamodb:{action}")
    assert allowed_on(role, "states:SendTaskSuccess") == ["*"]


def test_only_the_functions_that_serve_a_queue_can_fail_a_task():
    roles = ("PlanRole", "ProcessorRole", "DeadLetterRole", "FinishRole")
    assert [role for role in roles if allowed_on(role, "states:SendTaskFailure")] == ["ProcessorRole", "DeadLetterRole"]


def test_an_operator_may_read_all_that_the_commands_show():
    statements = RESOURCES["OperatorPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    (reading,) = (statement for statement in statements if statement["Action"] == "s3:GetObject")
    folders = {found["Fn::Sub"].split("/")[1] for found in reading["Resource"]}
    assert folders == {"amendments", "changes", "index", "previews", "rejects", "staged"}


def actions_of(policy):
    statements = RESOURCES[policy]["Properties"]["PolicyDocument"]["Statement"]
    return {action for statement in statements for action in listed(statement["Action"])}


def test_an_uploader_can_only_put_files_in_the_inbox_so_cannot_approve_or_undo():
    assert actions_of("UploaderPolicy") == {"cloudformation:DescribeStacks", "s3:PutObject", "s3:AbortMultipartUpload"}
    _, putting = RESOURCES["UploaderPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert putting["Resource"] == {"Fn::Sub": "${InboxBucket.Arn}/${WatchedPrefix}*"}


def table_actions_of(policy):
    statements = RESOURCES[policy]["Properties"]["PolicyDocument"]["Statement"]
    (on_table,) = (found for found in statements if found["Resource"] == {"Fn::GetAtt": ["ResultsTable", "Arn"]})
    return set(on_table["Action"])


def test_a_reader_can_only_find_the_stack_and_read_its_results_table():
    reads = {f"dynamodb:{action}" for action in ("GetItem", "BatchGetItem", "Query", "Scan", "DescribeTable")}
    assert table_actions_of("ReaderPolicy") == reads
    assert actions_of("ReaderPolicy") == reads | {"cloudformation:DescribeStacks"}


def test_an_operator_may_get_one_item():
    assert "dynamodb:GetItem" in table_actions_of("OperatorPolicy")


def test_an_operator_may_start_executions_and_read_the_ledger():
    assert actions_of("OperatorPolicy") >= {"states:StartExecution", "dynamodb:GetItem", "dynamodb:Query"}


def test_the_one_schedule_calls_the_check_for_late_files_which_may_tell_the_alarm_topic():
    (rule,) = (found["Properties"] for found in RESOURCES.values() if "ScheduleExpression" in found["Properties"])
    assert [target["Arn"] for target in rule["Targets"]] == [{"Fn::GetAtt": ["LateFunction", "Arn"]}]
    assert allowed_on("LateRole", "sns:Publish") == [{"Ref": "AlarmTopic"}]
    assert allowed_on("LateRole", "kms:GenerateDataKey") == [{"Fn::GetAtt": ["TopicKey", "Arn"]}]


@pytest.mark.parametrize("role", [name for name, resource in RESOURCES.items() if resource["Type"] == "AWS::IAM::Role"])
def test_a_function_may_delete_only_in_tables_that_it_may_write_to(role):
    written = allowed_on(role, "dynamodb:PutItem")
    deleted = allowed_on(role, "dynamodb:DeleteItem") + allowed_on(role, "dynamodb:BatchWriteItem")
    assert [table for table in deleted if table not in written] == []
    assert deleted or role != "ProcessorRole"


def test_the_console_writes_only_downloads_and_the_ledger_and_cannot_read_an_upload():
    assert allowed_on("ConsoleRole", "s3:PutObject") == [{"Fn::Sub": "${WorkBucket.Arn}/downloads/*"}]
    assert "downloads" not in str(allowed_on("PlanRole", "s3:GetObject"))
    assert allowed_on("ConsoleRole", "s3:DeleteObject") == []
    assert all(found["Fn::Sub"].startswith("${WorkBucket.Arn}/") for found in allowed_on("ConsoleRole", "s3:GetObject"))
    for action in ("PutItem", "UpdateItem", "DeleteItem"):
        assert allowed_on("ConsoleRole", f"dynamodb:{action}") == [{"Fn::GetAtt": ["LedgerTable", "Arn"]}]


def test_without_its_parameters_the_console_has_no_resource():
    assert {found.get("Condition") for name, found in RESOURCES.items() if "Console" in name} == {"HasConsole"}
