"""Finds the stack that a command's options and samconfig.toml name."""

import os
from contextlib import suppress
from urllib.parse import urlsplit

import boto3
from packaging.version import InvalidVersion, Version

from bucketload.cli.output.terminal import say
from bucketload.cli.project.sam_config import sam_config
from bucketload.client import DEFAULT_NAME, Stack, StackError
from bucketload.project import release


def connect(stack: str | None, profile: str | None, region: str | None, config_env: str | None) -> Stack:
    """Find the stack. What an argument leaves open is taken from samconfig.toml.

    Args:
        stack: The stack's name.
        profile: The AWS profile.
        region: The AWS region.
        config_env: The environment in samconfig.toml.
    """
    config = sam_config(config_env)
    # The profile and region of a real deployment say nothing about another endpoint, such as a local stack.
    account = {} if os.environ.get("AWS_ENDPOINT_URL") else config
    session = boto3.Session(profile_name=profile or account.get("profile"), region_name=region or account.get("region"))
    name = stack or config.get("stack_name", DEFAULT_NAME)
    try:
        found = Stack.find(name, session=session)
    except StackError:
        # `bucketload local` gives its stack the same name in every project.
        if stack or config_env or urlsplit(session.client("cloudformation").meta.endpoint_url).hostname != "127.0.0.1":
            raise
        found = Stack.find(DEFAULT_NAME, session=session)
    # A stack from before 0.3.0 has no such output.
    warn_if_older(found.name, found.outputs.get("Version", "0"))
    return found


def warn_if_older(stack: str, deployed: str) -> None:
    """Says so if this command is from an older release than the stack, whose data it may then misread."""
    # A user may have edited the output into something that is no version.
    with suppress(InvalidVersion):
        if Version(deployed) > Version(release()):
            say(
                f"bucketload: this command is release {release()}, older than the stack {stack}, which is {deployed}. "
                f"Install bucketload {deployed}"
            )
