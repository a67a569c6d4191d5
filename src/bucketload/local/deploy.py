"""Deploys template.yaml through CloudFormation, as `sam deploy` would, without the wait for a build."""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError, WaiterError
from samtranslator.yaml_helper import yaml_parse

from bucketload.aws import Aws
from bucketload.local.emulator import LocalError
from bucketload.local.saved_code import SavedCode
from bucketload.project import PACKAGE, project_root

ARTEFACTS = "bucketload-artefacts"
# Each concurrent invocation is a process here, so a hundred uploads must not start a hundred of them.
PROCESSES = 4
DEPLOY_SECONDS, LOOK_SECONDS = 120, 0.05
# In Lambda, the working folder is the one with the feeds file.
FEEDS_LOADER = """
import os, pathlib, bucketload.feeds
path = pathlib.Path({path!r})
os.chdir(path.parent)
FEEDS = bucketload.feeds.load_feeds(path)
"""
SAVED_FEEDS_LOADER = """
from bucketload.local.saved_code import SavedCode
FEEDS = {code!r}.load()
"""
ANY_FILE_LOADER = """
from bucketload.records.feed_choice import with_feed_for_the_rest
FEEDS = with_feed_for_the_rest(FEEDS)
"""
# The package is loaded from where it is. A copy would have to be unpacked and compiled anew for every worker.
PACKAGE_LOADER = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("bucketload", {path!r})
sys.modules["bucketload"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["bucketload"])
"""
# A snapshot's next task can come before the worker of the last one has returned, so two processors start.
WORKERS_FOR_A_SMALL_JOB = {"PlanFunction": 1, "ProcessorFunction": 2, "FinishFunction": 1}


def deploy(
    aws: Aws, name: str, feeds: Path | SavedCode, parameters: Mapping[str, str], *, takes_any_file: bool = False
) -> None:
    """Deploys a stack whose functions run on this Python, with the packages that are installed in it.

    Given a path, each worker reads the feeds from disk when it starts. Given saved code, it runs that.
    With `takes_any_file`, the stack gets one more feed, which takes the files that are under no other.
    """
    template = yaml_parse((project_root() / "template.yaml").read_text(encoding="utf-8"))  # type: ignore[no-untyped-call]
    if unknown := sorted(parameters.keys() - template["Parameters"].keys()):
        raise LocalError(f"there is no parameter {unknown[0]}. There are: {', '.join(template['Parameters'])}")
    parameters = {"RequireTls": "false", **parameters}
    aws.s3.create_bucket(Bucket=ARTEFACTS)
    machine = template["Resources"]["StateMachine"]["Properties"]
    workers = parameters.get("MaxWorkers", template["Parameters"]["MaxWorkers"]["Default"])
    # The emulator ignores this field, and would hand out 64 chunks at once. So it gets MaxWorkers instead.
    shipped = (project_root() / machine["DefinitionUri"]).read_bytes()
    definition = shipped.replace(b'"MaxConcurrencyPath": "$.in_flight"', f'"MaxConcurrency": {workers}'.encode())
    machine["DefinitionUri"] = _upload(aws, f"{name}/definition.json", definition)
    template["Globals"]["Function"]["CodeUri"] = _upload(aws, f"{name}/code.zip", _bundle(feeds, takes_any_file))
    try:
        aws.cloudformation.create_stack(
            StackName=name,
            TemplateURL=template_url(aws, name, json.dumps(template)),
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
    except ClientError as error:
        raise LocalError(f"the local stack was refused: {error.response['Error']['Message']}") from None
    _wait(aws, name)
    names = _resource_names(aws, name)
    for function in ("PlanFunction", "FinishFunction"):
        aws.functions.put_function_concurrency(FunctionName=names[function], ReservedConcurrentExecutions=PROCESSES)


def update_code(aws: Aws, name: str, code: SavedCode) -> None:
    """Gives every function of a stack new code. Its tables, buckets and queues stay as they are."""
    bundle = _bundle(code, takes_any_file=False)
    for resource in aws.cloudformation.describe_stack_resources(StackName=name)["StackResources"]:
        if resource["ResourceType"] == "AWS::Lambda::Function":
            aws.functions.update_function_code(FunctionName=resource["PhysicalResourceId"], ZipFile=bundle)


def start_workers(aws: Aws, name: str) -> None:
    """Start the functions side by side, where the first job would start them one after the other. It does not wait."""
    names = _resource_names(aws, name)
    for function, workers in WORKERS_FOR_A_SMALL_JOB.items():
        aws.functions.put_provisioned_concurrency_config(
            FunctionName=names[function], Qualifier="$LATEST", ProvisionedConcurrentExecutions=workers
        )


def template_url(aws: Aws, name: str, template: str) -> str:
    """Uploads a stack's template and returns its address, since a request can hold only 51,200 bytes of one."""
    key = f"{name}/template.json"
    _upload(aws, key, template.encode())
    return f"{aws.s3.meta.endpoint_url}/{ARTEFACTS}/{key}"


def list_feeds(aws: Aws, name: str) -> None:
    """Makes the stack list its feeds now, where its schedule would take up to five minutes."""
    aws.functions.invoke(FunctionName=_resource_names(aws, name)["LateFunction"], Payload=b"{}")


def _resource_names(aws: Aws, name: str) -> dict[str, str]:
    resources = aws.cloudformation.describe_stack_resources(StackName=name)["StackResources"]
    return {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in resources}


def _upload(aws: Aws, key: str, content: bytes) -> str:
    aws.s3.put_object(Bucket=ARTEFACTS, Key=key, Body=content)
    return f"s3://{ARTEFACTS}/{key}"


def _bundle(feeds: Path | SavedCode, takes_any_file: bool) -> bytes:
    """Returns a zip file of two modules, which load the package and the user's feeds."""
    if isinstance(feeds, SavedCode):
        loader = SAVED_FEEDS_LOADER.format(code=feeds)
    else:
        loader = FEEDS_LOADER.format(path=str(feeds.resolve()))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        bundle.writestr("bucketload.py", PACKAGE_LOADER.format(path=str(PACKAGE.resolve() / "__init__.py")))
        bundle.writestr("feeds.py", loader + ANY_FILE_LOADER * takes_any_file)
    return content.getvalue()


def _wait(aws: Aws, name: str) -> None:
    with suppress(WaiterError):
        pace: Any = {"Delay": LOOK_SECONDS, "MaxAttempts": DEPLOY_SECONDS / LOOK_SECONDS}
        return aws.cloudformation.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig=pace)
    events: list[Any] = aws.cloudformation.describe_stack_events(StackName=name)["StackEvents"]
    failed = [event for event in events if event["ResourceStatus"].endswith("_FAILED")]
    reasons = (f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}" for event in failed)
    raise LocalError(f"the local stack did not come up: {'; '.join(reasons) or 'timed out'}")
