"""What the steps of a job work with."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bucketload.aws import Aws
from bucketload.callback.tokens import Token
from bucketload.clock import Clock
from bucketload.cost.prices import Sizing
from bucketload.feeds import Feed
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.ledger.routes.direct import Route
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.scopes.turns import Turns
from bucketload.table.requests.wire import Wire


@dataclass(frozen=True)
class Services:
    """The clients, the stores and the stack's settings that every step gets."""

    aws: Aws
    ledger: Ledger
    store: WorkBucket
    results_table: str
    # This function returns the deployed feeds. It runs the user's code, so it is called only once there is a job to
    # blame.
    feeds: Callable[[], Sequence[Feed]]
    undelivered_queue_url: str
    # The topic is None where nobody is told, as in a benchmark.
    report_topic_arn: str | None = None
    # Only a command gives the name of the stack. A function has it in its environment.
    stack_name: str = ""
    # The topic that gets each report as a few lines of text, and the console's address if the stack has a console.
    email_topic_arn: str = ""
    console_url: str = ""
    sizing: Sizing = field(default_factory=Sizing)
    table_arns: Sequence[str] = ()
    scannable_table_arns: Sequence[str] = ()
    # Whether the inbox is somebody else's bucket, which also holds objects that are not meant for this stack.
    shares_bucket: bool = False
    # Shell patterns for the keys of objects that start no job.
    ignored: Sequence[str] = ()
    max_attempts: int = 10
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    @property
    def clock(self) -> Clock:
        return Clock(self.now, self.sleep)

    def route(self, job: Job) -> Route:
        return route_of(self.ledger, job)

    def turns(self, job: Job) -> Turns:
        return Turns(
            self.ledger, Scope.of(self.ledger.table, job), lambda value: Token(self.aws.states, value), self.sleep
        )

    @cached_property
    def wire(self) -> Wire:
        return Wire(self.aws)
