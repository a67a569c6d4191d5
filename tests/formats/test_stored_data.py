"""What an earlier release stored has to open whole, and a deploy must not break a job."""

import json
import time
from pathlib import Path

import pytest

from bucketload.ledger.tasks import TaskMessage
from bucketload.local.deploy import ARTEFACTS, template_url
from tests.support.faults import as_csv, rigged, rows
from tests.support.stacks import books, deployed, eventually, json_lines

HERE = Path(__file__).parent


def fix_the_reject(stack, report, folder):
    path = folder / f"{report['job']}.{'csv' if report['key'].endswith('.csv') else 'jsonl'}"
    assert stack.cli("rejects", report["job"], "--out", path).returncode == 0
    fixed = path.read_text(encoding="utf-8-sig").replace('"reject"', '"fixed"').replace(',"surplus"', "")
    return stack.amend(report["job"], path.name, fixed)


@pytest.mark.parametrize("version", sorted(HERE.glob("v*.json")), ids=lambda path: path.stem)
def test_stored_jobs_can_be_read_retried_amended_and_superseded(version, tmp_path):
    stored = json.loads(version.read_text())
    assert TaskMessage.model_validate(stored["task"]).model_dump(exclude_unset=True) == stored["task"]
    with deployed(HERE / "feeds.py", {"FIXED": "yes"}) as stack:
        table_id = stack.aws.dynamodb.describe_table(TableName=stack.outputs["ResultsTable"])["Table"]["TableId"]
        for table in ("LedgerTable", "ResultsTable"):
            for item in stored[table]:
                # The clock is moved, so that the jobs are young enough to retry and to amend.
                now = {"started": time.time(), "expires": int(time.time()) + 3600}
                moved = {name: {"N": str(moment)} for name, moment in now.items() if name in item}
                if "upload" in item:
                    moved["upload"] = {"M": item["upload"]["M"] | {"second": {"N": str(int(time.time()))}}}
                # An upgrade keeps the table. With the recorded id, this one would count as restored from a backup.
                if item.get("table_id", {}).get("S"):
                    moved["table_id"] = {"S": table_id}
                stack.aws.dynamodb.put_item(TableName=stack.outputs[table], Item=item | moved)
        for key, content in stored["work bucket"].items():
            stack.aws.s3.put_object(Bucket=stack.outputs["WorkBucket"], Key=key, Body=content)

        for report in json_lines(stack.cli("jobs", "--json").stdout):
            was = stored["reports"].pop(report["key"])
            assert [report[name] for name in ("job", "status", "error")] == [
                was[name] for name in ("job", "status", "error")
            ]
            assert (books(report), len(stack.rejects(report["key"]))) == (books(was), 1)
            if report["status"] == "failed":
                (retried,) = json_lines(stack.cli("retry", report["job"], "--json").stdout)
                assert books(retried) == {"read": 4, "written": 3, "rejected": 1}
            fixed = fix_the_reject(stack, report, tmp_path)
            assert (fixed["written"], stack.rejects(report["key"])[0]["mended_by"]) == (1, fixed["job"])
        assert stored["reports"] == {}
        items = stack.fields("stored/#", by="id")
        assert [items[key] for key in ("c3", "j3", "x3")] == [
            {"id": "c3", "do": "raise"},
            {"id": "j3", "do": "raise", "n": 1.5},
            {"id": "x3", "do": "raise", "n": 1.5, "day": "2024-01-31"},
        ]
        assert [items[key]["do"] for key in ("c1", "j1", "x1")] == ["fixed"] * 3
        assert stack.load("stored/a.csv", "id,do\nc0,newer\n")["written"] == 1
        assert stack.fields("stored/#c0", by="id")["c0"]["do"] == "newer"


def test_a_deploy_in_the_middle_of_a_job_does_not_break_it(tmp_path):
    # On the emulator a message that is in hand during a code update can wait out its visibility, so keep that short.
    with rigged(tmp_path, RetryDelaySeconds=1, MaxWorkers=2, ProcessorTimeoutSeconds=8) as rig:
        # A worker that is killed while it starts has not yet set a visibility of its own.
        rig.aws.sqs.set_queue_attributes(QueueUrl=rig.outputs["TaskQueueUrl"], Attributes={"VisibilityTimeout": "12"})
        feed, records = rig.feed(), rows(300, **{f"at_{index}": "raise-until deployed" for index in range(25, 300, 50)})
        rig.put(f"{feed}a.csv", as_csv(records))
        eventually(lambda: rig.items(feed), "the first writes")

        def processor():
            return rig.client("lambda").get_function(FunctionName=rig.outputs["ProcessorFunction"])["Configuration"]

        before, stacks = processor(), rig.aws.cloudformation
        code = rig.aws.s3.get_object(Bucket=ARTEFACTS, Key="bucketload/code.zip")["Body"].read()
        rig.aws.s3.put_object(Bucket=ARTEFACTS, Key="bucketload/next.zip", Body=code + b"\0")
        template = json.dumps(stacks.get_template(StackName="bucketload", TemplateStage="Original")["TemplateBody"])
        template = template.replace('"VisibilityTimeout": 960', '"VisibilityTimeout": 12')
        parameters = rig.stack.parameters | {"Stage": "next", "MaxWorkers": "4"}
        stacks.update_stack(
            StackName="bucketload",
            TemplateURL=template_url(rig.aws, "bucketload", template.replace("code.zip", "next.zip")),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        eventually(
            lambda: stacks.describe_stacks(StackName="bucketload")["Stacks"][0]["StackStatus"] == "UPDATE_COMPLETE",
            "the deploy",
        )
        assert (processor()["CodeSha256"] != before["CodeSha256"], rig.job(f"{feed}a.csv").status) == (True, "running")
        queue = rig.aws.sqs.get_queue_attributes(QueueUrl=rig.outputs["TaskQueueUrl"], AttributeNames=["All"])
        assert queue["Attributes"]["VisibilityTimeout"] == "12"
        rig.switch("deployed")
        rig.assert_loaded(feed, [records], [rig.report(f"{feed}a.csv")])
