"""Finds a deployed stack, and gives access to its ledger, its work bucket and its executions."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple, Self, TypeAlias

import boto3
from botocore.exceptions import ClientError

from bucketload.aws import Aws, error_code
from bucketload.client.errors import NotStartedYet, StackError, UsageError
from bucketload.jobs.plan.uploads import job_id
from bucketload.ledger.bucket.retention import Retention
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job, Upload
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.reports.report import Report
from bucketload.ledger.routes import route_of
from bucketload.ledger.routes.direct import Route

DEFAULT_NAME = "bucketload"
# The message for an unknown job names this many that do exist.
JOBS_NAMED = 3
# A method that works on a job takes its id, an object key for its newest job, its `Job` or its `Report`.
JobName: TypeAlias = str | Job | Report
# DescribeExecution is eventually consistent, and may not see an execution that has just started.
UNSEEN_SECONDS = 20


class Started(NamedTuple):
    """An execution that was started for a job. The job itself may not exist yet.

    Args:
        job: The job's id.
        execution: The execution's ARN.
        upload: The object that the job loads.
        previous_run: For a retry or an approval, the number of the job's run before it.
    """

    job: str
    execution: str
    upload: Upload
    previous_run: int | None = None


@dataclass(frozen=True)
class DeployedStack:
    """A deployed stack's resources, with the calls that look up its jobs and start its executions.

    The other modules of the client work on this class, and `Stack` offers their work as its methods.

    Args:
        name: The stack's name.
        aws: The clients for its account and region.
        outputs: The template's outputs, by name.
        parameters: The template's parameters, by name.
        created: When the stack was created.
        person: The person whom decisions name, in place of the caller's AWS identity.
        most_wait: The most seconds to wait for a job to start. None sets no limit.
    """

    name: str
    aws: Aws
    outputs: dict[str, str]
    parameters: dict[str, str]
    created: datetime
    person: str | None = None
    most_wait: float | None = None

    @classmethod
    def find(
        cls,
        name: str = DEFAULT_NAME,
        *,
        region: str | None = None,
        profile: str | None = None,
        session: boto3.Session | None = None,
        endpoint_url: str | None = None,
    ) -> Self:
        """Look up a deployed stack. What the arguments leave open, boto3 takes from the environment.

        Args:
            name: The stack's name.
            region: The AWS region.
            profile: The AWS profile.
            session: A boto3 session, in place of `region` and `profile`.
            endpoint_url: The address of a local stack.
        """
        if session and (region or profile):
            raise UsageError("a session has its own region and profile. Give either the session, or those")
        aws = Aws(session or boto3.Session(profile_name=profile, region_name=region), endpoint_url)
        try:
            (found,) = aws.cloudformation.describe_stacks(StackName=name)["Stacks"]
        except ClientError as error:
            if error_code(error) != "ValidationError":
                raise
            raise StackError(
                f"there is no stack {name!r} in {aws.session.region_name}. Deploy it, or give --stack or --region"
            ) from None
        outputs = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
        if "LedgerTable" not in outputs:
            raise StackError(f"the stack {name!r} is not a deployed bucketload stack ({found['StackStatus']})")
        parameters = {given["ParameterKey"]: given["ParameterValue"] for given in found["Parameters"]}
        return cls(found["StackName"], aws, outputs, parameters, found["CreationTime"])

    @property
    def ledger(self) -> Ledger:
        return Ledger(
            LedgerTable(self.aws.dynamodb, self.outputs["LedgerTable"]), retention=Retention.of(self.parameters)
        )

    @property
    def store(self) -> WorkBucket:
        return WorkBucket(self.aws.s3, self.outputs["WorkBucket"])

    @property
    def ignored(self) -> list[str]:
        """The patterns for objects that start no job."""
        return self.parameters.get("IgnoredObjects", "").split(",")

    def route(self, job: Job) -> Route:
        return route_of(self.ledger, job)

    def link_to(self, execution: str) -> str:
        """Return the execution's page in the console, or just its ARN where there is no console to link to."""
        _, partition, _, region, *_ = execution.split(":")
        if partition != "aws" or not self.aws.states.meta.endpoint_url.endswith((".amazonaws.com", ".api.aws")):
            return execution
        return f"https://{region}.console.aws.amazon.com/states/home?region={region}#/v2/executions/details/{execution}"

    def start(self, event: dict[str, Any]) -> str:
        """Start an execution, and return its ARN.

        Args:
            event: The execution's input.
        """
        machine = self.outputs["StateMachineArn"]
        return self.aws.states.start_execution(stateMachineArn=machine, input=json.dumps(event))["executionArn"]

    def execution(self, arn: str) -> Mapping[str, Any] | None:
        """Return the execution's description, or None if Step Functions keeps saying that it does not exist."""
        began = time.monotonic()
        while True:
            try:
                return self.aws.states.describe_execution(executionArn=arn)
            except ClientError as error:
                if error_code(error) != "ExecutionDoesNotExist":
                    raise
            if time.monotonic() - began >= UNSEEN_SECONDS:
                return None
            NotStartedYet.check(began, self.most_wait)
            time.sleep(0.5)

    def job(self, job: JobName) -> Job:
        """Look up a job as it stands now.

        Args:
            job: A job's id, an object key for its newest job, or what an earlier call gave.
        """
        name = job if isinstance(job, str) else job.id if isinstance(job, Job) else job.job
        if found := name and (self.ledger.job(name) or next(self.ledger.jobs_for(name), None)):
            return found
        newest = ", ".join(f"{one.id} ({one.key})" for one in islice(self.ledger.newest(), JOBS_NAMED))
        others = f"The newest are {newest}. `bucketload jobs` lists them" if newest else "It has no jobs yet"
        raise StackError(f"the stack {self.name!r} has no job {name!r}. {others}")

    def start_job(self, upload: Upload, **more: str) -> Started:
        """Start an upload's job as its event would. If the event comes too, one of the two is ignored.

        Args:
            upload: The uploaded object.
            more: Further fields of the execution's input.
        """
        found = {"key": upload.key, "etag": upload.etag, "version-id": upload.version}
        event = {
            "time": datetime.fromtimestamp(upload.second, UTC).isoformat(),
            "detail": {"bucket": {"name": upload.bucket}, "object": found},
        }
        return Started(job_id(upload), self.start(event | more), upload)
