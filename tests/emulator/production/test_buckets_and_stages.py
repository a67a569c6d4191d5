import json

import pytest

from bucketload.cli.local_project import DescribedTable
from bucketload.client.stack import Stack
from bucketload.local.deploy import deploy
from bucketload.local.emulator import LocalError, emulator
from tests.support.account import FEEDS, SHOP, Registry
from tests.support.stacks import ROOT, Deployed, books, bucketload, json_lines

CATALOGUE = ROOT / "examples/catalogue"


@pytest.fixture(scope="module")
def running():
    with emulator() as running:
        yield running


def stack_of(running, name, **parameters):
    aws = running.aws()
    deploy(aws, name, FEEDS, parameters)
    return Deployed(running, Stack.find(name, session=aws.session, endpoint_url=aws.endpoint))


@pytest.mark.parametrize("versioned", [False, True])
def test_in_an_existing_bucket_only_what_a_feed_matches_is_loaded(running, tmp_path, versioned):
    s3, bucket = running.aws().s3, f"partner-{int(versioned)}"
    s3.create_bucket(Bucket=bucket)
    s3.put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration={"EventBridgeConfiguration": {}})
    if versioned:
        s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    stack = stack_of(running, bucket, ExistingBucket=bucket, WatchedPrefix="drop/")
    ignored = ["drop/readme.csv", "drop/prices_1.pdf", "payments/outside.csv"]
    for key in ignored:
        stack.put(key, "id,amount\nx,1\n")
    first = stack.load("drop/Prices_1.CSV", "id,v\na,old\n,old\n")
    stack.load("drop/Prices_1.CSV", "id,v\na,new\n")
    fixed = stack.amend(first["job"], "fix.csv", "id,v\na,fix\nb,fix\n")

    assert books(fixed) == {"read": 2, "written": 1, "superseded": 1}
    assert {item["id"]: item["v"] for item in stack.items()} == {"a": "new", "b": "fix"}
    executions = stack.aws.states.list_executions(stateMachineArn=stack.outputs["StateMachineArn"])["executions"]
    assert len([stack.ended(execution["executionArn"]) for execution in executions]) == 5, "none for the outside key"
    assert [job for key in ignored for job in stack.jobs(key)] == []
    refused = stack.cli("upload", CATALOGUE / "products.csv")
    assert (refused.returncode, "never writes" in refused.stderr) == (1, True)
    assert {found["Key"] for found in s3.list_objects_v2(Bucket=bucket)["Contents"]} == {*ignored, "drop/Prices_1.CSV"}


def test_two_stages_stand_side_by_side(running, tmp_path):
    stacks = {"dev": stack_of(running, "bucketload"), "prod": stack_of(running, "bucketload-prod", Stage="prod")}
    for stage, options in (("dev", []), ("prod", ["--config-env", "prod"])):
        (tmp_path / "a.csv").write_text(f"id,ok\n{stage},yes\n")
        assert (
            bucketload("upload", tmp_path / "a.csv", "--prefix", "picky", *options, env=running.variables).returncode
            == 0
        )
    for stage, stack in stacks.items():
        assert [(item["id"], item["stage"]) for item in stack.items()] == [(stage, stage)]
    assert bucketload("jobs", "--config-env", "qa", env=running.variables).returncode == 2


def test_a_wildcard_is_no_table(running):
    with pytest.raises(LocalError, match="ExistingTableArns"):
        stack_of(running, "wide", ExistingTableArns="arn:aws:dynamodb:us-east-1:000000000000:table/*")


def test_extra_policies_reach_the_processors_role(running):
    iam = running.aws().session.client("iam", endpoint_url=running.endpoint)
    document = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "ssm:GetParameter", "Resource": "*"}],
    }
    arns = [iam.create_policy(PolicyName=name, PolicyDocument=json.dumps(document))["Policy"]["Arn"] for name in "ab"]
    stack = stack_of(running, "extra", ExtraPolicyArns=",".join(arns))
    role = stack.client("lambda").get_function(FunctionName=stack.outputs["ProcessorFunction"])["Configuration"]["Role"]
    attached = iam.list_attached_role_policies(RoleName=role.rpartition("/")[2])["AttachedPolicies"]
    assert set(arns) < {policy["PolicyArn"] for policy in attached}
    assert stack.load("drop/prices_1.csv", "id\n1\n")["status"] == "succeeded"


def test_a_feed_for_an_existing_table_can_be_rehearsed_in_its_stage(tmp_path):
    options = [CATALOGUE / "products.csv", "--prefix", "catalogue", "--feeds", CATALOGUE / "feeds.py", "--json"]
    described = json.loads(SHOP.read_text())
    table = {"Table": described.pop("Table") | {"TableName": "shop-prod"}}
    (tmp_path / "table.json").write_text(f"{json.dumps(table, indent=4)}\n{json.dumps(described, indent=4)}\n")
    options += ["--table", tmp_path / "table.json"]
    in_dev = bucketload("check", *options)
    assert (in_dev.returncode, "--table-name shop " in in_dev.stderr) == (2, True)
    (checked,) = json_lines(bucketload("check", *options, "--config-env", "prod", "--run-handler").stdout)
    (ran,) = json_lines(bucketload("run", *options, "--parameter", "Stage=prod", "--out", tmp_path / "items").stdout)
    assert books(checked) == books(ran) == {"read": 3, "written": 2, "rejected": 1}
    for items in (checked["sample"], json_lines((tmp_path / "items").read_text())):
        assert sorted(item["PK"] for item in items) == ["PRODUCT#001", "PRODUCT#002"]
    assert DescribedTable.read(tmp_path / "table.json").shape.ttl == "expires"


def test_a_variable_stands_in_for_a_secret():
    folder, registry = ROOT / "examples/enrich", Registry()
    options = [
        folder / "companies.csv",
        "--prefix",
        "companies",
        "--feeds",
        folder / "feeds.py",
        "--run-handler",
        "--json",
    ]
    assert "BUCKETLOAD_SECRET_REGISTRY_API" in bucketload("check", *options).stdout
    registry.up()
    done = bucketload("check", *options, env={"BUCKETLOAD_SECRET_REGISTRY_API": registry.secret})
    registry.down()
    assert books(*json_lines(done.stdout)) == {"read": 3, "written": 2, "rejected": 1}
