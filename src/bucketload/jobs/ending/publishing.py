"""Sends a job's report to the topic and to EventBridge, without the texts that can quote a record."""

import json
import re
from typing import Literal

from pydantic import Field

from bucketload.aws import Aws
from bucketload.error_text import counted, shorten
from bucketload.ledger.job import Status
from bucketload.ledger.reports.report import Report
from bucketload.observe import ascii_name

SOURCE = "bucketload"
DETAIL_TYPE = "Job Ended"
RECEIPT_DUE = "Receipt Due"
# SNS takes a subject of printable ASCII, under 100 characters.
SUBJECT_LENGTH = 99
# A message or an event may have 256 KB. With this limit, the report stays under that whatever its fields are called.
REASONS_LENGTH = 5000

AnnouncedKind = Literal["load", "undo", "retirement"]


class JobEnded(Report):
    """The detail of an event with the source `bucketload` and the detail type `Job Ended`."""

    stack: str = Field(description="The name of the stack that ran the job.")
    # A rule could match `undoes` against null instead, but CloudFormation allows no null in a template.
    kind: AnnouncedKind = Field(
        description="Whether the job loads a file, takes a job back, or retires a feed or a scope."
    )
    run: int = Field(description="1 at first, and one more for each retry or approval.")


class NotPublished(Exception):
    """EventBridge has answered, but has not taken the event."""


def publish(aws: Aws, topic_arn: str, outcome: Report, *, stack: str, run: int) -> None:
    """Sends a report to the topic and then as an event, so that people are told even while EventBridge fails."""
    outcome = without_record_text(outcome)
    tell(aws, topic_arn, outcome.status.value, outcome.key, outcome.feed, outcome.model_dump_json(indent=2))
    event = JobEnded(
        **dict(outcome),
        stack=stack,
        kind=announced_kind(outcome),
        run=run,
    )
    _send_event(aws, outcome.job, DETAIL_TYPE, event.model_dump_json())


def announced_kind(outcome: Report) -> AnnouncedKind:
    """Returns the job's kind as events and emails name it. To them, amendments and reruns are loads."""
    return "undo" if outcome.undoes else "retirement" if outcome.retires else "load"


def ask_for_receipt(aws: Aws, job_id: str, *, stack: str) -> None:
    """Sends the event that starts the function for receipts, which alone may write to their bucket."""
    _send_event(aws, job_id, RECEIPT_DUE, json.dumps({"stack": stack, "job": job_id}))


def _send_event(aws: Aws, job_id: str, detail_type: str, detail: str) -> None:
    answer = aws.events.put_events(Entries=[{"Source": SOURCE, "DetailType": detail_type, "Detail": detail}])
    # A failed entry comes with status 200, so the client neither raises nor tries again.
    if answer["FailedEntryCount"]:
        code = answer["Entries"][0].get("ErrorCode")
        raise NotPublished(f"job {job_id} has ended, but EventBridge did not take its event: {code}")


def tell(aws: Aws, topic_arn: str, status: str, about: str, feed: str | None, message: str) -> None:
    """Sends a message to a topic, with attributes by which a subscription can filter: the status and the feed."""
    attributes = {"status": status} | ({} if feed is None else {"feed": ascii_name(feed)})
    aws.sns.publish(
        TopicArn=topic_arn,
        Subject=re.sub(r"[^ -~]", "?", f"bucketload {status}: {about}")[:SUBJECT_LENGTH],
        Message=message,
        MessageAttributes={name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()},
    )


def without_record_text(outcome: Report) -> Report:
    """Return the report as it may leave the stack, where people who may not read the records can see it.

    An error or a note can quote a record, and nothing tells such a text from a harmless one. So they are left out,
    except for the reasons for a hold, which are made of counts and the names of fields.
    """
    command = f"`bucketload status {outcome.job}`"
    notes = f"The job has {counted(len(outcome.notes), 'note')}. See {command}."
    error = outcome.error and f"{outcome.key}: {_ending_in_words(outcome)}. {command} gives the cause"
    return outcome.but(
        error=shorten(outcome.error or "", REASONS_LENGTH) if outcome.status is Status.HELD else error,
        notes=(notes,) if outcome.notes else (),
    )


def _ending_in_words(outcome: Report) -> str:
    if outcome.status in (Status.FAILED, Status.CANCELLED) and outcome.unprocessed:
        return f"{outcome.status}, with {outcome.unprocessed:,} of {outcome.read:,} records unprocessed"
    return outcome.status.value
