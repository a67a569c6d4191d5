import json
import re

import pytest

from bucketload.ledger.job import Status
from tests.support.template import PARAMETERS, RESOURCES, TEMPLATE, allowed_on, listed, of_type, statements

FUNCTIONS = of_type("AWS::Serverless::Function")
ROLES = [function["Role"]["Fn::GetAtt"][0] for function in FUNCTIONS.values()]
TAKE_NO_RESOURCE = ("states:SendTask", "application-autoscaling:Describe", "ec2:")


def test_each_function_has_a_role_of_its_own():
    assert len(set(ROLES)) == len(FUNCTIONS) == 7


@pytest.mark.parametrize("role", of_type("AWS::IAM::Role"))
def test_a_role_names_each_action_and_each_resource(role):
    assert "arn:aws:iam::aws:policy" not in json.dumps(RESOURCES[role])
    for statement in statements(role):
        actions = listed(statement["Action"])
        assert not any("*" in action for action in actions)
        assert statement["Resource"] != "*" or all(action.startswith(TAKE_NO_RESOURCE) for action in actions)


def test_only_the_processor_can_write_to_the_results_table_and_only_it_and_the_console_read_secrets():
    def reaches(role):
        written = [
            found
            for action in ("PutItem", "UpdateItem", "BatchWriteItem", "DeleteItem")
            for found in allowed_on(role, f"dynamodb:{action}")
        ]
        return {"Fn::GetAtt": ["ResultsTable", "Arn"]} in written, bool(
            allowed_on(role, "secretsmanager:GetSecretValue")
        )

    assert {role: reaches(role) for role in ROLES if any(reaches(role))} == {
        "ProcessorRole": (True, True),
        "ConsoleRole": (False, True),
    }


@pytest.mark.parametrize("name", of_type("AWS::S3::Bucket"))
def test_a_bucket_is_private_encrypted_and_tls_only(name):
    bucket, policy = RESOURCES[name]["Properties"], RESOURCES[f"{name}Policy"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert "AES256" in json.dumps(bucket["BucketEncryption"])
    (denial,) = policy["Properties"]["PolicyDocument"]["Statement"]
    assert (denial["Effect"], denial["Action"], len(denial["Resource"])) == ("Deny", "s3:*", 2)
    assert denial["Condition"]["Fn::If"][:2] == ["TlsOnly", {"Bool": {"aws:SecureTransport": "false"}}]
    assert TEMPLATE["Conditions"]["TlsOnly"] == {
        "Fn::Equals": [{"Ref": "RequireTls"}, PARAMETERS["RequireTls"]["Default"]]
    }


def test_queues_and_topics_are_encrypted_in_a_way_that_lets_their_publishers_in():
    queues = of_type("AWS::SQS::Queue").values()
    assert [(queue["SqsManagedSseEnabled"], "KmsMasterKeyId" in queue) for queue in queues] == [(True, False)] * 3
    assert [topic["KmsMasterKeyId"] for topic in of_type("AWS::SNS::Topic").values()] == [{"Ref": "TopicKey"}] * 3
    granted = RESOURCES["TopicKey"]["Properties"]["KeyPolicy"]["Statement"]
    (cloudwatch,) = (found for found in granted if found["Principal"] == {"Service": "cloudwatch.amazonaws.com"})
    assert cloudwatch["Action"] == ["kms:Decrypt", "kms:GenerateDataKey*"]
    for role in ("PlanRole", "FinishRole"):
        assert allowed_on(role, "sns:Publish") == [{"Ref": "ReportTopic"}, {"Ref": "EmailTopic"}]
        assert {"Fn::GetAtt": ["TopicKey", "Arn"]} in allowed_on(role, "kms:GenerateDataKey")


@pytest.mark.parametrize(
    "name", [*of_type("AWS::DynamoDB::Table"), *of_type("AWS::S3::Bucket"), *of_type("AWS::S3::BucketPolicy")]
)
def test_the_users_data_outlives_the_stack_but_a_failed_first_deploy_leaves_nothing(name):
    kept = RESOURCES[name]
    assert (kept["DeletionPolicy"], kept["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")


@pytest.mark.parametrize("name", of_type("AWS::S3::Bucket"))
def test_a_retained_bucket_policy_exists_whenever_its_bucket_does_so_tls_can_be_toggled(name):
    assert RESOURCES[f"{name}Policy"].get("Condition") == RESOURCES[name].get("Condition")


def test_the_results_table_can_be_restored():
    recovery = RESOURCES["ResultsTable"]["Properties"]["PointInTimeRecoverySpecification"]
    assert recovery == {"PointInTimeRecoveryEnabled": True}


def test_every_function_logs_to_a_group_with_retention():
    assert [function["LoggingConfig"] for function in FUNCTIONS.values()] == [{"LogGroup": {"Ref": "LogGroup"}}] * 7
    assert RESOURCES["LogGroup"]["Properties"]["RetentionInDays"] == 90


def test_every_alarm_tells_the_alarm_topic():
    alarms = of_type("AWS::CloudWatch::Alarm")
    assert set(alarms) == {
        f"{name}Alarm"
        for name in (
            "FailedJobs",
            "HeldJobs",
            "ManyRejects",
            "LateCheck",
            "FailedExecutions",
            "DeadLetters",
            "Undelivered",
            "QueueAge",
            "Throttles",
        )
    }
    assert all(alarm["AlarmActions"] == [{"Ref": "AlarmTopic"}] for alarm in alarms.values())


def test_a_failed_execution_raises_an_alarm_without_the_help_of_a_function():
    (alarm,) = (found for found in of_type("AWS::CloudWatch::Alarm").values() if found["Namespace"] == "AWS/States")
    assert (alarm["MetricName"], alarm["Threshold"]) == ("ExecutionsFailed", 0)
    assert alarm["Dimensions"] == [{"Name": "StateMachineArn", "Value": {"Ref": "StateMachine"}}]


def test_one_held_job_raises_an_alarm():
    alarm = RESOURCES["HeldJobsAlarm"]["Properties"]
    assert (alarm["MetricName"], alarm["Threshold"], alarm["EvaluationPeriods"]) == (f"Jobs{Status.HELD.title()}", 0, 1)
    assert alarm["Dimensions"] == RESOURCES["FailedJobsAlarm"]["Properties"]["Dimensions"]


def test_the_dashboard_is_json():
    body = re.sub(r"\$\{.*?}", "x", RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])
    assert all(widget["properties"]["metrics"] for widget in json.loads(body)["widgets"])
