"""Finding a deployed stack, and the jobs in it."""

import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import ClientError

from bucketload.aws import Aws, error_code
from bucketload.cli.exits import WRONG_USAGE, Problem
from bucketload.cli.options import Where
from bucketload.jobs.ledger import Ledger
from bucketload.jobs.ledger_table import LedgerTable
from bucketload.jobs.models import Job
from bucketload.jobs.store import Store

DEFAULT_NAME = "bucketload"
SAM_CONFIG = Path("samconfig.toml")


@dataclass(frozen=True)
class Stack:
    name: str
    aws: Aws
    outputs: dict[str, str]

    @classmethod
    def find(cls, aws: Aws, name: str) -> "Stack":
        try:
            (found,) = aws.cloudformation.describe_stacks(StackName=name)["Stacks"]
        except ClientError as error:
            if error_code(error) != "ValidationError":
                raise
            raise Problem(
                f"there is no stack {name!r} in {aws.session.region_name}. Deploy it, or give --stack or --region"
            ) from None
        outputs = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
        if "LedgerTable" not in outputs:
            raise Problem(f"the stack {name!r} is not a deployed bucketload stack ({found['StackStatus']})")
        return cls(name, aws, outputs)

    @property
    def ledger(self) -> Ledger:
        return Ledger(LedgerTable(self.aws.dynamodb, self.outputs["LedgerTable"]))

    @property
    def store(self) -> Store:
        return Store(self.aws.s3, self.outputs["WorkBucket"])

    def start(self, event: dict[str, Any]) -> str:
        """Start an execution, and return its ARN."""
        machine = self.outputs["StateMachineArn"]
        return self.aws.states.start_execution(stateMachineArn=machine, input=json.dumps(event))["executionArn"]

    def job(self, name: str) -> Job:
        """The job with that id, or else the newest job of that object key."""
        job = name and (self.ledger.job(name) or next(self.ledger.jobs_for(name), None))
        if not job:
            raise Problem(f"the stack {self.name!r} has no job {name!r}. `bucketload jobs` lists them")
        return job


def connect(where: Where) -> Stack:
    config = sam_config()
    # The profile and region of a real deployment say nothing about another endpoint, such as a local stack.
    account = {} if os.environ.get("AWS_ENDPOINT_URL") else config
    session = boto3.Session(
        profile_name=where.profile or account.get("profile"), region_name=where.region or account.get("region")
    )
    return Stack.find(Aws(session), where.stack or config.get("stack_name", DEFAULT_NAME))


def sam_config() -> dict[str, Any]:
    """What `sam deploy` would use in this folder."""
    if not SAM_CONFIG.is_file():
        return {}
    try:
        environment = tomllib.loads(SAM_CONFIG.read_text(encoding="utf-8-sig")).get("default", {})
    except ValueError as error:
        raise Problem(f"{SAM_CONFIG}: {error}", WRONG_USAGE) from None
    sections = [environment.get(command, {}).get("parameters", {}) for command in ("global", "deploy")]
    return {name: value for section in sections for name, value in section.items()}
