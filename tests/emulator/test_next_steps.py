"""The templates under examples/next-steps, deployed beside a stack."""

import csv
import io
import json

from samtranslator.yaml_helper import yaml_parse

from tests.support.faults import as_csv, rigged, rows
from tests.support.stacks import ROOT, eventually

EXAMPLES = ROOT / "examples/next-steps"


def deploy_example(rig, name, file, **parameters):
    template = yaml_parse((EXAMPLES / file).read_text())
    rig.aws.cloudformation.create_stack(
        StackName=name,
        TemplateBody=json.dumps(template),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    rig.aws.cloudformation.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig={"Delay": 1})
    (stack,) = rig.aws.cloudformation.describe_stacks(StackName=name)["Stacks"]
    return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}


def test_one_feeds_load_starts_a_workflow_and_its_sender_gets_a_receipt(tmp_path):
    with rigged(tmp_path) as rig:
        s3, states, feed = rig.aws.s3, rig.aws.states, "receipted/"
        ours = deploy_example(rig, "ours", "start-workflow.yaml", Feed=feed)["WorkflowArn"]
        other = deploy_example(rig, "other", "start-workflow.yaml", Feed=feed, LoaderStack="staging")["WorkflowArn"]

        assert rig.load("whole/a.csv", as_csv(rows(3, at_1="reject")))["rejected"] == 1
        report = rig.load(f"{feed}a.csv", as_csv(rows(3, at_1="reject")))

        (started,) = eventually(lambda: states.list_executions(stateMachineArn=ours)["executions"], "the workflow", 30)
        assert json.loads(rig.ended(started["executionArn"])["output"]) == {
            "job": report["job"],
            "bucket": rig.outputs["InboxBucket"],
            "key": f"{feed}a.csv",
            "version": s3.head_object(Bucket=report["bucket"], Key=report["key"])["VersionId"],
            "table": rig.outputs["ResultsTable"],
        }
        assert report["table"] == rig.outputs["ResultsTable"]
        assert states.list_executions(stateMachineArn=other)["executions"] == []

        bucket, start = rig.outputs["ReceiptsBucket"], f"{feed}a.csv.{report['job']}"
        eventually(lambda: s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 2, "the receipt", 30)
        receipt = json.load(s3.get_object(Bucket=bucket, Key=f"{start}.receipt.json")["Body"])
        assert (receipt["status"], receipt["rejects_file"]) == ("partial", f"{start}.rejects.csv")
        text = s3.get_object(Bucket=bucket, Key=receipt["rejects_file"])["Body"].read().decode("utf-8-sig")
        assert [row["_src_line"] for row in csv.DictReader(io.StringIO(text))] == ["3"]
