import re
import tomllib

import pytest

from bucketload.cli.project import sam_config
from tests.support.stacks import ROOT
from tests.support.template import PARAMETERS, RESOURCES

NEW_ACCOUNT_CONCURRENCY = 10


@pytest.mark.parametrize("name", ["default", "prod"])
def test_build_and_deploy_read_one_stated_architecture(name):
    environment = tomllib.loads((ROOT / "samconfig.toml").read_text())[name]
    assert [command for command in environment if "parameter_overrides" in environment[command]["parameters"]] == [
        "global"
    ]
    stated = f"Architecture={PARAMETERS['Architecture']['Default']}"
    assert stated in environment["global"]["parameters"]["parameter_overrides"]


def test_check_assumes_the_templates_default_architecture():
    assert PARAMETERS["Architecture"]["Default"] == sam_config.DEFAULT_ARCHITECTURE


def test_the_default_workers_leave_a_new_account_room_for_the_other_functions():
    dead_letters = RESOURCES["DeadLetterFunction"]["Properties"]["Events"]["DeadLetters"]["Properties"]
    plan_and_finish = 2
    others = dead_letters["ScalingConfig"]["MaximumConcurrency"] + plan_and_finish
    assert PARAMETERS["MaxWorkers"]["Default"] + others <= NEW_ACCOUNT_CONCURRENCY


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("ResultsWarmWriteUnits", ["0", "4000", "9999", "10000", "120000"], ["1", "3999", "4000.5", "-4000", ""]),
        ("SecretArns", ["", "arn:aws-cn:secretsmanager:cn-north-1:123456789012:secret:api-*"], ["api-key"]),
        ("KmsKeyArns", ["", "arn:aws:kms:us-east-1:123456789012:key/1234"], ["alias/mine"]),
        ("ExtraPolicyArns", ["", "arn:aws:iam::123456789012:policy/mine"], ["mine"]),
    ],
)
def test_a_value_that_aws_would_refuse_halfway_is_refused_before_the_deploy(name, good, bad):
    assert PARAMETERS[name]["Type"] != "Number", "CloudFormation applies no pattern to a number"
    assert [value for value in good + bad if re.fullmatch(PARAMETERS[name]["AllowedPattern"], value)] == good
