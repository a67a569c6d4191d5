"""Writes and sends the email about an ended job, which has a few lines of text and a link to the console.

Email has a topic of its own. One message can carry a text for each protocol (`MessageStructure=json`), but SNS sends
no attributes with such a message, and subscribers of the reports read those and filter by them.
"""

import re
from collections.abc import Iterator
from urllib.parse import quote

from bucketload.error_text import counted
from bucketload.jobs.ending.publishing import announced_kind, tell, without_record_text
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job, Status
from bucketload.ledger.reports.report import Report

_ENDINGS = {
    Status.SUCCEEDED: "has succeeded.",
    Status.PARTIAL: "has finished, but some records were rejected.",
    Status.HELD: "is held. Nothing is written until somebody approves it.",
    Status.FAILED: "has failed. What it wrote stays in the table.",
    Status.REFUSED: "was refused.",
    Status.CANCELLED: "was cancelled. What it wrote stays in the table.",
    Status.UNDONE: "has been undone.",
}
_RECORD_COUNTS = ("written", "unchanged", "superseded", "skipped", "rejected", "unprocessed")
# Mail programs make a link of anything that looks like an address. This finds the marks by which they know one.
_ADDRESS_MARKS = re.compile(
    r"""
    (?<=[^\W\d]):(?=\S) | :(?=//)                               # a scheme, as in https: or tel:
    | @ | \\(?=\\)                                              # a mailbox, or a Windows share
    | \.(?=[^\W\d])(?!(?:[ct]sv|txt|jsonl?|xlsx|parquet|gz)\b(?!-))  # a host's name, but not a file's ending
    | \.(?=\d+\.\d+\.\d)                                        # an IP address
    | [\u3002\uff0e\uff61]                                      # the other dots that a host's name may have
    """,
    re.VERBOSE | re.IGNORECASE,
)


def send_email(services: Services, job: Job, outcome: Report, *, stack: str) -> None:
    """Sends the email about a job, if the stack has a topic for it. Like the report, it has no record's values."""
    if services.email_topic_arn:
        lines = _lines(without_record_text(outcome), job.feed, stack, services.console_url)
        about = as_plain_text(job.feed or job.key)
        tell(services.aws, services.email_topic_arn, outcome.status.value, about, outcome.feed, "\n".join(lines))


def as_plain_text(text: str) -> str:
    """Returns a partner's text as one line without a link: `evil.example` becomes `evil[.]example`."""
    unlinked = _ADDRESS_MARKS.sub(r"[\g<0>]", text)
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in unlinked)


def _lines(outcome: Report, feed: str | None, stack: str, console_url: str) -> Iterator[str]:
    yield f"This {announced_kind(outcome)} {_ENDINGS[outcome.status]}"
    yield ""
    yield from (f"{name}: {as_plain_text(text)}" for name, text in _facts(outcome, feed, stack) if text)
    yield ""
    if console_url:
        yield "Review it and decide:" if outcome.status is Status.HELD else "See the details:"
        yield f"{console_url.rstrip('/')}/jobs/{quote(outcome.job, safe='')}"
    else:
        yield f"For the details, run: bucketload status {outcome.job}"


def _facts(outcome: Report, feed: str | None, stack: str) -> Iterator[tuple[str, str | None]]:
    is_held = outcome.status is Status.HELD
    yield "Feed", feed
    yield "File", None if announced_kind(outcome) == "retirement" else outcome.key
    if outcome.read:
        # A held job has written nothing yet, so only its rejects are worth a count.
        names = ("rejected",) if is_held else _RECORD_COUNTS
        counts = [f"{count:,} {name}" for name in names if (count := getattr(outcome, name))]
        yield "Records", ", ".join([f"{outcome.read:,} read", *counts])
    if (changes := outcome.changes) and (is_held or outcome.status.complete):
        items = f"{counted(changes.added, 'item')} added, {changes.changed:,} changed, {changes.deleted:,} deleted"
        yield "If approved" if is_held else "Changes", items
    yield "Why", outcome.error if is_held else None
    yield "Job", f"{outcome.job}, in the stack {stack}"
