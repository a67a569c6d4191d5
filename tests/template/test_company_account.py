"""The parameters for a VPC, a permissions boundary and a stream, and the endpoints that the guide lists."""

import re
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from tests.support.stacks import ROOT
from tests.support.template import PARAMETERS, RESOURCES, TEMPLATE, listed, of_type, statements

FUNCTIONS = of_type("AWS::Serverless::Function")
ROLES = [function["Role"]["Fn::GetAtt"][0] for function in FUNCTIONS.values()]
VPC = {"SubnetIds": "subnet-0a,subnet-1b", "SecurityGroupIds": "sg-0a"}
BOUNDARY = "arn:aws:iam::123456789012:policy/team/boundary"
# Lambda itself uses the actions of logs and ec2, and other services call kms. None of these calls leaves from a subnet.
CALLED_BY_AWS = {"logs", "ec2", "kms"}
# The console imports these modules with the client, but only commands make these calls.
CALLED_BY_COMMANDS = {("bucketload.client.sweep", "cloudwatch"), ("bucketload.client.stack", "logs")}


def evaluate(value, **given):
    """Evaluates a part of the template for the given parameters. A resource stands for its own name."""
    values = {name: parameter["Default"] for name, parameter in PARAMETERS.items()} | given | {"AWS::NoValue": None}
    operations = {
        "Ref": lambda name: values.get(name, name),
        "Fn::Sub": lambda text: re.sub(r"\$\{(.*?)}", r"\1", text),
        "Fn::Equals": lambda pair: pair[0] == pair[1],
        "Fn::Not": lambda operands: not operands[0],
        "Fn::Or": any,
        "Fn::Select": lambda pair: listed(pair[1])[pair[0]],
        "Fn::Split": lambda pair: pair[1].split(pair[0]),
        "Fn::Join": lambda pair: pair[0].join(listed(pair[1])),
    }

    def visit(node):
        match node:
            case {"Fn::If": [condition, then, otherwise]}:
                return visit(then if visit(TEMPLATE["Conditions"][condition]) else otherwise)
            case dict() if (name := next(iter(node))) in operations:
                return operations[name](visit(node[name]))
            case dict():
                return {key: found for key, each in node.items() if (found := visit(each)) is not None}
            case list():
                return [found for each in node if (found := visit(each)) is not None]
        return node

    return visit(value)


def exists(entry, **given):
    return evaluate(TEMPLATE["Conditions"][entry["Condition"]], **given)


def test_every_function_is_in_the_vpc_if_one_is_given():
    shared = TEMPLATE["Globals"]["Function"]["VpcConfig"]
    assert evaluate(shared) is None
    assert evaluate(shared, **VPC) == {"SubnetIds": ["subnet-0a", "subnet-1b"], "SecurityGroupIds": ["sg-0a"]}
    assert [name for name, function in FUNCTIONS.items() if "VpcConfig" in function] == []


@pytest.mark.parametrize("extra", ["", "arn:aws:iam::123456789012:policy/mine"])
@pytest.mark.parametrize("role", ROLES)
def test_a_role_gains_the_network_interface_policy_in_a_vpc_and_nothing_else(role, extra):
    attached = RESOURCES[role]["Properties"]["ManagedPolicyArns"]
    outside, inside = (evaluate(attached, ExtraPolicyArns=extra, **vpc) for vpc in ({}, VPC))
    assert "NetworkInterfacesPolicy" not in outside
    assert sorted(inside) == sorted([*outside, "NetworkInterfacesPolicy"])


def test_the_network_interface_policy_exists_only_in_a_vpc_and_is_denied_to_the_functions_code():
    policy = RESOURCES["NetworkInterfacesPolicy"]
    assert (exists(policy), exists(policy, **VPC)) == (False, True)
    allowed, denied = policy["Properties"]["PolicyDocument"]["Statement"]
    assert denied == allowed | {"Effect": "Deny", "Condition": {"Null": {"lambda:SourceFunctionArn": "false"}}}
    assert [name for name, resource in RESOURCES.items() if "'ec2:" in str(resource)] == ["NetworkInterfacesPolicy"]


def test_half_of_a_vpc_is_refused_with_the_name_of_the_other_half():
    def refusals(**given):
        rules = (rule for rule in evaluate(TEMPLATE["Rules"], **given).values() if rule["RuleCondition"])
        return [found["AssertDescription"] for rule in rules for found in rule["Assertions"] if not found["Assert"]]

    assert refusals() == refusals(**VPC) == []
    assert refusals(SubnetIds="subnet-0a") == ["SubnetIds needs SecurityGroupIds. Set both, or empty both."]
    assert refusals(SecurityGroupIds="sg-0a") == ["SecurityGroupIds needs SubnetIds. Set both, or empty both."]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("SubnetIds", ["", VPC["SubnetIds"]], ["sg-0a", "subnet-0a,", "subnet-0a, subnet-1b"]),
        ("SecurityGroupIds", ["", "sg-0a,sg-1b"], ["default", ",".join(["sg-0a"] * 6)]),
        ("PermissionsBoundaryArn", ["", BOUNDARY], ["boundary", "arn:aws:iam::123456789012:role/mine"]),
    ],
)
def test_a_malformed_id_or_arn_is_refused_before_the_deploy(name, good, bad):
    assert [value for value in good + bad if re.fullmatch(PARAMETERS[name]["AllowedPattern"], value)] == good


@pytest.mark.parametrize("role", of_type("AWS::IAM::Role"))
def test_a_role_has_the_boundary_if_one_is_given(role):
    boundary = RESOURCES[role]["Properties"]["PermissionsBoundary"]
    assert (evaluate(boundary), evaluate(boundary, PermissionsBoundaryArn=BOUNDARY)) == (None, BOUNDARY)


def test_sam_generates_no_role_since_that_would_lack_the_boundary():
    for resource in (FUNCTIONS | of_type("AWS::Serverless::StateMachine")).values():
        assert "Role" in resource
        assert {event["Type"] for event in resource.get("Events", {}).values()} <= {"SQS"}


def test_the_results_table_has_a_stream_and_its_output_only_when_asked():
    stream, output = (
        RESOURCES["ResultsTable"]["Properties"]["StreamSpecification"],
        TEMPLATE["Outputs"]["ResultsStreamArn"],
    )
    assert (evaluate(stream), exists(output)) == (None, False)
    assert evaluate(stream, ResultsStream="NEW_IMAGE") == {"StreamViewType": "NEW_IMAGE"}
    assert exists(output, ResultsStream="NEW_IMAGE")


def services_in_code():
    """Returns the services whose clients are used by a module that a function imports, each with that module."""
    clients = dict(re.findall(r'(\w+)(?:: \w+)? = _client\("([\w-]+)"', (ROOT / "src/bucketload/aws.py").read_text()))
    graph = grimp.build_graph("bucketload", cache_dir=None)
    handlers = {function["Handler"].rpartition(".")[0] for function in FUNCTIONS.values()}
    used = set()
    for module in handlers.union(*map(graph.find_upstream_modules, handlers)):
        source = Path(find_spec(module).origin).read_text()
        named = [clients[name] for name in re.findall(r"(?:aws|Aws\(\))\.(\w+)", source) if name in clients]
        named += re.findall(r'\.(?:client|resource)\(\s*"([\w-]+)"', source)
        used |= {(module, service.replace("stepfunctions", "states")) for service in named}
    return used


def test_the_guide_lists_an_endpoint_for_exactly_the_services_that_the_roles_allow_or_the_code_calls():
    guide = (ROOT / "docs/guides/company-account.md").read_text()
    endpoints = set(re.findall(r"^\| `([\w-]+)` \| (?:Gateway|Interface) \|", guide, re.MULTILINE))
    actions = {action for role in ROLES for statement in statements(role) for action in listed(statement["Action"])}
    assert {action for action in actions if action.startswith("logs:")} == {"logs:CreateLogStream", "logs:PutLogEvents"}
    allowed = {action.partition(":")[0] for action in actions} - CALLED_BY_AWS
    called = {service for _, service in services_in_code() - CALLED_BY_COMMANDS}
    assert endpoints == allowed | called
    # STS answers without a permission, so only the code shows that it is called.
    assert called - allowed == {"sts"}
