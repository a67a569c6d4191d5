"""Waits for a job to start and to end, and notices when its execution has failed."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import NotStartedYet, StackError
from bucketload.error_text import message_in
from bucketload.jobs.plan.uploads import job_id
from bucketload.ledger.job import Job, Status, Upload
from bucketload.ledger.reports.report import Report, report

# An upload's event is awaited only this long, because a new bucket's events take about five minutes to begin.
EVENT_SECONDS = 15
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 3
# A running job's execution is checked this often. Once it has ended, the job has this long to end too.
EXECUTION_SECONDS = 20
CANNOT_START = (
    "The functions cannot start. Give `sam build` and `sam deploy` the same Architecture, deploy again, "
    "and run `bucketload sweep`"
)


def wait_for_upload(stack: DeployedStack, upload: Upload, since: float, notify: Callable[[str], None]) -> Job:
    """Wait until an upload has its job, and start the job if its event is overdue.

    Args:
        stack: The stack that was uploaded to.
        upload: The uploaded object.
        since: When the wait for the event began, by `time.monotonic`.
        notify: Called with a message that explains a long wait.
    """
    find, pauses = partial(stack.ledger.job, job_id(upload)), _pauses()
    while (job := find()) is None:
        if time.monotonic() - since > EVENT_SECONDS:
            notify(f"No job has started for {upload.key} yet, so it is started from here.")
            return wait_for_start(stack, stack.start_job(upload).execution, find, notify)
        time.sleep(next(pauses))
    return job


def wait_for_start(
    stack: DeployedStack, execution: str, find: Callable[[], Job | None], notify: Callable[[str], None]
) -> Job:
    """Wait until an execution has started its job.

    Args:
        stack: The stack that runs the execution.
        execution: The execution's ARN.
        find: Returns the job once it has started, and None before.
        notify: Called with a message that explains a long wait.
    """
    pauses, checked, told = _pauses(), time.monotonic(), False
    began = checked
    while True:
        ending = _ending(stack, execution)
        if job := find():
            return job
        if ending is not None:
            raise StackError(f"the job was not started: {ending or 'somebody else got there first'}")
        NotStartedYet.check(began, stack.most_wait)
        if not told and time.monotonic() - checked >= EXECUTION_SECONDS:
            checked = time.monotonic()
            if failure := _last_failure(stack, execution):
                notify(f"The job has not started yet. Its execution keeps trying after this error: {failure}")
                told = True
        time.sleep(next(pauses))


def wait_for_claim(stack: DeployedStack, execution: str, find: Callable[[], Job | None]) -> Job | None:
    """Wait until an execution has started its job. Return None if the execution succeeds without starting one."""
    try:
        return wait_for_start(stack, execution, find, lambda _: None)
    except StackError as error:
        if isinstance(error, NotStartedYet) or _ending(stack, execution):
            raise
        return None


def wait_for_end(stack: DeployedStack, job: Job, on_progress: Callable[[Report], None]) -> Report:
    """Wait until a job has ended, and return its report.

    Args:
        stack: The stack that runs the job.
        job: The job to wait for.
        on_progress: Called with each report of the running job.
    """
    pauses, checked = _pauses(), time.monotonic()
    endings: dict[str, str | None] = {}
    while (now := report(stack.ledger, job)).status is Status.RUNNING:
        on_progress(now)
        if time.monotonic() - checked >= EXECUTION_SECONDS:
            if (ending := endings.get(job.execution)) is not None:
                cause = ending or "`bucketload sweep` marks it failed, so that it can be retried"
                raise StackError(f"the execution of job {job.id} has ended, and left it running: {cause}")
            endings[job.execution], checked = _ending(stack, job.execution), time.monotonic()
        time.sleep(next(pauses))
        job = stack.job(job.id)
    return now


def _pauses() -> Iterator[float]:
    """Yields pauses of about a twentieth of the wait so far. A short job is seen at once, and a long one is cheap."""
    pause = FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.05, LONGEST_PAUSE)


def _ending(stack: DeployedStack, execution: str) -> str | None:
    """Returns None while the execution runs. After that it returns the cause, which is empty unless it failed."""
    described = stack.execution(execution)
    if described is None:
        return f"Step Functions does not know the execution {execution}. Run `bucketload sweep`"
    if described["status"] == "RUNNING":
        return None
    cause = message_in(described.get("cause") or "")
    return f"{cause}. {CANNOT_START}" if described.get("error") == "Runtime.ImportModuleError" else cause


def _last_failure(stack: DeployedStack, execution: str) -> str | None:
    history = stack.aws.states.get_execution_history(executionArn=execution, reverseOrder=True, maxResults=20)
    for event in history["events"]:
        if failed := event.get("taskFailedEventDetails"):
            return f"{failed.get('error')}: {message_in(failed.get('cause', ''))}"
    return None
