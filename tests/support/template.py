"""The template and the state machine, as data."""

import json
from string import Template

from samtranslator.yaml_helper import yaml_parse

from tests.support.stacks import ROOT

TEMPLATE = yaml_parse((ROOT / "template.yaml").read_text())
RESOURCES = TEMPLATE["Resources"]
PARAMETERS = TEMPLATE["Parameters"]


class _Substitutions(Template):
    pattern = r"\$\{(?P<braced>\w+)\}|(?P<named>(?!))|(?P<escaped>(?!))|(?P<invalid>(?!))"


def definition(**values):
    """The shipped definition. A substitution that is not given becomes its own name, and the partition `aws`."""
    names = RESOURCES["StateMachine"]["Properties"]["DefinitionSubstitutions"]
    text = (ROOT / RESOURCES["StateMachine"]["Properties"]["DefinitionUri"]).read_text()
    return json.loads(_Substitutions(text).substitute({name: name for name in names} | {"Partition": "aws"} | values))


def machines(machine):
    """A state machine, and those within its Maps."""
    yield machine
    for state in machine["States"].values():
        if "ItemProcessor" in state:
            yield from machines(state["ItemProcessor"])


def states(machine):
    return {name: state for each in machines(machine) for name, state in each["States"].items()}


def of_type(kind):
    return {name: found.get("Properties", {}) for name, found in RESOURCES.items() if found["Type"] == kind}


def listed(value):
    return value if isinstance(value, list) else [value]


def statements(role):
    """All that the template itself allows a role, or the holder of a managed policy."""
    properties = RESOURCES[role]["Properties"]
    documents = [policy["PolicyDocument"] for policy in properties.get("Policies", [properties])]
    attached = listed(properties.get("ManagedPolicyArns", []))
    for name, policy in (of_type("AWS::IAM::Policy") | of_type("AWS::IAM::ManagedPolicy")).items():
        if {"Ref": role} in policy.get("Roles", []) or name in json.dumps(attached):
            documents.append(policy["PolicyDocument"])
    found = [statement for document in documents for statement in document["Statement"]]
    return [statement["Fn::If"][1] if "Fn::If" in statement else statement for statement in found]


def allowed_on(role, action):
    """The resources on which a role may take an action."""
    matching = (statement for statement in statements(role) if action in listed(statement["Action"]))
    return [resource for statement in matching for resource in listed(statement["Resource"])]
